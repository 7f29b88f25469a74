"""Slide readers, outlines, and the region of a slide that is described."""
