import pytest

from tests.tissue.scenes import with_synthetic_classifier


@pytest.fixture(scope="module")
def synthetic_classes():
    with with_synthetic_classifier():
        yield
