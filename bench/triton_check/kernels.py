"""Triton kernels, whose PTX comes from a compiler that shares no author with the interpreter.

Sizes are compile-time constants and whole numbers of tiles, as in the kernels of Weft's that they
are compared with. Grids have one dimension.
"""

import triton
import triton.language as tl


@triton.jit
def tile_offsets(row, column, ROWS: tl.constexpr, COLUMNS: tl.constexpr, row_stride, column_stride):
    rows = row + tl.arange(0, ROWS)
    columns = column + tl.arange(0, COLUMNS)
    return rows[:, None] * row_stride + columns[None, :] * column_stride


@triton.jit
def matmul(
    a,
    b,
    c,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    TRANSPOSED_A: tl.constexpr,
    TRANSPOSED_B: tl.constexpr,
    DOUBLES_A: tl.constexpr,
):
    """Arithmetic on A makes wgmma take it from registers."""
    row = tl.program_id(0) // (N // BN) * BM
    column = tl.program_id(0) % (N // BN) * BN
    a += tile_offsets(row, 0, BM, BK, 1 if TRANSPOSED_A else K, M if TRANSPOSED_A else 1)
    b += tile_offsets(0, column, BK, BN, 1 if TRANSPOSED_B else N, K if TRANSPOSED_B else 1)
    sums = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K, BK):
        left = tl.load(a)
        sums = tl.dot(left + left if DOUBLES_A else left, tl.load(b), sums)
        a += BK * (M if TRANSPOSED_A else 1)
        b += BK * (1 if TRANSPOSED_B else N)
    tl.store(c + tile_offsets(row, column, BM, BN, N, 1), sums.to(c.dtype.element_ty))


@triton.jit
def matmul_tma(
    a,
    b,
    c,
    N: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    TRANSPOSED_A: tl.constexpr,
    TRANSPOSED_B: tl.constexpr,
    SPECIALISED: tl.constexpr,
):
    """Tensor maps clip the tiles, so here the sizes may be ragged."""
    row = tl.program_id(0) // tl.cdiv(N, BN) * BM
    column = tl.program_id(0) % tl.cdiv(N, BN) * BN
    sums = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=SPECIALISED):
        left = a.load([k, row]).T if TRANSPOSED_A else a.load([row, k])
        right = b.load([column, k]).T if TRANSPOSED_B else b.load([k, column])
        sums = tl.dot(left, right, sums)
    c.store([row, column], sums.to(c.dtype))


@triton.jit
def copy_tma(source, destination, RANK: tl.constexpr):
    """Copies one box that starts at 1 in all but the last dimension, through registers."""
    if RANK == 1:
        destination.store([0], source.load([0]) + 1)
    elif RANK == 2:
        destination.store([0, 0], source.load([1, 0]) + 1)
    elif RANK == 3:
        destination.store([0, 0, 0], source.load([1, 1, 0]) + 1)
    elif RANK == 4:
        destination.store([0, 0, 0, 0], source.load([1, 1, 1, 0]) + 1)
    else:
        destination.store([0, 0, 0, 0, 0], source.load([1, 1, 1, 1, 0]) + 1)


@triton.jit
def attend(queries, keys, values, peak, total, sums, allowed):
    """One step of a streaming softmax, in base 2."""
    scores = tl.dot(queries, keys.T) * (1.4426950408889634 / queries.shape[1] ** 0.5)
    if allowed is not None:
        scores = tl.where(allowed, scores, -float("inf"))
    new_peak = tl.maximum(peak, tl.max(scores, 1))
    weights = tl.exp2(scores - new_peak[:, None])
    decay = tl.exp2(peak - new_peak)
    sums = tl.dot(weights.to(values.dtype), values, sums * decay[:, None])
    return new_peak, total * decay + tl.sum(weights, 1), sums


@triton.jit
def load_rows(matrix, row, ROWS: tl.constexpr, D: tl.constexpr, TMA: tl.constexpr):
    if TMA:
        return matrix.load([row, 0])
    else:
        return tl.load(matrix + tile_offsets(row, 0, ROWS, D, D, 1))


@triton.jit
def attention(
    q,
    k,
    v,
    out,
    S: tl.constexpr,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    CAUSAL: tl.constexpr,
    TMA: tl.constexpr,
):
    """Each operand has the S rows of one head after those of another."""
    row = tl.program_id(0) * BM
    head = row // S * S
    queries = load_rows(q, row, BM, D, TMA)
    peak = tl.full((BM,), -float("inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    sums = tl.zeros((BM, D), tl.float32)
    for key in range(head, row + BM if CAUSAL else head + S, BN):
        allowed = None
        if CAUSAL:
            allowed = row + tl.arange(0, BM)[:, None] >= key + tl.arange(0, BN)[None, :]
        keys, values = load_rows(k, key, BN, D, TMA), load_rows(v, key, BN, D, TMA)
        peak, total, sums = attend(queries, keys, values, peak, total, sums, allowed)
    result = sums / total[:, None]
    tl.store(out + tile_offsets(row, 0, BM, D, D, 1), result.to(out.dtype.element_ty))


@triton.jit
def softmax(x, out, N: tl.constexpr, ROWS: tl.constexpr):
    offsets = tile_offsets(tl.program_id(0) * ROWS, 0, ROWS, N, N, 1)
    values = tl.load(x + offsets)
    weights = tl.exp(values - tl.max(values, 1)[:, None])
    tl.store(out + offsets, weights / tl.sum(weights, 1)[:, None])


@triton.jit
def layer_norm(x, scale, shift, out, N: tl.constexpr, ROWS: tl.constexpr):
    offsets = tile_offsets(tl.program_id(0) * ROWS, 0, ROWS, N, N, 1)
    columns = tl.arange(0, N)[None, :]
    values = tl.load(x + offsets)
    centred = values - (tl.sum(values, 1) / N)[:, None]
    normal = centred * tl.rsqrt(tl.sum(centred * centred, 1) / N + 1e-5)[:, None]
    tl.store(out + offsets, normal * tl.load(scale + columns) + tl.load(shift + columns))
