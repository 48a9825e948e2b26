"""Launches of the Triton kernels, with NumPy's answers."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import numpy.typing as npt

from . import kernels
from .interpreter import BF16, Argument, Array, Launch

Sizes = tuple[int, int, int]


def random(seed: int, shape: tuple[int, ...], dtype: npt.DTypeLike = BF16) -> Array:
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def wide(array: Array) -> Array:
    return array.astype(np.float64)


def unwritten(shape: tuple[int, ...], dtype: npt.DTypeLike) -> Array:
    return np.full(shape, np.nan, dtype)


def softmax_of(x: Array) -> Array:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def matmul(
    sizes: Sizes,
    tiles: Sizes,
    layout: str = "nn",
    *,
    arch: int = 90,
    tma: bool = False,
    specialised: bool = False,
    doubles_a: bool = False,
    warps: int = 4,
    operands: npt.DTypeLike = BF16,
    result: npt.DTypeLike = np.float32,
) -> Launch:
    """`layout` has a letter for each operand, which is t if it is stored transposed."""
    (m, n, k), (bm, bn, bk) = sizes, tiles
    a, b = random(0, (m, k), operands), random(1, (k, n), operands)
    arguments = [
        Argument(array.T, box[::-1] * tma) if letter == "t" else Argument(array, box * tma)
        for array, box, letter in zip(
            (a, b, unwritten((m, n), result)),
            ((bm, bk), (bk, bn), (bm, bn)),
            layout + "n",
            strict=True,
        )
    ]
    constants: dict[str, object] = {"N": n, "K": k, "BM": bm, "BN": bn, "BK": bk}
    constants |= {"TRANSPOSED_A": layout[0] == "t", "TRANSPOSED_B": layout[1] == "t"}
    constants |= {"SPECIALISED": specialised} if tma else {"M": m, "DOUBLES_A": doubles_a}
    grid = math.ceil(m / bm) * math.ceil(n / bn)
    function = kernels.matmul_tma if tma else kernels.matmul
    expected = (1 + doubles_a) * wide(a) @ wide(b)
    return Launch(function, arguments, constants, grid, expected, arch, warps)


def attention(
    sizes: Sizes,
    tiles: tuple[int, int],
    *,
    causal: bool = False,
    arch: int = 90,
    tma: bool = False,
    warps: int = 4,
) -> Launch:
    """The sizes are the heads, the positions and a head's width; the tiles, queries and keys."""
    (heads, s, d), (bm, bn) = sizes, tiles
    q, k, v = (random(seed, sizes) for seed in range(3))
    scores = wide(q) @ wide(k).swapaxes(1, 2) / math.sqrt(d)
    if causal:
        scores = np.where(np.tri(s, dtype=bool), scores, -np.inf)
    expected = (softmax_of(scores) @ wide(v)).reshape(-1, d)
    arguments = [
        Argument(array.reshape(-1, d), (rows, d) * tma)
        for array, rows in ((q, bm), (k, bn), (v, bn))
    ]
    arguments.append(Argument(unwritten(expected.shape, BF16)))
    constants: dict[str, object] = {"S": s, "D": d, "BM": bm, "BN": bn}
    constants |= {"CAUSAL": causal, "TMA": tma}
    return Launch(kernels.attention, arguments, constants, heads * s // bm, expected, arch, warps)


def softmax(shape: tuple[int, int], rows: int, *, arch: int = 90, warps: int = 4) -> Launch:
    x = random(0, shape, np.float32)
    arguments = [Argument(x), Argument(unwritten(shape, np.float32))]
    constants: dict[str, object] = {"N": shape[1], "ROWS": rows}
    expected = softmax_of(wide(x))
    return Launch(kernels.softmax, arguments, constants, shape[0] // rows, expected, arch, warps)


def layer_norm(shape: tuple[int, int], rows: int, *, arch: int = 90, warps: int = 4) -> Launch:
    x = random(0, shape, np.float32)
    scale, shift = (random(seed, shape[1:], np.float32) for seed in (1, 2))
    centred = wide(x) - wide(x).mean(1, keepdims=True)
    expected = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * scale + shift
    arguments = [Argument(each) for each in (x, scale, shift, unwritten(shape, np.float32))]
    constants: dict[str, object] = {"N": shape[1], "ROWS": rows}
    return Launch(kernels.layer_norm, arguments, constants, shape[0] // rows, expected, arch, warps)


def box_copy(box: tuple[int, ...], dtype: npt.DTypeLike) -> Launch:
    """The box hangs over the source's edge in every outer dimension."""
    source = random(0, box, dtype)
    outer = len(box) - 1
    expected = np.pad(wide(source)[(slice(1, None),) * outer], [(0, 1)] * outer + [(0, 0)]) + 1
    arguments = [Argument(source, box), Argument(unwritten(box, dtype), box)]
    return Launch(kernels.copy_tma, arguments, {"RANK": len(box)}, 1, expected)


def matmuls() -> Iterator[tuple[str, Launch]]:
    paths = {"sm_80": (80, False), "sm_90a": (90, False), "TMA": (90, True)}
    # A tile's width in bytes picks its swizzle.
    for (path, (arch, tma)), layout, tiles in itertools.product(
        paths.items(), ("nn", "nt", "tn", "tt"), ((128, 128, 64), (64, 32, 32), (64, 16, 16))
    ):
        sizes = (200, 136, 296) if tma else (256, 128, 320)
        name = f"matmul {path} {layout} {'x'.join(map(str, tiles))}"
        yield name, matmul(sizes, tiles, layout, arch=arch, tma=tma)
    sizes = (256, 256, 320)
    for (path, (arch, tma)), dtype in itertools.product(paths.items(), (BF16, np.float16)):
        name = f"matmul {path} to {np.dtype(dtype).name}"
        yield name, matmul(sizes, (64, 64, 64), arch=arch, tma=tma, operands=dtype, result=dtype)
    for layout in ("nn", "nt", "tn", "tt"):
        for columns in (64, 256):
            launch = matmul(sizes, (128, columns, 64), layout, tma=True, warps=8, result=BF16)
            yield f"matmul TMA {layout} 128x{columns}x64", launch
    for layout, columns in itertools.product(("nn", "nt"), (16, 32, 64, 128, 256)):
        launch = matmul(sizes, (64, columns, 64), layout, doubles_a=True)
        # Pipelined, Triton rewrites the fragments before the wait, which the ISA leaves undefined.
        launch.stages = 1
        yield f"matmul from registers {layout} 64x{columns}x64", launch
    launch = matmul(sizes, (64, 128, 64), "nt", tma=True, specialised=True, result=BF16)
    yield "matmul TMA with producer and consumers", launch


def every_case() -> Iterator[tuple[str, Launch]]:
    yield from matmuls()
    for path, arch, tma in (("sm_80", 80, False), ("sm_90a", 90, False), ("TMA", 90, True)):
        for width, causal in ((16, True), (32, False), (64, True), (128, False), (256, False)):
            name = f"attention {path} {width} wide{', causal' * causal}"
            tiles = (64, 32) if width == 256 else (128, 64)
            yield name, attention((2, 256, width), tiles, causal=causal, arch=arch, tma=tma)
    for rows in (1, 8):
        yield f"softmax of {rows} rows", softmax((16, 1024), rows)
        yield f"layer norm of {rows} rows", layer_norm((16, 1024), rows)
    for box, dtype in itertools.product(
        ((64,), (4, 8), (2, 8, 32), (2, 4, 8, 16), (2, 2, 2, 8, 64)), (BF16, np.float32)
    ):
        yield f"TMA copy of {'x'.join(map(str, box))} {np.dtype(dtype).name}", box_copy(box, dtype)
