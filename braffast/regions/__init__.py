"""Which patches count: tissue, artefacts and outlines."""
