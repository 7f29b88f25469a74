"""Cohort tables, the descriptor store, and running many slides."""
