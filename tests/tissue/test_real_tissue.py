"""The shipped classifier on real tissue: a small part of benchmarks.accuracy."""

import numpy as np
import pytest
import shapely
from sklearn.metrics import roc_auc_score

import braffast as bf
from tests.shared_data import real_file

BENIGN = ["crohn-biopsy", "hamartomatous-polyp", "ischaemic-colitis", "lipoma"]


@pytest.fixture(scope="module")
def msi_model():
    cohort = bf.read_cohort(real_file("tcga/cohort.csv"), "MSI")
    return bf.train(cohort.subset(np.arange(len(cohort)) % 6 == 0))


def test_glas_is_ranked_with_no_training():
    cohort = bf.read_cohort(real_file("glas/cohort.csv"), positive="malignant")
    seen = map(bf.inspect_slide, cohort.slides, cohort.mpps)
    assert roc_auc_score(cohort.labels, [each.areas["tumour"] for each in seen]) > 0.9


@pytest.mark.parametrize("name", BENIGN)
def test_a_benign_section_gets_no_msi_call(msi_model, name):
    found = msi_model.predict(real_file(f"whole/{name}.tif"))
    assert found.label == "" and found.reason.startswith("no tumour was found")


def test_a_lipoma_is_fat_under_mucosa():
    areas = bf.inspect_slide(real_file("whole/lipoma.tif")).areas
    assert set(sorted(areas, key=areas.get)[-2:]) == {"fat", "mucosa"}


def test_vessels_and_fat_get_no_msi_call(msi_model):
    vessels = shapely.box(500, 1000, 2400, 3600)
    assert msi_model.predict(real_file("whole/carcinoma-in-fat.tif"), vessels).label == ""


def test_a_metastasis_is_found_in_its_node_and_not_in_the_vessels():
    tumour = bf.inspect_slide(real_file("whole/carcinoma-in-fat.tif")).tumour
    assert tumour.contains(shapely.Point(2600, 5300))
    assert not tumour.intersects(shapely.box(500, 1000, 2400, 3600))


def test_a_mucinous_carcinoma_is_scored_with_its_mucin_and_without_its_muscle(msi_model):
    path = real_file("whole/mucinous-carcinoma.tif")
    seen, found = bf.inspect_slide(path), msi_model.predict(path)
    assert seen.in_tumour[seen.classes == "mucin"].mean() > 0.9
    assert found.label and "mucin" not in found.lost and found.lost["stroma"] > 0.1
