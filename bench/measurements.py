"""The command line, the reference data and the call of `weft report` that the benchmarks share."""

import argparse
import csv
import json
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


def weft_and_shared(description: str | None, wanted: str) -> tuple[str, Path]:
    """The tool to run, and a path in the shared folder. Exits, saying so, if that is missing."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--weft", default="weft")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    arguments = parser.parse_args()
    path = arguments.shared / wanted
    if not path.exists():
        print(f"{parser.prog} is skipped, since {path} is not there.")
        raise SystemExit(0)
    return arguments.weft, path


def weft_and_rows(description: str | None, row_set: str) -> tuple[str, list[dict[str, str]]]:
    """The tool to run, and one set of real chips' timings."""
    weft, table = weft_and_shared(description, "hardware/tpu_measured.csv")
    with table.open() as file:
        return weft, [row for row in csv.DictReader(file) if row["set"] == row_set]


def report(weft: str, model: Path, *flags: str, advice: bool = False) -> dict[str, Any]:
    command = [weft, "report", str(model), "--json", *flags, *([] if advice else ["--advice=0"])]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return dict(json.loads(done.stdout))
