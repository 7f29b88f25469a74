"""Applying the method "codebooks": `paper`, and models of format version 1."""
