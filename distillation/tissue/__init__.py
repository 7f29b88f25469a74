"""Training the tissue classifier on the shipped network. See docs/tissue.md."""
