"""What reading a cohort turned up: problems that stop it, rows left out, things worth saying."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from braffast.errors import BraffastError

PROBLEMS_IN_AN_ERROR = 10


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
            lines = [f"{self.source}: {count} problems:", *self.problems[:PROBLEMS_IN_AN_ERROR]]
            if count > PROBLEMS_IN_AN_ERROR:
                lines.append(
                    f"and {count - PROBLEMS_IN_AN_ERROR} more; `braffast check` lists all."
                )
            raise BraffastError("\n  ".join(lines))


def some(items: Iterable[object], limit: int = 8) -> str:
    """List the first few items, and count the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return (
        ", ".join(text if len(text) <= 300 else f"{text[:300]}…" for text in texts[:limit]) + rest
    )


def counted(count: int, noun: str) -> str:
    """Give ``1 slide`` or ``2 slides``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def skip_summary(skipped: Sequence[Skipped]) -> list[str]:
    """Give one line for each reason that something was skipped."""
    reasons = Counter(skip.reason for skip in skipped)
    return [f"Skipped {count:,}: {reason}" for reason, count in reasons.most_common()]
