"""The recipe, applying a model to one slide, and the model file."""
