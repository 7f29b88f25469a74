"""What a model was trained on."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Origin:
    """Patients and slides are kept as digests: enough to know them again, but not their names."""

    label_column: str
    positive: str
    negative: str
    outlined: bool
    outline_classes: tuple[str, ...]
    synthetic: bool
    seed: int
    salt: str
    patients: np.ndarray
    slides: np.ndarray


def digests(texts: Iterable[str], salt: str) -> np.ndarray:
    from hashlib import sha256

    hashed = (sha256(f"{salt}{text}".encode(errors="surrogatepass")).digest()[:8] for text in texts)
    return np.frombuffer(b"".join(hashed), "<u8")
