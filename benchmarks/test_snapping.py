"""How far scores move when the decoder halves a level, in place of area averaging."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import braffast as bf
from benchmarks import scanners, tissue

# Each with the downsample of the level that is read.
ROUTES = {"Aperio 40x": 4, "Aperio 40x JPEG 2000": 4, "No pyramid": 1}
GLAS_MPP = 0.62


@pytest.fixture(scope="module")
def held_out(quick):
    """Each GlaS field, with a model that was trained without its patient."""
    if not tissue.GLAS.exists():
        pytest.skip("needs the GlaS fields")
    cohort, pairs = bf.read_cohort(tissue.GLAS / "cohort.csv"), []
    halves = np.unique(cohort.patients, return_inverse=True)[1] % 2
    for half in range(1 if quick else 2):
        model = bf.train(cohort.subset(halves != half))
        pairs += [(model, path) for path in cohort.subset(halves == half).slides]
    return pairs[:3] if quick else pairs


@pytest.mark.parametrize("name", ROUTES)
def test_scores_move(row, held_out, tmp_path, name):
    scanner = scanners.SCANNERS[name]
    scanner, found = replace(scanner, mpp=scanner.mpp * ROUTES[name], factors=(1,)), []
    for model, path in held_out:
        # Repeated, so that where the windows happen to fall matters little.
        field = np.tile(cv2.imread(str(path))[..., ::-1], (4, 3, 1))
        zoom = GLAS_MPP / scanner.mpp
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        slide = scanners.write_image(
            tmp_path, scanner, cv2.resize(field, None, None, zoom, zoom, method)
        )
        exact = replace(model, recipe=model.recipe.changed(snap=False))
        both = [each.predict(slide, threads=1) for each in (exact, model)]
        found.append([(one.score, one.probability > 0.5) for one in both])
    (exact, fast), calls = np.transpose(found)[0], np.transpose(found)[1]
    moves = np.abs(fast - exact)
    row(
        "Scores, beside exact area averaging to 2.0 µm/px",
        slide=name,
        their_deviation=f"{np.nanstd(exact):.2f}",
        mean_shift=f"{np.nanmean(fast - exact):+.3f}",
        median_move=f"{np.nanmedian(moves):.3f}",
        largest=f"{np.nanmax(moves):.3f}",
        calls_changed=f"{(calls[0] != calls[1]).sum()} of {len(moves)}",
        same=(100 * (calls[0] == calls[1]).mean(), ">=", 99),
    )
