"""How large an outline may be. docs/outlines.md states these figures."""

from braffast.errors import BraffastError

MAX_FILE_BYTES = 100_000_000
MAX_VERTICES = 1_000_000
MAX_RINGS = 50_000
MAX_CROSSINGS = 20_000
MAX_NESTING = 32
MAX_COORDINATE = 1e9
MAX_MASK_PIXELS = 50_000_000_000


def check_limit(count: float, limit: int, what: str) -> None:
    """Refuse an outline that has more than `limit` of `what`."""
    if count > limit:
        raise BraffastError(
            f"the outline is over the limit of {limit:,} {what}. "
            "Save only the tumour regions, without cell detections, or simplify them."
        )
