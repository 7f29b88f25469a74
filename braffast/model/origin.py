"""What a model was trained on, and the private file that names its patients."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from braffast.arrays import array
from braffast.container import Container, FileKind, write_container
from braffast.files import PathLike, check_output
from braffast.regions.thumbnail import SIGNATURE_WORDS, matching_pairs

PRIVATE = FileKind(
    "list of training patients",
    b"BRAFFAST-IDS",
    1,
    2**28,
    "Restore it, or delete it: the model works without it.",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Origin:
    """Slides are kept as digests of their contents, which only their holder can make again.

    Their `signatures` know them in another format too, and hold neither a name nor a picture.

    Patient ids are short enough to guess from any digest, so theirs never enter the model's file.
    """

    outlined: bool
    outline_classes: tuple[str, ...]
    pen: bool = False
    synthetic: bool
    seed: int
    date: str = ""
    version: str = ""
    slide_count: int
    adaptations: tuple[dict[str, Any], ...] = ()
    salt: str
    slides: np.ndarray = array("u8", "slides")
    signatures: np.ndarray | None = array("u8", "signed slides", "words", default=None)
    patients: np.ndarray = field(
        default_factory=lambda: np.empty(0, "<u8"), metadata={"stored": False}
    )

    def __post_init__(self) -> None:
        if self.signatures is not None and self.signatures.shape[1] != SIGNATURE_WORDS:
            raise ValueError("origin.signatures has the wrong shape")

    @property
    def lists_patients(self) -> bool:
        """Whether `patients` has those of the first training and of every adaptation."""
        count = len(self.patients)
        return count > 0 and all(each.get("listed") == count for each in self.adaptations[-1:])

    def seen(
        self, *, patients: Iterable[str] | None = None, contents: Iterable[str] = ()
    ) -> np.ndarray:
        """Which of these normalised patient ids, or else slide fingerprints, were in training."""
        if patients is not None:
            return np.isin(digests(patients, self.salt), self.patients)
        return np.isin(digests(contents, self.salt), self.slides)

    def recognises(self, signatures: np.ndarray) -> np.ndarray:
        """Which of these signatures are those of training slides."""
        known = np.zeros(len(signatures), bool)
        if self.signatures is not None:
            known[matching_pairs(signatures, self.signatures)[:, 0]] = True
        return known

    def save_patients(self, model_path: PathLike) -> None:
        """Write the private file beside a model, readable by its owner alone."""
        if len(self.patients):
            with write_container(private_path(model_path), PRIVATE, private=True) as writer:
                writer.facts["salt"] = self.salt
                writer.append("patients", self.patients)

    def with_patients(self, model_path: PathLike) -> "Origin":
        """Add the patients of the private file, if there is one and it is this model's."""
        path = private_path(model_path)
        if not path.exists():
            return self
        try:
            file = Container(path, PRIVATE)
        except Exception as error:
            if isinstance(error.__cause__, PermissionError):  # another user's, as it should be
                return self
            raise
        with file.reading():
            if file.facts["salt"] != self.salt:
                return self
            return replace(self, patients=file.array("patients").astype("<u8", casting="no"))


def private_path(model_path: PathLike) -> Path:
    return Path(f"{model_path}.private")


def check_private(model_path: PathLike) -> None:
    check_output(private_path(model_path), PRIVATE.magic, f"a {PRIVATE.noun}")


def digests(texts: Iterable[str], salt: str) -> np.ndarray:
    from hashlib import sha256

    hashed = (sha256(f"{salt}{text}".encode(errors="surrogatepass")).digest()[:8] for text in texts)
    return np.frombuffer(b"".join(hashed), "<u8")
