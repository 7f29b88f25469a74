"""Synthetic sections, and a classifier that knows their textures as tissue classes."""

from functools import cache
from unittest import mock

import numpy as np
import shapely
from PIL import Image
from sklearn.linear_model import LogisticRegression

import braffast as bf
from braffast.demo.tissue import compose, textures
from braffast.model.tissue import classifier
from braffast.model.tissue.rule import CLASS_NAMES

MPP, WINDOW = 2.0, 128
# A letter for each window of a section. "." is glass.
TEXTURES = {"T": "solid", "m": "glands", "s": "stroma", "u": "mucin"}
CLASSES = {"T": "tumour", "m": "mucosa", "s": "stroma", "u": "mucin"}
# Tumours of label 0, and mucinous ones of label 1. Both enclose some stroma.
TUMOURS = ["TTT TsT TTT", "TuT usu TuT"]
DILUTED = "mmmmmmm TuTssss usussss TuTssss"


def grid(text):
    return np.array([list(row) for row in text.split()])


@cache
def _tiles():
    found = textures(np.random.default_rng(0))
    return [found[name] for name in TEXTURES.values()]


def section(text, seed=0):
    cells = np.vectorize("".join(TEXTURES).find)(grid(text))
    choice = cells.repeat(WINDOW, 0).repeat(WINDOW, 1)
    return compose(_tiles(), choice, np.random.default_rng(seed), stain_spread=0.05)


def write_cohort(folder, texts, labels, outlines=None):
    """Write a slide for each text, each of its own patient."""
    folder.mkdir(exist_ok=True)
    paths = [folder / f"s{index}.png" for index in range(len(texts))]
    for index, (path, text) in enumerate(zip(paths, texts, strict=True)):
        seed = [index, *folder.name.encode()]
        Image.fromarray(section(text, seed)).save(path, compress_level=0)
    patients = [f"{folder.name}-{index}" for index in range(len(texts))]
    return bf.Cohort(paths, labels, patients, outlines=outlines, mpp=MPP)


def outlined_cohort(folder):
    """Tumours whose outlines leave only mucosa outside."""
    outline = folder / "outline.geojson"
    outline.write_text(shapely.to_geojson(shapely.box(0, 2 * WINDOW, 3 * WINDOW, 5 * WINDOW)))
    texts = ["mmm mmm " + each for each in TUMOURS] * 4
    return write_cohort(folder / "slides", texts, [0, 1] * 4, [outline] * 8)


@cache
def synthetic_classifier():
    descriptor, rows = bf.load_recipe("default").extraction.descriptor, []
    for letter in TEXTURES:
        images = [section(letter, seed) for seed in range(40)]
        rows.append(descriptor.of_images([(image, None) for image in images]))
    values, truth = np.vstack(rows), np.repeat(list(CLASSES.values()), 40)
    fitted = LogisticRegression(C=1e4, tol=1e-7, max_iter=1000).fit(values, truth)
    weights = np.zeros((values.shape[1], len(CLASS_NAMES)), np.float32)
    biases = np.full(len(CLASS_NAMES), -50, np.float32)
    known = [CLASS_NAMES.index(name) for name in fitted.classes_]
    weights[:, known], biases[known] = fitted.coef_.T, fitted.intercept_
    # The hidden layer passes the logits on, lifted clear of its ReLU.
    identity = np.eye(len(biases), dtype=np.float32)
    return classifier.TissueClassifier(weights, biases + 100, identity, np.zeros_like(biases))


def with_synthetic_classifier():
    return mock.patch.object(classifier, "shipped_classifier", synthetic_classifier)
