"""What reading a table takes and gives: its options, a row per slide, and what was found."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from braffast.cohort.cells import Values
from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.phrases import some
from braffast.regions.choice import RegionRule

PROBLEMS_IN_AN_ERROR = 10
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
    # A patient's id found it, so nobody has said that it is H&E.
    found_by_id: bool = False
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
    features: PathLike | None = None
    sample_type: Values = None
    skip_missing_slides: bool = False
    outline_dir: PathLike | None = None
    whole_tissue: bool = False
    pen: bool = False
    mpp: float | None = None

    def region_rule(self, **more: Any) -> RegionRule:
        """The region that these options ask for; two at once are refused."""
        return RegionRule(
            outline_dir=self.outline_dir, whole_tissue=self.whole_tissue, pen=self.pen, **more
        )

    @property
    def uses_outlines(self) -> bool:
        """Whether outline files are looked for."""
        return self.region_rule().uses_outlines and not self.features


@dataclass(frozen=True)
class Skipped:
    """A slide or patient that is left out: its `name`, its `row` in words, and the `reason`."""

    name: str
    row: str
    reason: str


@dataclass
class Findings:
    """Collects everything, so that the user can mend a table in one go."""

    source: str
    problems: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keep an error as a problem and go on."""
        try:
            yield
        except BraffastError as error:
            self.problems.append(str(error).removeprefix(f"{self.source}: "))

    def raise_problems(self) -> None:
        """Raise one error for all the problems, if there are any."""
        count = len(self.problems)
        if count == 1:
            raise BraffastError(f"{self.source}: {self.problems[0]}")
        if count:
            listed = some(self.problems, PROBLEMS_IN_AN_ERROR, "\n  ")
            advice = "; `braffast check` lists all." * (count > PROBLEMS_IN_AN_ERROR)
            raise BraffastError(f"{self.source}: {count} problems:\n  {listed}{advice}")


def skip_summary(skipped: Sequence[Skipped]) -> list[str]:
    """Give one line for each reason that something was skipped."""
    reasons = Counter(skip.reason for skip in skipped)
    return [f"Skipped {count:,}: {reason}" for reason, count in reasons.most_common()]
