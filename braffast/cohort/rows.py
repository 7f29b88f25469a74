"""One slide as a table lists it, and the options that say how to read the table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from braffast.cohort.labels import Values
from braffast.files import PathLike

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls")
Where = str | Iterable[str] | Mapping[str, Values] | None


@dataclass
class SlideRow:
    """A slide and what its table says of it.

    Attributes
    ----------
    name : str
        As the table spells it, or the file's name where a patient's id found it.
    slide : Path
        Its file, or where it was looked for.
    place : str
        Its row, in words.
    patient, outline, mpp
        None where there is none.
    cells : dict
        Every column's text.
    problem : str or None
        Why the slide cannot be used, such as a file that is not there.
    """

    name: str
    slide: Path
    place: str
    patient: str | None = None
    outline: Path | None = None
    mpp: float | None = None
    cells: dict[str, str] = field(default_factory=dict)
    problem: str | None = None
    # The outline was given for this very slide, not for its patient or its name.
    own_outline: bool = False
    # No file bears its name.
    lost: bool = False
    # Why it is left out, where that is no fault.
    skip: str | None = None
    # Shared by the rows that one slide gets when its patient is in a clinical table twice.
    origin: object = None


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to get from a table to slide files; `read_cohort` describes each field."""

    slide_column: str | None = None
    patient_column: str | None = None
    where: Where = None
    sheet: str | None = None
    slide_table: PathLike | None = None
    slide_dir: PathLike | None = None
    sample_type: Values = None
    skip_missing_slides: bool = False
    outline_dir: PathLike | None = None
    whole_tissue: bool = False
    mpp: float | None = None
