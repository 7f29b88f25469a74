"""Fitting the method "windows", which is `default`'s."""
