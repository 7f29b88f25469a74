"""The tissue classes that braffast ships, and which of them a model scores."""
