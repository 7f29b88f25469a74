import pytest

from braffast.regions.outlines.read import read_outline
from tests.outlines.writers import slide_of

SLIDE = slide_of()


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Save text or bytes as a file and read it as an outline."""
    path = tmp_path_factory.mktemp("outlines") / "S1.outline"

    def save_and_read(content, slide=SLIDE, classes=None):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_outline(path, slide, classes)

    return save_and_read
