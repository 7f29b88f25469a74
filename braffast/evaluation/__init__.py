"""Cross-validation, metrics and clinical analyses. Needs the `train` extra."""
