"""Times small compiled kernels in one emulated v4 core's VMEM, beside the real chip's counts."""

import statistics
import tempfile
from pathlib import Path

from measurements import report, weft_and_rows

# Each measurement includes a fixed wrapper, whose cycles lie in this range.
WRAPPER = (19, 39)
# These rows measure a choice of algorithm, so being faster is no error.
ALGORITHMS = {("sin", "f32"), ("1/x", "f32"), ("x//y", "i32"), ("x*y", "i32")}
OUTLIER = 0.25

# Bodies that compute %r of type {t} from %x and %y of that type.
ELEMENTWISE = {
    "x*2": "%k = arith.constant dense<2.0> : {t}\n%r = arith.mulf %x, %k : {t}",
    "x+y": "%r = arith.addf %x, %y : {t}",
    "x*y+1": "%k = arith.constant dense<1.0> : {t}\n%p = arith.mulf %x, %y : {t}\n"
    "%r = arith.addf %p, %k : {t}",
    "exp": "%r = math.exp %x : {t}",
    "log": "%r = math.log %x : {t}",
    "tanh": "%r = math.tanh %x : {t}",
    "sin": "%r = math.sin %x : {t}",
    "1/x": "%k = arith.constant dense<1.0> : {t}\n%r = arith.divf %k, %x : {t}",
    "x*y": "%r = arith.muli %x, %y : {t}",
    # NumPy's division rounds down.
    "x//y": """%zero = arith.constant dense<0> : {t}
        %one = arith.constant dense<1> : {t}
        %q = arith.divsi %x, %y : {t}
        %left = arith.remsi %x, %y : {t}
        %inexact = arith.cmpi ne, %left, %zero : {t}
        %signs = arith.xori %x, %y : {t}
        %negative = arith.cmpi slt, %signs, %zero : {t}
        %lower = arith.subi %q, %one : {t}
        %floor = arith.select %inexact, %lower, %q : {mask}, {t}
        %r = arith.select %negative, %floor, %q : {mask}, {t}""",
}
CONVERSIONS = {
    "f32 to bf16": "truncf",
    "f32 to i32": "fptosi",
    "i32 to f32": "sitofp",
    "i32 to i8": "trunci",
}

Row = dict[str, str]


def tensor(shape: list[str], element: str) -> str:
    return f"tensor<{'x'.join([*shape, element])}>"


def model(row: Row) -> str:
    """Weft's IR for what the row says was measured."""
    shapes = [shape.split("x") for shape in row["shape"].split()]
    shape, detail = shapes[0], row["detail"]
    types = [tensor(each, row["dtype_in"]) for each in shapes]
    x, result = types[0], tensor(shape, row["dtype_out"])
    match row["op"]:
        case "matmul":
            result = tensor([row["m"], row["n"]], row["dtype_out"])
            body = f"%r = graph.matmul %x, %y contract [1] x [0] : {x}, {types[1]} -> {result}"
        case "convert":
            body = f"%r = arith.{CONVERSIONS[detail]} %x : {x} to {result}"
        case "transpose":
            # Left to choose, Weft would lay the argument out transposed, and only copy it.
            padded = f"{-(-int(shape[0]) // 8) * 8}x{-(-int(shape[1]) // 128) * 128}"
            types = [f"{x[:-1]}, #graph.layout<rows [0] cols [1] tile 8x128 padded {padded}>>"]
            result = tensor(shape[::-1], row["dtype_out"])
            body = f"%r = graph.transpose %x order [1, 0] : {types[0]} -> {result}"
        case "reduce_sum" | "reduce_max":
            dims = [0, 1] if detail == "all axes" else [int(detail.removeprefix("axis=")[0])]
            result = tensor([shape[dim] for dim in (0, 1) if dim not in dims], row["dtype_out"])
            kind = "addf" if row["op"] == "reduce_sum" else "maximumf"
            body = f"%r = graph.reduce {kind} %x dims {dims} : {x} -> {result}"
        case op if op in ELEMENTWISE:
            body = ELEMENTWISE[op].format(t=x, mask=tensor(shape, "i1"))
            types *= 2 if "y" in op else 1
        case other:
            raise SystemExit(f"error: no model is written for '{other}'; add one to {__file__}")
    arguments = ", ".join(f"%{name}: {each}" for name, each in zip("xy", types, strict=False))
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}\n"


def emulate(weft: str, path: Path, row: Row) -> int:
    path.write_text(model(row))
    precision = "f32" if row["detail"] == "precision=highest" else "bf16"
    flags = ["--operands=vmem", "--cores=1", f"--precision={precision}"]
    return int(report(weft, path, *flags)["cycles"])


def fastest(rows: list[Row]) -> dict[str, Row]:
    """For each computation, the row of the compiler that did best."""
    best: dict[str, Row] = {}
    for row in rows:
        name = f"{row['op']} {row['shape']} {row['dtype_in']} {row['detail'].split(';')[0]}"
        best[name] = min(best.get(name, row), row, key=lambda each: int(each["value"]))
    return best


def error(row: Row, emulated: int) -> float:
    """How far the count lies outside the measurement less its wrapper, over the measurement."""
    measured = int(row["value"])
    slower = max(emulated + WRAPPER[0] - measured, 0)
    faster = max(measured - emulated - WRAPPER[1], 0)
    return (slower if (row["op"], row["dtype_in"]) in ALGORITHMS else slower - faster) / measured


def main() -> None:
    weft, measurements = weft_and_rows(__doc__, "v4_core")
    rows = fastest(measurements)

    print(f"{'Kernels in one v4 core, in cycles':<48}{'measured':>9}{'emulated':>9}{'error':>9}")
    errors = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, row in rows.items():
            emulated = emulate(weft, Path(folder) / "model.mlir", row)
            errors[name] = error(row, emulated)
            print(f"{name:<48}{row['value']:>9}{emulated:>9}{errors[name]:>+9.1%}")
    sizes = [abs(each) for each in errors.values()]
    print(f"Measurements include {WRAPPER[0]} to {WRAPPER[1]} cycles, which the errors allow for.")
    print(f"Mean absolute error over {len(sizes)} rows: {statistics.fmean(sizes):.1%}")
    for name, each in errors.items():
        if abs(each) > OUTLIER:
            print(f"Off by more than {OUTLIER:.0%}: {name.strip()} ({each:+.0%})")


if __name__ == "__main__":
    main()
