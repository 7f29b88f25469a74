"""Accuracy, robustness and the unreliable flag on two public cohorts. See docs/accuracy.md."""
