"""Tumour outlines as annotation programs save them."""
