"""Reading files from public GitHub repositories, each at a fixed commit."""

import io
import subprocess
import tarfile
from pathlib import Path


class Repository:
    """One commit of `name`, such as "owner/project". It is cloned if `clones` lacks it."""

    def __init__(self, clones: Path, name: str, commit: str) -> None:
        self._clone = clones / name
        self._commit = commit
        if not self._clone.exists():
            address = f"https://github.com/{name}.git"
            subprocess.run(["git", "clone", "--bare", address, self._clone], check=True)

    def file(self, path: str) -> bytes:
        return self._git("show", path)

    def folder(self, path: str) -> dict[str, bytes]:
        """Return all the files under a folder, by their names alone."""
        with tarfile.open(fileobj=io.BytesIO(self._git("archive", path))) as archive:
            files = [each for each in archive if each.isfile()]
            return {Path(each.name).name: archive.extractfile(each).read() for each in files}

    def _git(self, command: str, path: str) -> bytes:
        return subprocess.check_output(
            ["git", "-C", self._clone, command, f"{self._commit}:{path}"]
        )
