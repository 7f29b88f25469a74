"""Learn a molecular label from H&E whole-slide images and predict it for new slides."""

__version__ = "0.1.0"
