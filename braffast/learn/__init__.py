"""Everything that is fitted or tested. Needs the `train` extra."""
