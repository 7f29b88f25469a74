"""A biomarker study's statistics, with R's conventions. Public as ``braffast.stats``.

Intervals are two-sided and 95%. Where the data cannot give a result, a function raises a
`BraffastError` that says why; none returns NaN.
"""

from braffast.inference.estimates import (
    MEASURES,
    Difference,
    Estimate,
    auc_estimate,
    concordance,
    concordance_estimate,
    correlation_estimate,
    holm,
    mean_auc_estimate,
    measure,
    paired_test,
)
from braffast.inference.roc import auc, auc_interval, roc_band
from braffast.inference.survival import (
    HazardRatio,
    SurvivalCurve,
    cox,
    cox_coefficients,
    cox_regression,
    kaplan_meier,
    log_rank,
    survival_band,
)
from braffast.inference.tables import (
    Association,
    association,
    chi_squared,
    fisher_exact,
    proportion_interval,
)

__all__ = [
    "MEASURES",
    "Association",
    "Difference",
    "Estimate",
    "HazardRatio",
    "SurvivalCurve",
    "association",
    "auc",
    "auc_estimate",
    "auc_interval",
    "chi_squared",
    "concordance",
    "concordance_estimate",
    "correlation_estimate",
    "cox",
    "cox_coefficients",
    "cox_regression",
    "fisher_exact",
    "holm",
    "kaplan_meier",
    "log_rank",
    "mean_auc_estimate",
    "measure",
    "paired_test",
    "proportion_interval",
    "roc_band",
    "survival_band",
]
