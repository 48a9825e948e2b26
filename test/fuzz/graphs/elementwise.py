"""Steps that compute each element by itself. A step takes the builder and a value."""

import itertools
import math

from .builder import INTEGERS, array, bits_of
from .ranges import ULP, Range, require

# Each function is tried between these ends.
WIDE, NARROW, POSITIVE = (-2, 2), (-0.5, 0.5), (1.25, 3.25)
FUNCTIONS = {
    "exponential": (math.exp, WIDE),
    "exponential_minus_one": (math.expm1, WIDE),
    "tanh": (math.tanh, WIDE),
    "logistic": (lambda x: 1 / (1 + math.exp(-x)), WIDE),
    "sine": (math.sin, WIDE),
    "cosine": (math.cos, WIDE),
    "tan": (math.tan, NARROW),
    "log": (math.log, POSITIVE),
    "log_plus_one": (math.log1p, POSITIVE),
    "sqrt": (math.sqrt, POSITIVE),
    "rsqrt": (lambda x: x**-0.5, POSITIVE),
    "cbrt": (math.cbrt, POSITIVE),
    "chlo.erf": (math.erf, WIDE),
    "chlo.erfc": (math.erfc, WIDE),
    "chlo.sinh": (math.sinh, WIDE),
    "chlo.cosh": (math.cosh, WIDE),
    "chlo.asinh": (math.asinh, WIDE),
    "chlo.acosh": (math.acosh, POSITIVE),
    "chlo.atanh": (math.atanh, NARROW),
    "chlo.asin": (math.asin, NARROW),
    "chlo.acos": (math.acos, NARROW),
    "chlo.atan": (math.atan, WIDE),
}


def function_error(b, type):
    """Relative to the result's bound. At bf16 some functions take shorter forms."""
    return (1e-3 if b.precision == "bf16" else 1e-5) + 4 * ULP[type]


def scale_into(b, x, bound):
    if x.range.bound <= bound:
        return x
    factor = 2.0 ** -math.ceil(math.log2(x.range.bound / bound))
    require(factor > 2**-14 or x.type != "f16")
    return b.multiply(x, b.like(x, factor))


def move_into(b, x, ends):
    if ends[0] < 0:
        return scale_into(b, x, ends[1])
    return b.add(b.emit("abs", [scale_into(b, x, ends[1] - ends[0])]), b.like(x, ends[0]))


def function(b, x):
    require(x.is_float)
    op = b.choose("exponential", "tanh", "chlo.erf", *FUNCTIONS)
    rule, (low, high) = FUNCTIONS[op]
    x = move_into(b, x, (low, high))
    samples = [rule(low + (high - low) * step / 32) for step in range(33)]
    slope = 1.5 * max(abs(q - p) for p, q in itertools.pairwise(samples)) * 32 / (high - low)
    bound = 2 * max(map(abs, samples)) + x.range.special
    error = slope * x.range.error + bound * function_error(b, x.type)
    return b.emit(op, [x], range=Range(bound, 1, error, x.range.special))


def quotient(b, x):
    """A division, power or angle, of operands that keep its slopes below 16."""
    require(x.is_float)
    op = b.choose("divide", "divide", "power", "atan2")
    x, y = move_into(b, x, WIDE), move_into(b, b.partner(x.shape, x.type), POSITIVE)
    require(not x.range.special and not y.range.special)
    bound, slope = (11, 16) if op == "power" else (2, 2)
    error = slope * (x.range.error + y.range.error) + bound * function_error(b, x.type)
    return b.emit(op, [y, x] if op == "power" else [x, y], range=Range(bound, 1, error))


def arithmetic(b, x):
    y = b.partner(x.shape, x.type) if b.chance(0.8) else b.like(x, b.choose(0, 1, 2, 3))
    x, y = b.choose((x, y), (y, x))
    op = b.choose("add", "add", "subtract", "multiply", "maximum", "minimum")
    if op == "multiply":
        return b.multiply(x, y)
    if op in ("add", "subtract"):
        require(x.type != "i1")
        return b.add(x, y, op)
    return b.emit(op, [x, y], range=x.range.union(y.range))


def unary(b, x):
    if not x.is_float:
        signed = ["abs", "sign", "negate"] * (x.type[0] == "i")
        ops = [] if x.type == "i1" else ["popcnt", "count_leading_zeros", *signed]
        return b.emit(b.choose("not", *ops), [x])
    if b.chance(0.4):
        return b.emit(b.choose("negate", "abs"), [x])
    require(not x.range.error)
    if b.chance(0.1):
        return b.emit("is_finite", [x], type="i1", range=Range())
    if b.chance(0.1):
        known = x.range._replace(bound=x.range.bound * 2)
        return b.emit("reduce_precision", [x], range=known, **precision_bits(b, x))
    op = b.choose("floor", "ceil", "sign", "round_nearest_afz", "round_nearest_even")
    return b.emit(op, [x], range=x.range._replace(bound=x.range.bound + 1, grain=1))


def precision_bits(b, x):
    require(x.type == "f32")
    return {"exponent_bits": "8 : i32", "mantissa_bits": f"{b.choose(1, 2, 7, 10)} : i32"}


def integer_op(b, x):
    x = b.convert(x, b.choose(*INTEGERS)) if x.is_float else x
    ops = ["and", "or", "xor"]
    if x.type != "i1":
        ops += ["divide", "remainder", "shift_left"]
        ops += ["shift_right_logical", "shift_right_arithmetic"]
    number = b.choose(0, 1, 2, 3, 8, 31, 32, 33, 100, -1 if x.type[0] == "i" else 64)
    y = b.partner(x.shape, x.type) if b.chance(0.6) else b.like(x, number)
    return b.emit(b.choose(*ops), [x, y])


def choice(b, x):
    direction = b.choose("EQ", "NE", "LT", "LE", "GT", "GE")
    if x.shape and b.chance(0.4):
        positions = [b.iota(x.shape, b.choose(*x.dims)) for _ in range(2)]
        shifted = b.add(positions[1], b.like(positions[1], b.choose(0, 0, 1, -3, 100)))
        condition = b.compare(direction, positions[0], shifted)
    else:
        condition = b.compare(direction, x, b.partner(x.shape, x.type))
    if b.chance(0.2):
        return condition
    return b.select(condition, x, b.partner(x.shape, x.type))


def cast(b, x):
    return b.convert(x, b.any_type())


def bitcast(b, x):
    """Of integers, and of floats whose bits are defined: no NaN, and no sign on a zero."""
    require(x.type != "i1" and not x.range.error and not x.range.special)
    x = b.emit("abs", [x]) if x.is_float else x
    type = b.choose(*INTEGERS)
    ratio = bits_of(x.type) / bits_of(type)
    require(ratio >= 1 or x.shape[-1:] == [1 / ratio])
    shape = x.shape if ratio == 1 else [*x.shape, int(ratio)] if ratio > 1 else x.shape[:-1]
    return b.emit("bitcast_convert", [x], shape, type, Range())


def position(b, x):
    require(x.shape and x.type != "i1")
    return b.add(x, b.iota(x.shape, b.choose(*x.dims), x.type))


def mapped(b, x):
    y = b.partner(x.shape, x.type)
    return b.emit(
        "map",
        [x, y],
        range=x.range.union(y.range),
        regions=[b.combiner("maximum", x.type)],
        dimensions=array(x.dims),
    )


STEPS = {
    arithmetic: 14,
    unary: 4,
    function: 3,
    quotient: 1,
    integer_op: 3,
    choice: 4,
    cast: 5,
    bitcast: 1,
    position: 1,
    mapped: 0.3,
}
