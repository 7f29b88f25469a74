"""How often `evaluate`'s intervals cover chance when the targets are random.

    python -m benchmarks.coverage COHORT.csv --label COLUMN [--runs 2] [--store DIR]

Only the table's slides and patients are used. Each run fits 10 folds to random targets of every
kind, some with two random covariates, on up to two slides of each patient.
"""

import argparse
from collections import Counter, defaultdict

import numpy as np

import braffast as bf
from braffast.evaluation.columns import Column
from braffast.evaluation.covariates import added_value
from braffast.evaluation.cross_validation import held_out_predictions
from braffast.training.folds import patient_numbers

TARGETS_OF_A_KIND = 50
WITH_COVARIATES = 5  # one target in this many, since they cost the most


def with_random_targets(cohort, random):
    patient = patient_numbers(cohort.patients)
    count, columns, targets = patient.max() + 1, {}, defaultdict(list)
    for turn in range(TARGETS_OF_A_KIND):
        drawn = {
            "label": (random.permutation(count) < 0.25 * count).astype(int),
            "classes": random.permutation(count) % 3,
            "number": random.normal(size=count),
            "time": random.exponential(size=count),
            "event": (random.random(count) < 0.5).astype(int),
        }
        columns |= {f"{name}{turn}": values[patient] for name, values in drawn.items()}
        for kind in ("label", "classes", "number"):
            targets[kind].append(f"{kind}{turn}")
        targets["outcome"].append(f"time{turn},event{turn}")
    return bf.Cohort(
        cohort.slides, patients=cohort.patients, mpps=cohort.mpps, columns=columns, **targets
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort")
    parser.add_argument("--label", default="label")
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--store")
    args = parser.parse_args()
    cohort, seen, rows = bf.read_cohort(args.cohort, args.label), Counter(), defaultdict(list)
    cohort = cohort.subset([seen.update([each]) or seen[each] <= 2 for each in cohort.patients])
    patient = patient_numbers(cohort.patients)
    for seed in range(args.runs):
        random = np.random.default_rng(seed)
        shuffled = with_random_targets(cohort, random)
        with held_out_predictions(shuffled, seed=seed, store=args.store) as held_out:
            for index, found in enumerate(held_out.cases):
                estimate, gains = found.counted.estimate(), np.nan
                if index % WITH_COVARIATES == 0:
                    drawn = random.normal(size=(2, len(seen)))[:, patient]
                    columns = [Column("", each.tolist(), numeric=True) for each in drawn]
                    inner = {fold: each[index] for fold, each in held_out.inner_scores.items()}
                    gains = added_value(found, columns, inner, seed)["gain"]["p"] <= 0.05
                ends = [estimate.interval(widened) for widened in (False, True)]
                covered = [low <= estimate.chance <= high for low, high in ends]
                ratio = ((estimate.value - estimate.chance) / estimate.standard_error) ** 2
                row = [estimate.value, ratio, *covered, ends[1][0] > estimate.chance, gains]
                rows[found.target.kind].append(row)
    print(f"{len(seen)} patients")
    print("kind targets mean variance-ratio plain-covers widened-covers above-chance gain-rejects")
    for kind, found in rows.items():
        print(kind, len(found), *(f"{each:.3f}" for each in np.nanmean(found, axis=0)))


if __name__ == "__main__":
    main()
