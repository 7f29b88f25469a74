"""Show what tissue colorectal H&E slides hold, as CSV on standard output. It needs no model.

Each row has the area of tumour, mucosa, stroma and muscle, lymphoid tissue, fat, mucin and
debris, and the share lost to blur, ink and folds. It is for research, not for diagnosis.

examples: braffast inspect S1.svs --pages pages/
          braffast inspect scanner/ --watch -o tissue.csv --maps maps/
"""

import argparse

from braffast.cli.batch import (
    add_batch_options,
    picture_folders,
    rows_by_slide,
    run_batch,
    scoring_of,
)
from braffast.cli.cohort_options import add_table_options
from braffast.cli.run_options import add_run_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_batch_options(parser, "tissue classes")
    add_table_options(parser)
    add_run_options(parser, quick=False)


def run(args: argparse.Namespace) -> int:
    from braffast.batch.tasks import Inspecting
    from braffast.model.tissue.inspection import CAUTION

    pictures = None
    folders = picture_folders(args)
    if any(folders):
        from braffast.report.per_slide.maps import MapsAndPages, TissueDrawings

        pictures = MapsAndPages(TissueDrawings(), *folders)
    scoring = scoring_of(Inspecting(), pictures, args)
    jobs = scoring.find_jobs()
    introduction = f"{CAUTION} Region: {scoring.rule.text}."
    return run_batch(scoring, jobs, rows_by_slide(scoring, args), introduction, args)
