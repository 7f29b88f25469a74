"""The file layout of models and store entries: raw arrays and JSON, with no code and no codec.

magic (12 bytes) | version (u32) | arrays | JSON | JSON's length (u32) | CRC-32 of all before (u32)
"""

import json
import math
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from braffast.errors import BraffastError
from braffast.files import PathLike, atomic_write

_HEAD = struct.Struct("<12sI")
_NUMBER = struct.Struct("<I")
_DTYPES = ("|b1", "|u1", "|i1", "<i4", "<i8", "<u8", "<f4", "<f8")
_MOST_JSON_BYTES = 2**20
_WIDEST_EMPTY = 2**16  # columns of an array with no rows


@dataclass(frozen=True)
class FileKind:
    """One kind of file."""

    noun: str
    magic: bytes
    version: int
    most_bytes: int
    remedy: str


class Writer:
    """Arrays go out as they come, so that none need be held whole."""

    def __init__(self, file: BinaryIO) -> None:
        self.facts: dict[str, Any] = {}
        self.arrays: dict[str, dict[str, Any]] = {}
        self.checksum = 0
        self._file = file

    def append(self, name: str, array: np.ndarray) -> None:
        """Write an array, or more rows of the one written last."""
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        shape = [0, *array.shape[1:]]
        entry = {"dtype": array.dtype.str, "shape": shape, "offset": self._file.tell()}
        self.arrays.setdefault(name, entry)["shape"][0] += len(array)
        self.write(array.reshape(-1).data)

    def write(self, data: bytes | memoryview) -> None:
        self.checksum = zlib.crc32(data, self.checksum)
        self._file.write(data)


@contextmanager
def write_container(path: PathLike, kind: FileKind, *, private: bool = False) -> Iterator[Writer]:
    with atomic_write(path) as file:
        if private:
            Path(file.name).chmod(0o600)
        writer = Writer(file)
        writer.write(_HEAD.pack(kind.magic, kind.version))
        yield writer
        text = json.dumps({"facts": writer.facts, "arrays": writer.arrays}, allow_nan=False)
        writer.write(text.encode() + _NUMBER.pack(len(text)))
        file.write(_NUMBER.pack(writer.checksum))
        if len(text) > _MOST_JSON_BYTES or file.tell() > kind.most_bytes:
            raise BraffastError(
                f"{path}: this {kind.noun} would pass the limit of {kind.most_bytes:,} bytes, or "
                f"{_MOST_JSON_BYTES:,} of text, and could not be opened. Use a smaller recipe."
            )


class Container:
    """A file's facts and its table of arrays. It holds no file open."""

    def __init__(self, path: PathLike, kind: FileKind, *, verify: bool = True) -> None:
        self.path, self.kind = Path(path), kind
        with self.reading(), self.path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            head = file.read(_HEAD.size)
            if not head.startswith(kind.magic):
                raise BraffastError(f"{path}: not a braffast {kind.noun}. {kind.remedy}")
            if len(head) < _HEAD.size:
                raise ValueError("it is cut short")
            if (version := _HEAD.unpack(head)[1]) > kind.version:
                raise BraffastError(
                    f"{path}: this {kind.noun} has format version {version}, newer than the "
                    f"{kind.version} that this braffast reads. Upgrade braffast."
                )
            if version < 1:
                raise ValueError("it has no format version")
            self.version = version
            if size > kind.most_bytes:
                raise ValueError(f"it is larger than the limit of {kind.most_bytes:,} bytes")
            file.seek(size - 8)
            length, checksum = struct.unpack("<II", file.read(8))
            if length > min(_MOST_JSON_BYTES, size - 8) or (
                verify and checksum != _checksum(file, size - 4)
            ):
                raise ValueError("it is cut short or its checksum is wrong")
            file.seek(size - 8 - length)
            contents = json.loads(file.read(length))
            self.facts: dict[str, Any] = contents["facts"]
            self._arrays: dict[str, dict[str, Any]] = contents["arrays"]
            for name, entry in self._arrays.items():
                _check_array(name, entry, size - 8 - length)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn whatever a missing or malformed file causes into one clear error."""
        noun, remedy = self.kind.noun, self.kind.remedy
        try:
            yield
        except OSError as error:
            raise BraffastError(
                f"{self.path}: cannot read the {noun}: {error.strerror}. Check the path."
            ) from error
        except (
            ValueError,
            TypeError,
            LookupError,
            ArithmeticError,
            AttributeError,
            RecursionError,
            struct.error,
        ) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise BraffastError(f"{self.path}: damaged {noun} ({cause:.200}). {remedy}") from error

    @property
    def array_names(self) -> list[str]:
        return list(self._arrays)

    def arrays(self) -> dict[str, np.ndarray]:
        """Read every array, by name."""
        return {name: self.array(name) for name in self.array_names}

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._arrays[name]["shape"])

    def dtype(self, name: str) -> np.dtype:
        return np.dtype(self._arrays[name]["dtype"])

    def array(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """An array, or its rows from `start` to `stop`."""
        with self.reading():
            rows = self.shape(name)[0]
            return self.rows(name, [start], min(rows if stop is None else stop, rows) - start)

    def rows(self, name: str, starts: list[int], count: int = 1) -> np.ndarray:
        """`count` rows of an array from each of `starts`."""
        with self.reading(), self.path.open("rb", buffering=0) as file:
            entry, shape = self._arrays[name], self.shape(name)
            row_bytes = self.dtype(name).itemsize * math.prod(shape[1:])
            data = np.empty((len(starts), count * row_bytes), np.uint8)
            for start, part in zip(starts, data, strict=True):
                file.seek(entry["offset"] + start * row_bytes)
                if file.readinto(part.data) != len(part):
                    raise ValueError("it is cut short")
            return data.view(entry["dtype"]).reshape(len(starts) * count, *shape[1:])


def _check_array(name: str, entry: dict[str, Any], end: int) -> None:
    offset, shape = entry["offset"], entry["shape"]
    if entry["dtype"] not in _DTYPES or len(shape) not in (1, 2):
        raise ValueError(f"{name!r:.60} has an unknown type")
    if not all(
        type(number) is int and 0 <= number <= max(end, _WIDEST_EMPTY)
        for number in (offset, *shape)
    ) or (offset + np.dtype(entry["dtype"]).itemsize * math.prod(shape) > end):
        raise ValueError(f"{name!r:.60} does not fit in the file")


def _checksum(file: BinaryIO, size: int) -> int:
    file.seek(0)
    checksum = 0
    for start in range(0, size, 2**18):
        checksum = zlib.crc32(file.read(min(2**18, size - start)), checksum)
    return checksum
