"""Applying the method "windows", which is `default`'s."""
