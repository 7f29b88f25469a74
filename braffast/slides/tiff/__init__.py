"""The TIFF container, which most slide formats share."""
