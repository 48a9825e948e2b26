"""Measures a square matmul: its speed on the emulated chip, and the cost of running it here."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
from measurements import report

Matrix = npt.NDArray[np.float32]

MODEL = """\
func.func @main(%a: {operand}, %b: {operand}) -> {result} {{
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : ({operand}, {operand}) -> {result}
  return %c : {result}
}}
"""
REPEATS = 3


def best_seconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def random_bf16(size: int, seed: int) -> Matrix:
    """Values that bf16 holds exactly, so that NumPy's f32 product is the right answer."""
    values = np.random.default_rng(seed).standard_normal((size, size), dtype=np.float32)
    return (values.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)


def write_model(folder: Path, size: int, element: str) -> Path:
    path, shape = folder / "model.mlir", f"{size}x{size}"
    path.write_text(
        MODEL.format(operand=f"tensor<{shape}x{element}>", result=f"tensor<{shape}xf32>")
    )
    return path


@dataclass
class Matmul:
    """The files of one matmul, with its operands declared as `element`."""

    weft: str
    folder: Path
    a: Matrix
    b: Matrix
    element: str

    def __post_init__(self) -> None:
        write_model(self.folder, len(self.a), self.element)
        np.savez(self.folder / "inputs.npz", self.a, self.b)

    def call(self, command: str, *flags: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [self.weft, command, "model.mlir", *flags],
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise SystemExit(done.stderr)
        return done

    def time_run(self, target: str) -> float:
        """The whole process, from reading the model to writing the result, which is checked."""
        flags = (f"--target={target}", "--inputs=inputs.npz", "--outputs=outputs.npz")
        seconds = best_seconds(lambda: self.call("run", *flags))
        want = self.a @ self.b
        error = np.linalg.norm(np.load(self.folder / "outputs.npz")["arr_0"] - want)
        if not error < 1e-4 * np.linalg.norm(want):
            raise SystemExit(f"error: the product on {target} is wrong")
        return seconds


def print_emulated(weft: str, folder: Path) -> None:
    print("Square bf16 matmuls with f32 results (emulated)")
    for chip, size in (("v4", 2048), ("v4", 4096), ("v5e", 8192), ("v6e", 8192)):
        model = write_model(folder, size, "bf16")
        figures = report(weft, model, f"--target=systolic:{chip}")
        print(
            f"  {size}^3 on {chip}: {figures['cycles']} cycles, {figures['seconds'] * 1e6:.0f} us, "
            f"{figures['mxu_utilisation']:.1%} of peak"
        )


def bench_systolic(weft: str, folder: Path, size: int) -> None:
    a, b = random_bf16(size, 0), random_bf16(size, 1)
    numpy_seconds = best_seconds(lambda: a @ b)
    print(f"{size}^3 matmul; NumPy's in f32 takes {numpy_seconds:.2f} s (measured)")
    for element in ("bf16", "f32"):
        seconds = Matmul(weft, folder, a, b, element).time_run("systolic")
        print(
            f"    from {element} operands, weft run takes {seconds:.2f} s, "
            f"{seconds / numpy_seconds:.2f} x NumPy (measured)"
        )


def bench_ptx_interpreter(weft: str, folder: Path, size: int) -> None:
    # With no device visible, a machine that has a GPU interprets too.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    matmul = Matmul(weft, folder, random_bf16(size, 0), random_bf16(size, 1), "bf16")
    print(f"{size}^3 bf16 matmul on the PTX interpreter")
    print(f"    weft run takes {matmul.time_run('cuda'):.2f} s (measured)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, default="build/bin/weft")
    parser.add_argument("--size", type=int, default=4096, help="on the systolic chip")
    parser.add_argument("--ptx-size", type=int, default=1024, help="on the PTX interpreter")
    options = parser.parse_args()
    weft = str(options.weft.resolve())
    print(f"Measured times are the best of {REPEATS}, on {len(os.sched_getaffinity(0))} cores.")
    with tempfile.TemporaryDirectory() as folder:
        print_emulated(weft, Path(folder))
        bench_systolic(weft, Path(folder), options.size)
        bench_ptx_interpreter(weft, Path(folder), options.ptx_size)


if __name__ == "__main__":
    main()
