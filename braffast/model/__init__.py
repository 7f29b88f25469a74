"""The recipe, the model file, and coding and scoring one slide."""
