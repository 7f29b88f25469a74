import pytest

from tests.robustness.scenes import draw, train


@pytest.fixture(scope="package")
def model(tmp_path_factory):
    """Solid tumour (positive) against glands, from 20 synthetic fields."""
    images = [draw(("glands", "solid")[seed % 2], seed) for seed in range(20)]
    return train(tmp_path_factory.mktemp("fields"), images, [seed % 2 for seed in range(20)])
