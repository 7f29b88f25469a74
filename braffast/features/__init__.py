"""One pass over a slide, and the values that describe its patches."""
