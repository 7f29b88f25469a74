"""One reader per slide format. Each gives a `Pyramid`."""
