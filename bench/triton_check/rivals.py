"""Weft's kernels beside Triton's with the same tiles and warps, on the interpreter's counters."""

import re
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import kernel_models
import numpy as np
from gpu.bundle import ROOT
from gpu.manifest import argument_types

from . import cases, interpreter
from .interpreter import BF16, Failure, Launch

MOST_RATIO, LEAST_SECTOR_USE, SECTOR_BYTES = 1.1, 0.95, 32
MULTIPROCESSORS = 2
HEADER = re.compile(r"tiles of ([\dx]+).*? of (\d+) threads")


@dataclass
class Shape:
    """What Weft chose for a kernel. Warps that only feed the others do not count."""

    tiles: list[int]
    warps: int
    arch: int
    tma: bool


@dataclass
class Pairing:
    name: str
    model: str
    # For --blocks: tiles that Triton can take too.
    blocks: str
    triton: Callable[[Shape], Launch]


def matmul(layout: str, blocks: str) -> Pairing:
    sizes = (512, 512, 2048)

    def triton(s: Shape) -> Launch:
        tiles = (s.tiles[0], s.tiles[1], s.tiles[2])
        return cases.matmul(
            sizes, tiles, layout, arch=s.arch, tma=s.tma, warps=s.warps, result=BF16
        )

    return Pairing(f"matmul {layout}", kernel_models.matmul(*sizes, layout), blocks, triton)


def attention(width: int, causal: bool) -> Pairing:
    heads, length = 2, 1024

    def triton(s: Shape) -> Launch:
        sizes, tiles = (heads, length, width), (s.tiles[0], s.tiles[2])
        return cases.attention(sizes, tiles, causal=causal, arch=s.arch, tma=s.tma, warps=s.warps)

    model = kernel_models.attention(heads, length, length, width, causal)
    return Pairing(f"attention {width}{' causal' * causal}", model, f"128x{width}x64", triton)


def along_rows(name: str, columns: int) -> Pairing:
    shape = (256, columns)

    def triton(s: Shape) -> Launch:
        launch: Launch = getattr(cases, name)(shape, s.tiles[0], arch=s.arch, warps=s.warps)
        return launch

    return Pairing(f"{name} {columns}", getattr(kernel_models, name)(*shape), "", triton)


def pairings() -> Iterator[Pairing]:
    for layout in ("nn", "nt", "tn", "tt"):
        yield matmul(layout, "128x256x64" if layout[0] == "n" else "128x128x64")
    for width in (64, 128):
        for causal in (False, True):
            yield attention(width, causal)
    for name in ("softmax", "layer_norm"):
        for columns in (1024, 4096):
            yield along_rows(name, columns)


def shape_of(ptx: str) -> Shape:
    tiles, threads = HEADER.findall(ptx)[0]
    tma = "cp.async.bulk.tensor" in ptx
    warps = int(threads) // 32 - (4 if tma and "wgmma" in ptx else 0)
    return Shape(list(map(int, tiles.split("x"))), warps, 90 if "sm_90" in ptx else 80, tma)


def small_chip(name: str) -> str:
    """A few of the chip's multiprocessors, to which a problem that interprets quickly is large."""
    text = (ROOT / "target" / "chips" / f"{name}.toml").read_text()
    share = MULTIPROCESSORS / tomllib.loads(text)["gpu"]["multiprocessors"]
    rates = r"(?m)^(gb_per_second|tensor_tflops|vector_tflops) = ([\d.]+)"
    text = re.sub(rates, lambda rate: f"{rate[1]} = {float(rate[2]) * share}", text)
    return re.sub(r"(?m)^multiprocessors = \d+", f"multiprocessors = {MULTIPROCESSORS}", text)


def sectors(counters: dict[str, int]) -> int:
    return counters["load-sectors"] + counters["store-sectors"]


def compare(pairing: Pairing, chip: str, tools: Path) -> tuple[str, bool]:
    """A row of the table, and whether it meets every aim. Both results must match NumPy's."""
    with tempfile.TemporaryDirectory() as folder:
        model, inputs, outputs = (Path(folder, name) for name in ("m.mlir", "in.npz", "out.npz"))
        model.write_text(pairing.model)
        target = Path(folder, "chip.toml")
        target.write_text(small_chip(chip))
        flags = [f"--target={target}"] + [f"--blocks={pairing.blocks}"] * bool(pairing.blocks)
        shape = shape_of(interpreter.call(tools / "weft", "compile", model, "--emit=ptx", *flags))
        launch = pairing.triton(shape)
        arrays = (
            np.ascontiguousarray(argument.array, np.float32).reshape(extents)
            for argument, (extents, _) in zip(
                launch.arguments[:-1], argument_types(pairing.model), strict=True
            )
        )
        np.savez(inputs, *arrays)
        flags += [f"--inputs={inputs}", f"--outputs={outputs}", "--counters"]
        ours = interpreter.total_counters(interpreter.call(tools / "weft", "run", model, *flags))
        launch.verify(np.load(outputs)["arr_0"])
    theirs = interpreter.run(launch, tools).counters

    conflicts = ours["in-loops" if len(shape.tiles) == 3 else "conflicts"]
    use = (ours["load-bytes"] + ours["store-bytes"]) / (sectors(ours) * SECTOR_BYTES)
    instructions = ours["instructions"] / theirs["instructions"]
    traffic = sectors(ours) / sectors(theirs)
    meets = not conflicts and use >= LEAST_SECTOR_USE and max(instructions, traffic) <= MOST_RATIO
    tiles = "x".join(map(str, shape.tiles))
    return f"{tiles:12}{conflicts:10}{use:12.1%}{instructions:14.2f}{traffic:9.2f}", meets


def print_comparison(tools: Path, wanted: str) -> int:
    """Returns how many kernels could not be compared. Missing an aim is only marked."""
    print(f"\n{'':32}tiles        conflicts  sector use  instructions  traffic (Weft / Triton)")
    failures = 0
    for chip in ("a100", "h100"):
        for pairing in pairings():
            name = f"Weft {chip} {pairing.name}"
            if wanted not in name:
                continue
            try:
                row, meets = compare(pairing, chip, tools)
                print(f"{name:32}{row}{'' if meets else '  misses an aim'}")
            except Failure as failure:
                print(f"FAIL {name}: {failure}")
                failures += 1
    return failures
