"""Train and predict with a descriptor of your own. This one is a toy, too simple to trust.

python own_descriptor.py COHORT.csv SLIDE [MPP]
"""

import sys

import numpy as np

import braffast as bf


class Steps(bf.Descriptor):
    """How much green changes over 1, 2, 4 and 8 pixels, beside the patch's own deviation."""

    name = "steps"
    width = 4

    def patch_values(self, patches):
        rows, columns = (side // 32 for side in patches.pixels.shape[:2])
        grid = patches.pixels[: rows * 32, : columns * 32, 1].reshape(rows, 32, columns, 32)
        green = grid[patches.within[:, 0], :, patches.within[:, 1]].astype(np.float32)
        steps = [np.abs(green[:, step:] - green[:, :-step]).mean((1, 2)) for step in (1, 2, 4, 8)]
        return np.stack(steps, axis=1) / (green.std((1, 2))[:, None] + 1)


if __name__ == "__main__":
    table, slide = sys.argv[1:3]
    mpp = float(sys.argv[3]) if len(sys.argv) > 3 else None
    model = bf.train(bf.read_cohort(table), bf.Recipe(name="steps", descriptor="steps"))
    found = model.predict(slide, mpp=mpp)
    print(found.label or found.reason, found.score, sep="\t")
