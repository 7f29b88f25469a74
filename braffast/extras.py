"""Naming the extra that a feature needs."""

from importlib.util import find_spec

from braffast.errors import BraffastError

_MODULES = {
    "train": ("sklearn", "scipy", "statsmodels", "matplotlib", "jinja2", "h5py"),
    "cluster": ("distributed",),
}


def require_extra(extra: str, feature: str) -> None:
    if missing := [name for name in _MODULES[extra] if find_spec(name) is None]:
        raise BraffastError(
            f"{feature} needs braffast[{extra}], and {missing[0]} is not installed. "
            f"In braffast's folder, run: pip install '.[{extra}]'"
        )
