"""Score a slide whose tiles OpenSlide decodes: python push_openslide.py MODEL SLIDE"""

import sys

import numpy as np
import openslide
from PIL import Image

import braffast as bf

TILE = 512


def predict(model: bf.Model, slide: openslide.OpenSlide) -> bf.Prediction:
    levels = [(height, width) for width, height in slide.level_dimensions]
    mpp = float(slide.properties["openslide.mpp-y"]), float(slide.properties["openslide.mpp-x"])

    def read(level: int, top: int, left: int, rows: int, columns: int) -> np.ndarray:
        # OpenSlide takes the corner at full resolution, and x first.
        downsample = slide.level_downsamples[level]
        corner = round(left * downsample), round(top * downsample)
        tile = slide.read_region(corner, level, (columns, rows))
        # What was not scanned is transparent, and stands for glass.
        glass = Image.new("RGB", tile.size, "white")
        glass.paste(tile, mask=tile)
        return np.asarray(glass)

    run = bf.Run(levels, mpp, lambda level: read(level, 0, 0, *levels[level]), model=model)
    height, width = levels[run.level]
    for top in range(0, height, TILE):
        for left in range(0, width, TILE):
            run.push(read(run.level, top, left, TILE, TILE), top, left)
    prediction = run.finish()
    assert isinstance(prediction, bf.Prediction)
    return prediction


if __name__ == "__main__":
    with openslide.OpenSlide(sys.argv[2]) as opened:
        found = predict(bf.load_model(sys.argv[1]), opened)
    print(f"{found.label},{found.score},{found.probability}")
