"""Cohort tables, and matching slides to their rows. No pixel is read here."""
