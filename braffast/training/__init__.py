"""Everything that is fitted. Needs the `train` extra."""
