"""What the processes that time PyTorch and XLA share. Each starts in the bundle's folder."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from .manifest import Manifest, Workload

# How many runs are timed back to back, after as many to warm up.
REPEATS = 20


def request() -> tuple[bool, Path, list[Workload]]:
    """Whether this is a dry run, the folder for tensors, and what to time."""
    manifest = Manifest.load(Path())
    scratch, *names = sys.argv[1:]
    return manifest.dry, Path(scratch), [each for each in manifest.workloads if each.name in names]


def report(workload: Workload, by: str, measure: Callable[[], float]) -> None:
    seconds, error = None, ""
    try:
        seconds = measure()
    except Exception as failure:  # Whatever it is, the next measurement may work.
        error = f"{type(failure).__name__}: {failure}".splitlines()[0][:300]
    result = {"workload": workload.name, "by": by, "seconds": seconds, "error": error}
    print(f"\nresult {json.dumps(result)}", flush=True)
