"""Checks the PTX interpreter against Triton's kernels, and then Weft's kernels against those."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gpu.bundle import FAMILIES, ROOT

from . import cases, forms, interpreter, rivals

# Models with more characters than this are compiled only with the tiles that Weft chooses.
LONG_MODEL = 10_000
VARIANTS = [
    ["--target=cuda:a100"],
    ["--target=cuda:h100"],
    ["--target=cuda:h100", "--blocks=64x16x16"],
    ["--target=cuda:h100", "--blocks=128x128x64"],
]


def check_interpreter(tools: Path, wanted: str) -> tuple[list[str], int]:
    """The PTX of the kernels that matched NumPy, and how many did not."""
    confirmed, failures = [], 0
    for name, launch in cases.every_case():
        if wanted not in name:
            continue
        try:
            outcome = interpreter.run(launch, tools)
        except interpreter.Failure as failure:
            print(f"FAIL {name}: {failure}")
            failures += 1
            continue
        swizzles = f", swizzles {sorted(outcome.swizzles)}" if outcome.swizzles else ""
        print(f"ok   {name}: error {outcome.error:.1e}{swizzles}")
        confirmed.append(outcome.ptx)
    print(f"{len(confirmed)} of {len(confirmed) + failures} Triton kernels match NumPy.")
    return confirmed, failures


def wefts_modules(tools: Path, shared: Path) -> Iterator[str]:
    """Every kernel family, the back end's test models, and the shared StableHLO ones if present."""
    texts = [pairing.model for pairing in rivals.pairings()]
    texts += [
        each.model(*sizes) for each in FAMILIES.values() for sizes in each.checked + each.timed
    ]
    files = [*(ROOT / "test/codegen/cuda/Inputs").glob("*.mlir"), *shared.glob("models/*/*.mlir")]
    texts += [text for text in map(Path.read_text, files) if "<?" not in text]
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.mlir")
        for text in texts:
            model.write_text(text)
            for flags in VARIANTS if len(text) < LONG_MODEL else VARIANTS[:2]:
                yield interpreter.call(tools / "weft", "compile", model, "--emit=ptx", *flags)


def check_forms(confirmed: list[str], emitted: list[str]) -> int:
    """Returns how many of Weft's forms neither Triton nor the docs account for."""
    ours, theirs = forms.forms_in(emitted), forms.forms_in(confirmed)
    others = sorted(ours.keys() - theirs.keys())
    print(f"\nTriton's kernels have {len(ours) - len(others)} of Weft's {len(ours)} forms.")
    listed = forms.listed_as_unconfirmed()
    for key in others:
        print(f"{'unconfirmed' if key in listed else 'FAIL not listed in the docs'}: {ours[key]}")
    return sum(key not in listed for key in others)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev cross-check", description=__doc__)
    parser.add_argument("--tools", type=Path, default=ROOT / "build" / "bin")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--only", default="", help="runs just the kernels whose names have this")
    options = parser.parse_args()
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    confirmed, failures = check_interpreter(options.tools, options.only)
    if not options.only:
        failures += check_forms(confirmed, list(wefts_modules(options.tools, options.shared)))
    failures += rivals.print_comparison(options.tools, options.only)
    raise SystemExit(failures > 0)


if __name__ == "__main__":
    main()
