"""The steps that `train` runs, as scikit-learn estimators."""

from braffast.learn.codebooks import TwoLevelCodebook
from braffast.learn.svm import RfeSvm

__all__ = ["RfeSvm", "TwoLevelCodebook"]
