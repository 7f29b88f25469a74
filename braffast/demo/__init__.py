"""The synthetic cohort and its slide writer."""
