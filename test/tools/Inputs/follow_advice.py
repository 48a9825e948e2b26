"""Follows each piece of advice on an awkward MLP as its author would, and compares the times."""

import json
import math
import random
import subprocess
import sys
from itertools import pairwise
from pathlib import Path


def write_mlp(batch, widths, narrow):
    """The last bias is a constant, which a change of width must resize too."""
    shapes = [f"{batch}x{widths[0]}", *(f"{a}x{b}" for a, b in pairwise(widths))]
    types = [
        f"tensor<{s}x{'bf16' if f'arr_{i}' in narrow else 'f32'}>" for i, s in enumerate(shapes)
    ]
    wide = [f"tensor<{shape}xf32>" for shape in shapes]
    lines = [f"%a{i} = stablehlo.convert %in{i} : ({t}) -> {wide[i]}" for i, t in enumerate(types)]
    x, x_type = "%a0", wide[0]
    for i, width in enumerate(widths[1:], 1):
        y_type = f"tensor<{batch}x{width}xf32>"
        lines.append(
            f"%y{i} = stablehlo.dot_general {x}, %a{i}, contracting_dims = [1] x [0] "
            f': ({x_type}, {wide[i]}) -> {y_type} loc("layer{i}")'
        )
        lines.append(f"%x{i} = stablehlo.abs %y{i} : {y_type}")
        x, x_type = f"%x{i}", y_type
    bias = f"tensor<{widths[-1]}xf32>"
    values = random.Random(0).choices([0.5, 1.5], k=widths[-1])
    lines.append(f"%b = stablehlo.constant dense<{values}> : {bias}")
    lines.append(f"%bs = stablehlo.broadcast_in_dim %b, dims = [1] : ({bias}) -> {x_type}")
    lines += [f"%out = stablehlo.add {x}, %bs : {x_type}", f"return %out : {x_type}", "}"]
    arguments = ", ".join(f"%in{i}: {t}" for i, t in enumerate(types))
    Path("mlp.mlir").write_text("\n".join([f"func.func @main({arguments}) -> {x_type} {{", *lines]))


def report(batch, widths, narrow=(), *flags):
    write_mlp(batch, widths, narrow)
    command = ["weft", "report", "mlp.mlir", f"--target={sys.argv[1]}", "--json", *flags]
    return json.loads(subprocess.check_output(command))


def follow_all(batch, widths, *flags):
    base = report(batch, widths, (), *flags)
    lines = Path("mlp.mlir").read_text().splitlines()
    gains = [advice["gain"] for advice in base["advice"]]
    assert gains == sorted(gains, reverse=True) and gains[0] > 1.2
    for advice in filter(None, [*base["advice"], base.get("advice_together")]):
        assert advice["source"] in lines[advice["line"] - 1]
        sizes = {change["from"]: change["to"] for change in advice.get("sizes", [])}
        new_batch, *new_widths = (sizes.get(size, size) for size in (batch, *widths))
        precision = advice.get("precision", base["precision"])
        narrow = advice.get("bf16_arguments", ())
        after = report(new_batch, new_widths, narrow, f"--precision={precision}", "--advice=0")
        gain = base["seconds"] / after["seconds"] * new_batch / batch
        assert math.isclose(gain, advice["gain"], rel_tol=0.05), (advice["text"], gain)
        print(f"{advice['kind']}: predicted {advice['gain']:.4f}, got {gain:.4f}")
    return {advice["kind"] for advice in base["advice"]}


assert follow_all(100, [1030, 2050, 129]) >= {
    "larger_batch",
    "round_up",
    "round_down",
    "bf16_arguments",
}
assert "precision" in follow_all(1024, [1024, 2048], "--precision=f32")
