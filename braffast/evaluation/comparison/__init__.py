"""Several sets of scores on the same patients."""
