"""The slides and models that are timed, each made when first asked for."""

import json
from functools import cache

import numpy as np
import shapely
from PIL import Image

import braffast as bf
from benchmarks import scanners, tissue

FIELDS = 24
QUICK_ZOOM = 0.15
OUTLINE_VERTICES = 5000


class Files:
    """Slides in `folder` are reused. Models are trained anew, in `scratch`."""

    def __init__(self, folder, scratch, quick):
        self.folder, self._scratch, self.quick = folder, scratch, quick
        folder.mkdir(parents=True, exist_ok=True)

    def slide(self, name, zoom=1.0, outlined=False):
        path = scanners.slide(self.folder, name, zoom * (QUICK_ZOOM if self.quick else 1))
        if outlined:
            with bf.open_slide(path) as slide:
                angles = np.linspace(0, 2 * np.pi, OUTLINE_VERTICES)
                ring = 0.5 + (0.35 + 0.03 * np.sin(40 * angles)) * [np.cos(angles), np.sin(angles)]
                shape = shapely.Polygon(ring.T * (slide.width, slide.height))
            feature = {"type": "Feature", "geometry": shape.__geo_interface__}
            feature["properties"] = {"classification": {"name": "Tumor"}}
            path.with_suffix(".geojson").write_text(json.dumps(feature))
        return path

    @cache  # noqa: B019 (there is one instance)
    def field(self, index):
        path = self._scratch / f"field{index}.jpg"
        share = 0.3 + index % 2 / 2
        Image.fromarray(tissue.mosaic((960, 960), seed=index, malignant_share=share)).save(path)
        return path

    @cache  # noqa: B019
    def model_path(self, recipe="default", targets=1):
        """The labels are made up, and the search's size changes nothing that is timed."""
        random, path = np.random.default_rng(0), self._scratch / f"{recipe}{targets}.model"
        labels = np.arange(FIELDS) % 2
        others = {f"number {n}": labels + random.normal(size=FIELDS) for n in range(targets - 1)}
        fields = [self.field(index) for index in range(FIELDS)]
        cohort = bf.Cohort(fields, labels, mpp=1.82, columns=others, number=list(others) or None)
        bf.train(cohort, bf.load_recipe(recipe).changed(costs=[1], gammas=[0.3])).save(path)
        return path

    def model(self, recipe="default", targets=1):
        return bf.load_model(self.model_path(recipe, targets))
