"""Views of views of a long tensor, whose positions strain the kernels' 32-bit arithmetic."""

import contextlib

from . import movement
from .ranges import Unfit

SHORT_SIZES = [2, 3, 5, 7, 8]
LONG_SIZES = [257, 4099, 10_007, 40_001, 65_536, 70_001]


def regroup(b, x):
    """The same sizes in another order, so that no dimension lines up with an earlier one."""
    return b.reshape(x, b.random.sample(x.shape, len(x.shape)))


def shift(b, x):
    flat = b.reshape(x, [x.size])
    fill = b.constant(1, x.type)
    by = b.choose(1, 3, x.size // 3)
    padding = {"edge_padding_low": -by, "edge_padding_high": by, "interior_padding": 0}
    arrays = {name: movement.array([amount]) for name, amount in padding.items()}
    return b.reshape(b.emit("pad", [flat, fill], **arrays), x.shape)


def chain(b):
    """A sample of the last view is the result, which keeps the run short."""
    long = b.choose(*LONG_SIZES)
    shape = [long, *b.random.choices(SHORT_SIZES, k=1 if long > 20_000 else 2)]
    b.room = long * 64
    x = b.argument(b.random.sample(shape, len(shape)), b.choose("i8", "i16", "i32"))
    for _ in range(b.random.randint(1, 8)):
        x = regroup(b, movement.transpose(b, x))
        with contextlib.suppress(Unfit):
            step = b.choose(*[None] * 6, shift, movement.reverse, movement.slice, movement.reshape)
            x = step(b, x) if step else x
    step = max(1, x.size // b.choose(9, 300, 5000))
    return b.slice(b.reshape(x, [x.size]), [b.choose(0, min(1, x.size))], [x.size], [step])
