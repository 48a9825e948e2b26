"""Compiles a Triton kernel with no GPU, and runs it on Weft's PTX interpreter."""

import json
import math
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

Array = npt.NDArray[Any]
BF16 = np.dtype(ml_dtypes.bfloat16)
TYPE_NAMES = {"bfloat16": "bf16", "float16": "fp16", "float32": "fp32"}
# By CUtensorMapSwizzle's values.
SWIZZLE_BYTES = (0, 32, 64, 128)


class Failure(Exception):
    """A tool refused, or a kernel trapped or gave a wrong result."""


@dataclass
class Argument:
    """A pointer to `array`, or with a box, a tensor map of it."""

    array: Array
    box: tuple[int, ...] = ()

    def triton_type(self) -> str:
        element = TYPE_NAMES[self.array.dtype.name]
        box = ",".join(map(str, self.box))
        return f"tensordesc<{element}[{box}]>" if box else f"*{element}"


@dataclass
class Launch:
    """The last argument receives the result, which should be `expected`."""

    function: Any
    arguments: list[Argument]
    constants: dict[str, object]
    grid: int
    expected: Array
    arch: int = 90
    warps: int = 4
    stages: int = 3

    def verify(self, result: Array) -> float:
        """The relative L2 error, if rounding the result and attention's weights accounts for it."""
        difference = result.astype(np.float64).reshape(self.expected.shape) - self.expected
        error = float(np.linalg.norm(difference) / np.linalg.norm(self.expected))
        if not error < (1e-5 if self.arguments[-1].array.dtype == np.float32 else 4e-3):
            raise Failure(f"differs from NumPy by {error:.1e}")
        return error


@dataclass
class Outcome:
    ptx: str
    error: float
    counters: dict[str, int]
    swizzles: set[int]


def call(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise Failure(done.stderr.strip())
    return done.stdout


def total_counters(table: str) -> dict[str, int]:
    names, *_, total = (line.split() for line in table.splitlines())
    return {name: int(cell) for name, cell in zip(names, total, strict=True) if cell.isdigit()}


def compile_kernel(launch: Launch) -> CompiledKernel:
    types = [argument.triton_type() for argument in launch.arguments]
    types += ["constexpr"] * len(launch.constants)
    aligned = {
        (position,): [["tt.divisibility", 16]]
        for position, name in enumerate(types)
        if name.startswith("*")
    }
    signature = dict(zip(launch.function.arg_names, types, strict=True))
    return triton.compile(
        ASTSource(launch.function, signature, launch.constants, aligned),
        target=GPUTarget("cuda", launch.arch, 32),
        options={"num_warps": launch.warps, "num_stages": launch.stages},
    )


def with_wefts_parameters(ptx: str, arguments: list[Argument]) -> str:
    """Puts the pointers before the tensor maps, and drops what the kernel never reads: the sizes
    that follow each map, and two pointers to scratch memory. No instruction changes."""
    head, declared, body = re.split(r"(?s)(?<=\()\n(\s*\.param.*?)\n(?=\))", ptx, maxsplit=1)
    declarations = declared.split(",")
    pointers: list[str] = []
    maps: list[str] = []
    position = 0
    for argument in arguments:
        (maps if argument.box else pointers).append(declarations[position])
        position += 1 + 2 * len(argument.box)
    return f"{head}\n{','.join(pointers + maps)}\n{body}"


def tensor_map(array: Array, offset: int, metadata: dict[str, Any]) -> dict[str, Any]:
    return {
        "offset": offset,
        "elementBytes": array.itemsize,
        "extents": array.shape[::-1],
        "strides": array.strides[-2::-1],
        "box": metadata["block_size"][::-1],
        "swizzleBytes": SWIZZLE_BYTES[metadata["swizzle"]],
    }


def run(launch: Launch, tools: Path) -> Outcome:
    kernel = compile_kernel(launch)
    arena = bytearray()
    buffers, maps = [], list[dict[str, Any]]()
    for argument in launch.arguments:
        offset, array = len(arena), np.ascontiguousarray(argument.array)
        arena += array.tobytes().ljust(math.ceil(array.nbytes / 256) * 256, b"\xff")
        if argument.box:
            maps.append(tensor_map(array, offset, kernel.metadata.tensordesc_meta[len(maps)]))
        else:
            buffers.append(offset)
    description = {
        "kernel": kernel.metadata.name,
        "buffers": buffers,
        "tensorMaps": maps,
        "grid": launch.grid,
        "threads": 32 * kernel.metadata.num_warps,
        "sharedBytes": kernel.metadata.shared,
    }
    ptx = with_wefts_parameters(kernel.asm["ptx"], launch.arguments)
    with tempfile.TemporaryDirectory() as folder:
        ptx_file, arena_file = Path(folder, "kernel.ptx"), Path(folder, "arena")
        ptx_file.write_text(ptx)
        arena_file.write_bytes(arena)
        table = call(tools / "weft-ptx", ptx_file, arena_file, stdin=json.dumps(description))
        result = np.frombuffer(arena_file.read_bytes(), array.dtype, array.size, offset)
    error = launch.verify(result)
    return Outcome(ptx, error, total_counters(table), {each["swizzleBytes"] for each in maps})
