"""Run the benchmarks and print their table. Other arguments go to pytest.

--quick                    tiny inputs, to see that all still runs
--full                     also train and evaluate on 291 full-size slides (45 GB of disk)
--slides=DIR               keep the slides (3 GB) here, and reuse those it holds
-k describe                some of them
--benchmark-save=NAME      keep this run
--benchmark-compare        show it beside the last one kept
"""

import os
import subprocess
import sys
from pathlib import Path

# These hold OpenBLAS to older instructions, which would slow the peers.
_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VIPS_CONCURRENCY")

environment = {key: value for key, value in os.environ.items() if key not in _HANDICAPS}
command = [sys.executable, "-m", "pytest", "-q", str(Path(__file__).parent), *sys.argv[1:]]
if not any(argument.startswith("--benchmark-compare") for argument in sys.argv):
    command.append("--benchmark-quiet")
sys.exit(subprocess.call(command, env=environment | dict.fromkeys(_THREADS, "1")))
