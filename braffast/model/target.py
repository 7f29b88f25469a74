"""What a model is trained to predict."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["binary", "classes", "number", "outcome"]


@dataclass(frozen=True)
class Target:
    """One thing to predict.

    Attributes
    ----------
    name : str
        Its column; for an outcome, that of the time.
    kind : "binary", "classes", "number" or "outcome"
        Two classes, several classes, a number, or a time to an event.
    classes : tuple of str
        For "binary" the negative class, then the positive; for "classes", all of them.
    """

    name: str
    kind: Kind
    classes: tuple[str, ...] = ()

    @property
    def outputs(self) -> int:
        """How many scores each window gets: one for each of several classes, or else one."""
        return len(self.classes) if self.kind == "classes" else 1
