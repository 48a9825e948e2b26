"""Measures how compile time and memory grow with a model's ops and with its weights."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

TYPE = "tensor<8x128xf32>"
UNARY = ["tanh", "negate", "abs"]


def chain(ops: int) -> Iterator[str]:
    """Each op reads the one before. The constants differ, so no two kernels are alike."""
    yield f"func.func @main(%v0: {TYPE}) -> {TYPE} {{"
    for n in range(0, ops, 4):
        yield f"%c{n} = stablehlo.constant dense<{n}.5> : {TYPE}"
        yield f"%a{n} = stablehlo.add %v{n}, %c{n} : {TYPE}"
        yield f"%m{n} = stablehlo.minimum %a{n}, %v0 : {TYPE}"
        yield f"%v{n + 4} = stablehlo.negate %m{n} : {TYPE}"
    yield f"return %v{n + 4} : {TYPE} }}"


def wide(ops: int) -> Iterator[str]:
    """Branches of four ops, each with an argument and a result. All read one more argument."""
    branches = range(ops // 4)
    types = ", ".join(TYPE for _ in branches)
    arguments = ", ".join(f"%x{n}: {TYPE}" for n in branches)
    yield f"func.func @main(%shared: {TYPE}, {arguments}) -> ({types}) {{"
    for n in branches:
        yield f"%a{n} = stablehlo.add %x{n}, %shared : {TYPE}"
        yield f"%b{n} = stablehlo.{UNARY[n % 3]} %a{n} : {TYPE}"
        yield f"%c{n} = stablehlo.multiply %b{n}, %x{n} : {TYPE}"
        yield f"%y{n} = stablehlo.{UNARY[n // 3 % 3]} %c{n} : {TYPE}"
    yield f"return {', '.join(f'%y{n}' for n in branches)} : {types} }}"


def field(number: int, value: int | bytes) -> bytes:
    """One field in protobuf's encoding."""
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    return varint(number << 3) + varint(value)


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def write_heavy(path: Path, megabytes: int) -> None:
    """An ONNX chain of matmuls, whose f32 weights are in the file."""
    side = 2048
    layers = megabytes * 10**6 // (4 * side * side)

    def declared(name: str) -> bytes:
        shape = field(1, field(1, 8)) + field(1, field(1, side))
        return field(1, name.encode()) + field(2, field(1, field(1, 1) + field(2, shape)))

    def layer(n: int) -> bytes:
        names = [b"v%03d" % n, b"w%03d" % n, b"v%03d" % (n + 1), b"MatMul"]
        node = b"".join(field(key, name) for key, name in zip([1, 1, 2, 4], names, strict=True))
        data = bytes([1, 1, n, 60]) * side**2
        weights = field(1, side) * 2 + field(2, 1) + field(8, names[1]) + field(9, data)
        return field(1, node) + field(5, weights)

    signature = field(11, declared("v000")) + field(12, declared(f"v{layers:03}"))
    with path.open("wb") as file:
        file.write(field(1, 8) + field(8, field(2, 17)) + varint(7 << 3 | 2))
        file.write(varint(len(signature) + layers * len(layer(0))) + signature)
        for n in range(layers):
            file.write(layer(n))


def compile_cost(weft: str, model: Path, *flags: str) -> tuple[float, int]:
    """Processor seconds, and the most bytes that were resident."""
    process = subprocess.Popen([weft, "compile", str(model), "-o", os.devnull, *flags])
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"error: {model.name} did not compile")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", default="weft")
    parser.add_argument("--ops", type=int, default=100_000, help="compared with a tenth as many")
    parser.add_argument("--megabytes", type=int, default=2000, help="of weights")
    parser.add_argument("--targets", nargs="+", default=["systolic", "cuda"])
    options = parser.parse_args()
    shapes: list[Callable[[int], Iterator[str]]] = [chain, wide] if options.ops else []
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model"
        for shape in shapes:
            for target in options.targets:
                costs = []
                for ops in options.ops // 10, options.ops:
                    model.write_text("\n".join(shape(ops)))
                    costs.append(compile_cost(options.weft, model, f"--target={target}"))
                (time, memory), (more_time, more_memory) = costs
                print(
                    f"{shape.__name__} on {target}: {time:.1f} s to {more_time:.1f} s measured "
                    f"({more_time / time:.1f}x), {memory / 1e6:.0f} MB to "
                    f"{more_memory / 1e6:.0f} MB ({more_memory / memory:.1f}x)",
                    flush=True,
                )
        if options.megabytes:
            write_heavy(model, options.megabytes)
            size = model.stat().st_size
            for precision in "bf16", "f32":
                flags = f"--target={options.targets[0]}", f"--precision={precision}"
                time, memory = compile_cost(options.weft, model, *flags)
                print(
                    f"{size / 1e6:.0f} MB of weights at {precision}: {time:.1f} s measured, "
                    f"{memory / 1e6:.0f} MB ({memory / size:.2f}x)",
                    flush=True,
                )


if __name__ == "__main__":
    main()
