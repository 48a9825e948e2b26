"""Writes seeded random graphs that stress fusion, index maps and padding.

usage: random_graphs.py FOLDER FIRST_SEED COUNT
"""

import math
import random
import sys
from pathlib import Path
from typing import NamedTuple

SIZES = [1, 2, 2, 3, 4, 6, 7, 8, 9, 12, 16, 33, 127, 128, 129, 300]
MOST_ELEMENTS = 40_000


class Value(NamedTuple):
    name: str
    shape: list
    element: str = "f32"

    @property
    def type(self):
        return "tensor<" + "".join(f"{size}x" for size in self.shape) + self.element + ">"

    @property
    def dims(self):
        return list(range(len(self.shape)))


class Graph:
    """Each `op_` method adds ops to `x` and returns their result."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.arguments, self.lines, self.values = [], [], []

    def argument(self, shape, element="f32"):
        self.arguments.append(Value(f"%a{len(self.arguments)}", shape, element))
        return self.arguments[-1]

    def emit(self, text, operands, shape, element="f32"):
        result = Value(f"%{len(self.lines)}", shape, element)
        types = ", ".join(operand.type for operand in operands)
        signature = f"{types} -> {result.type}" if operands else result.type
        self.lines.append(f"  {result.name} = {text} : {signature}")
        return result

    def size(self, beside):
        room = max(1, MOST_ELEMENTS // math.prod(beside))
        return self.random.choice([size for size in SIZES if size <= room])

    def shape(self, rank, beside=()):
        shape = []
        for _ in range(rank):
            shape.append(self.size([*beside, *shape]))
        self.random.shuffle(shape)
        return shape

    def some(self, items):
        return self.random.sample(items, self.random.randint(min(1, len(items)), len(items)))

    def partner(self, shape):
        """A value of this shape: an earlier one, or a new argument or a broadcast of one."""
        alike = [value for value in self.values if value.shape == shape]
        if alike and self.random.random() < 0.6:
            return self.random.choice(alike)
        dims = self.some(list(range(len(shape))))
        source = self.argument([shape[dim] for dim in dims])
        return self.emit(f"graph.broadcast {source.name} dims {dims}", [source], shape)

    def op_unary(self, x):
        op = self.random.choice(["math.tanh", "arith.negf", "math.absf"])
        return self.emit(f"{op} {x.name}", [], x.shape)

    def op_binary(self, x):
        op = self.random.choice(["addf", "subf", "maximumf"])
        return self.emit(f"arith.{op} {x.name}, {self.partner(x.shape).name}", [], x.shape)

    def op_transpose(self, x):
        order = self.random.sample(x.dims, len(x.dims))
        shape = [x.shape[dim] for dim in order]
        return self.emit(f"graph.transpose {x.name} order {order}", [x], shape)

    def op_reshape(self, x):
        shape, left = [], math.prod(x.shape)
        for _ in range(self.random.randint(0, 3)):
            shape.append(self.random.choice([n for n in range(1, left + 1) if left % n == 0]))
            left //= shape[-1]
        return self.emit(f"graph.reshape {x.name}", [x], [*shape, left])

    def op_slice(self, x):
        starts = [self.random.choice([0, self.random.randrange(size)]) for size in x.shape]
        steps = [self.random.choice([1, 1, 1, 2, 3]) for _ in x.shape]
        shape = [len(range(*bounds)) for bounds in zip(starts, x.shape, steps, strict=True)]
        return self.emit(
            f"graph.slice {x.name} from {starts} to {x.shape} step {steps}", [x], shape
        )

    def op_reverse(self, x):
        return self.emit(f"graph.reverse {x.name} dims {self.some(x.dims)}", [x], x.shape)

    def op_reduce(self, x, dims=None):
        dims = self.some(x.dims) if dims is None else dims
        kind = self.random.choice(["addf", "maximumf"])
        shape = [x.shape[dim] for dim in x.dims if dim not in dims]
        return self.emit(f"graph.reduce {kind} {x.name} dims {dims}", [x], shape)

    def op_normalize(self, x):
        dims = sorted(self.some(x.dims))
        total = self.op_reduce(x, dims)
        kept = [dim for dim in x.dims if dim not in dims]
        wide = self.emit(f"graph.broadcast {total.name} dims {kept}", [total], x.shape)
        return self.emit(f"arith.addf {x.name}, {wide.name}", [], x.shape)

    def windows(self, x):
        size = [self.random.randint(1, min(2, room)) for room in x.shape]
        stride = [self.random.randint(1, 2) for _ in x.shape]
        shape = [(n - w) // s + 1 for n, w, s in zip(x.shape, size, stride, strict=True)]
        text = f"graph.window {x.name} size {size} stride {stride} dilation {[1] * len(size)}"
        return self.emit(text, [x], shape + size)

    def op_pool(self, x):
        windows = self.windows(x)
        return self.op_reduce(windows, windows.dims[len(x.shape) :])

    def op_convolve(self, x):
        if not 0 < len(x.shape) < 5:
            return x
        windows, rank = self.windows(x), len(x.shape)
        summed, kept = windows.shape[rank - 1 :], windows.shape[: rank - 1]
        y = self.argument([*summed, self.size(max(kept, summed, key=math.prod))])
        dims = f"contract {windows.dims[rank - 1 :]} x {y.dims[:-1]}"
        text = f"graph.matmul {windows.name}, {y.name} {dims}"
        return self.emit(text, [windows, y], [*kept, y.shape[-1]])

    def op_pad(self, x):
        if not x.shape or math.prod(x.shape) > MOST_ELEMENTS:
            return x
        lows = [self.random.choice([0, 0, 1, 2]) for _ in x.shape]
        shape = [
            n + low + self.random.choice([0, low, 1]) for n, low in zip(x.shape, lows, strict=True)
        ]
        base = self.emit("arith.constant dense<0.5>", [], shape)
        starts = [self.emit(f"arith.constant dense<{low}>", [], [], "i32") for low in lows]
        names = ", ".join(start.name for start in starts)
        text = f"graph.insert {x.name} into {base.name}[{names}] step {[1] * len(starts)}"
        return self.emit(text, [x, base, *starts], shape)

    def op_matmul(self, x):
        paired = self.some(x.dims)
        cut = self.random.randint(0, max(0, len(paired) - 1))
        batch, contract = paired[:cut], paired[cut:]
        kept = [x.shape[dim] for dim in batch + [dim for dim in x.dims if dim not in paired]]
        free = self.shape(self.random.randint(0, 2), max(kept, x.shape, key=math.prod))
        sizes = [x.shape[dim] for dim in paired] + free
        order = self.random.sample(range(len(sizes)), len(sizes))
        y = self.argument([sizes[at] for at in order])
        places = [order.index(at) for at in range(len(paired))]
        batching = f"batch {batch} x {places[:cut]} " if batch else ""
        text = f"graph.matmul {x.name}, {y.name} {batching}contract {contract} x {places[cut:]}"
        return self.emit(text, [x, y], kept + [sizes[at] for at in order if at >= len(paired)])

    def op_concat(self, x):
        if not x.shape or math.prod(x.shape) > MOST_ELEMENTS:
            return x
        dim, y = self.random.choice(x.dims), self.partner(x.shape)
        shape = [size * (2 if at == dim else 1) for at, size in enumerate(x.shape)]
        return self.emit(f"graph.concat {x.name}, {y.name} dim {dim}", [x, y], shape)

    def op_gather(self, x):
        if not x.shape:
            return x
        dims = self.some(x.dims)
        window = [self.random.choice([1, size, self.random.randint(1, size)]) for size in x.shape]
        batch = self.shape(self.random.randint(0, 1), window)
        starts = [self.argument(batch, "i32") for _ in dims]
        names = ", ".join(start.name for start in starts)
        text = f"graph.gather {x.name}[{names}] dims {dims} window {window}"
        return self.emit(text, [x, *starts], batch + window)

    def op_insert(self, x):
        update = self.partner([self.random.randint(1, size) for size in x.shape])
        starts = [self.argument([], "i32") for _ in x.shape]
        names = ", ".join(start.name for start in starts)
        text = f"graph.insert {update.name} into {x.name}[{names}] step {[1] * len(starts)}"
        return self.emit(text, [update, x, *starts], x.shape)

    def text(self):
        ops = [getattr(self, name) for name in dir(self) if name.startswith("op_")]
        ops += [self.op_binary] * 3 + [self.op_reshape, self.op_transpose]
        self.values.append(self.argument(self.shape(self.random.randint(1, 4))))
        for _ in range(self.random.randint(3, 12)):
            x = self.random.choice(self.values[-2:])
            self.values.append(self.random.choice(ops if len(x.shape) < 6 else [self.op_reduce])(x))
        results = [self.values[-1], self.values[-2], self.random.choice(self.values)]
        arguments = ", ".join(f"{value.name}: {value.type}" for value in self.arguments)
        types = ", ".join(value.type for value in results)
        names = ", ".join(value.name for value in results)
        head, tail = f"func.func @main({arguments}) -> ({types}) {{", f"  return {names} : {types}"
        return "\n".join([head, *self.lines, tail, "}\n"])


if __name__ == "__main__":
    folder, first, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(first, first + count):
        (folder / f"{seed}.mlir").write_text(Graph(seed).text())
