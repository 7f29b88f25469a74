"""Plane geometry from first principles."""

import numpy as np


def shoelace(ring):
    """The area and centroid of a ring that does not cross itself."""
    start = np.asarray(ring, float)
    end = np.roll(start, -1, axis=0)
    cross = start[:, 0] * end[:, 1] - end[:, 0] * start[:, 1]
    return abs(cross.sum()) / 2, tuple(cross @ (start + end) / (3 * cross.sum()))


def winding(ring, points):
    """How many times the ring goes round each point, from the angles that its edges subtend."""
    arms = (np.asarray(ring) @ [1, 1j])[None, :] - (np.asarray(points) @ [1, 1j])[:, None]
    return np.rint(np.angle(np.roll(arms, -1, axis=1) / arms).sum(axis=1) / (2 * np.pi))
