"""Feed the NDPI reader damaged files, under a cap on memory and on the time for each.

From the project's root: python -m fuzz.ndpi [--minutes 20] [--seed 0]
Anything but a result or a BraffastError is a failure, and its file is kept.
"""

import argparse
import faulthandler
import random
import resource
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from tests.slides.ndpi_files import mutated, read_or_refuse, seed_files

MEMORY_BYTES = 2**30
HANG_SECONDS = 60


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    warnings.simplefilter("error")
    faulthandler.enable()
    folder = Path(tempfile.mkdtemp(prefix="fuzz-ndpi-"))
    print(f"Cases are written to {folder}", flush=True)
    seeds, rng = seed_files(folder), random.Random(args.seed)
    path = folder / "case.ndpi"
    outcomes: Counter[str] = Counter()
    end = time.monotonic() + 60 * args.minutes
    while time.monotonic() < end:
        path.write_bytes(mutated(rng.choice(seeds), rng))
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        try:
            outcomes[read_or_refuse(path)] += 1
        except Exception:
            traceback.print_exc()
            outcomes["failed"] += 1
            path.rename(folder / f"failure-{outcomes['failed']}.ndpi")
    faulthandler.cancel_dump_traceback_later()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{outcomes.total()} cases in {time.process_time():.0f} s of CPU: {dict(outcomes)}")
    print(f"Peak memory: {peak} MB")
    return int(outcomes["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
