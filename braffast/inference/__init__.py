"""The statistics that `braffast.stats` makes public."""
