"""The full-size graphs: how well they fill an emulated v4, and what compiling them costs."""

import math
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from measurements import report, weft_and_shared

REPEATS = 3
# Two v4 cores that read at once each take 2.16 cycles a KiB.
MEASURED_BYTES_PER_CYCLE = 2 * 1024 / 2.16
ELEMENT_BYTES = {"bf16": 2, "f32": 4, "i32": 4}


def streamed_bytes(text: str) -> int:
    """The bytes of a model's arguments, less those of the tables that it only gathers from."""
    signature = next(line for line in text.splitlines() if "@main(" in line)
    tables = re.findall(r'stablehlo\.gather"\((%arg\d+),', text[: text.find("func.func private")])
    return sum(
        math.prod(int(size) for size in sizes.split("x") if size) * ELEMENT_BYTES[element]
        for name, sizes, element in re.findall(r"(%arg\d+): tensor<((?:\d+x)*)(\w+)>", signature)
        if name not in tables
    )


def print_utilisation(weft: str, models: list[Path]) -> None:
    print(f"{'On the emulated v4':<22}{'time':>10}{'of peak':>9}{'of reading':>12}{'report':>9}")
    for model in models:
        start = time.perf_counter()
        figures = report(weft, model, advice=True)
        took = time.perf_counter() - start
        reading = streamed_bytes(model.read_text()) / MEASURED_BYTES_PER_CYCLE
        milliseconds, times_reading = figures["seconds"] * 1e3, figures["cycles"] / reading
        print(
            f"{model.stem:<22}{milliseconds:>7.2f} ms{figures['mxu_utilisation']:>9.1%}"
            f"{times_reading:>10.2f} x{took:>7.1f} s"
        )
    print("Reading is that of each argument but embedding tables, once, at the measured DMA rate.")
    print("The last column is how long `weft report` takes, advice included (measured).")


def weft_compile(weft: str, model: Path, target: str) -> tuple[float, int]:
    """The whole process's seconds and peak bytes."""
    form = ["--emit=ptx"] if target == "cuda" else []
    start = time.perf_counter()
    process = subprocess.Popen(
        [weft, "compile", model, f"--target={target}", *form, "-o", os.devnull]
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"error: {model} does not compile for {target}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def xla_compile(model: Path) -> float:
    """Only the compiler's own seconds, from the same text."""
    # Imported late, since a child process's peak memory counts its parent's.
    from jax.extend.backend import get_backend, get_compile_options

    text, backend = model.read_text(), get_backend("cpu")
    start = time.perf_counter()
    backend.compile_and_load(text, backend.devices()[:1], get_compile_options(1, 1))
    return time.perf_counter() - start


def print_compile_times(weft: str, models: list[Path]) -> None:
    targets = ("systolic", "cuda")
    runs = {
        (model, target): min(weft_compile(weft, model, target) for _ in range(REPEATS))
        for model in models
        for target in targets
    }
    print(f"\nCompile times, the best of {REPEATS} (measured); cuda is to PTX")
    print(f"{'':<22}{'XLA CPU':>9}" + "".join(f"{target:>26}" for target in targets))
    ratios: dict[str, list[float]] = {target: [] for target in targets}
    for model in models:
        xla = min(xla_compile(model) for _ in range(REPEATS))
        row = f"{model.stem:<22}{xla:>7.2f} s"
        for target in targets:
            seconds, peak = runs[model, target]
            ratios[target].append(seconds / xla)
            row += f"{seconds:>8.2f} s{seconds / xla:>6.2f} x{peak / 1e6:>5.0f} MB"
        print(row)
    means = "".join(f"{statistics.geometric_mean(ratios[each]):>16.2f} x{'':8}" for each in targets)
    print(f"{'Geometric mean':<31}{means.rstrip()}")


def main() -> None:
    weft, folder = weft_and_shared(__doc__, "models/full")
    models = sorted(folder.glob("*.mlir"))
    print_utilisation(weft, models)
    print_compile_times(weft, models)


if __name__ == "__main__":
    main()
