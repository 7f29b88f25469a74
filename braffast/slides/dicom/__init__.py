"""The DICOM container, and which files of a folder make up one slide."""
