"""One module per decoder. Each gives 8-bit RGB."""
