"""What the slide names of public archives say about patient and sample."""

import re
from collections.abc import Iterable

from braffast.errors import BraffastError

_PATIENT = re.compile(
    r"TCGA-[A-Z0-9]{2}-[A-Z0-9]{4}(?![A-Z0-9])|SR(386|1482)_40X_HE_T\d+(?![A-Z0-9])", re.IGNORECASE
)
_TCGA_SLIDE = re.compile(
    r"TCGA-\w{2}-\w{4}-(?P<sample>\d\d)[A-Z]-\w\w-(?P<section>[A-Z]{2})[A-Z0-9]+", re.IGNORECASE
)
_TCGA_SAMPLE = re.compile(r"TCGA-\w{2}-\w{4}-\d\d(?!\d)", re.IGNORECASE)
_TISSUES = {"01": "primary", "02": "recurrent", "06": "metastatic", "07": "metastatic"}
SAMPLE_TYPES = [
    f"{tissue}-{section}"
    for tissue in ("primary", "recurrent", "metastatic", "normal", "other")
    for section in ("diagnostic", "frozen")
]


def patient_in(name: str) -> str | None:
    """Give the patient that a TCGA or SurGen name starts with."""
    found = _PATIENT.match(name)
    return found[0].upper() if found else None


def tcga_sample(name: str) -> str | None:
    """Give the sample that a name starts with, as cBioPortal writes it: ``TCGA-A6-2671-01``."""
    found = _TCGA_SAMPLE.match(name)
    return found[0] if found else None


def tcga_barcode(name: str) -> str | None:
    """Give a TCGA slide's name without the UUID that its file carries."""
    found = _TCGA_SLIDE.match(name)
    return found[0] if found else None


def sample_type(name: str) -> str | None:
    """Give a TCGA slide's tissue and preparation, as one of `SAMPLE_TYPES`."""
    found = _TCGA_SLIDE.match(name)
    if not found:
        return None
    tissue = _TISSUES.get(found["sample"], "normal" if found["sample"][0] == "1" else "other")
    return f"{tissue}-{'diagnostic' if found['section'].upper() == 'DX' else 'frozen'}"


def chosen_sample_types(names: Iterable[str]) -> set[str]:
    """Read the user's choice; ``diagnostic`` and ``frozen`` alone mean the primary tumour."""
    chosen: set[str] = set()
    for name in names:
        key = name.strip().lower()
        matches = [kind for kind in SAMPLE_TYPES if key == "all" or kind in (key, f"primary-{key}")]
        if not matches:
            raise BraffastError(
                f"no sample type {name!r}. Give --sample-type with all, or one of: "
                f"{', '.join(SAMPLE_TYPES)}."
            )
        chosen.update(matches)
    return chosen
