"""Tune and cross-validate by patient with scikit-learn: python sklearn_pipeline.py COHORT.csv"""

import sys

import sklearn
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import Pipeline

import braffast as bf

cohort = bf.read_cohort(sys.argv[1])
slides = [
    bf.describe_slide(slide, outline, mpp)
    for slide, outline, mpp in zip(cohort.slides, cohort.outlines, cohort.mpps, strict=True)
]

# Routing hands the patients to every splitter, and to the SVM's own inner folds.
with sklearn.config_context(enable_metadata_routing=True):
    pipeline = Pipeline(
        [
            ("codebook", bf.estimators.TwoLevelCodebook("default")),
            ("svm", bf.estimators.RfeSvm.from_recipe("default").set_fit_request(groups=True)),
        ]
    )
    folds = StratifiedGroupKFold(3)
    search = GridSearchCV(pipeline, {"codebook__window": [4, 8]}, scoring="roc_auc", cv=folds)
    aucs = cross_val_score(
        search,
        slides,
        cohort.labels,
        scoring="roc_auc",
        cv=folds,
        params={"groups": cohort.patients},
        error_score="raise",
    )
print(f"AUC {aucs.mean():.2f}")
