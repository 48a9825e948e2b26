"""Runs libFuzzer on each parser, starting from small valid files. `weft` must be on the path."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from graphs import chips, onnx_graphs, stablehlo

ROOT = Path(__file__).resolve().parents[2]
LARGEST_INPUT = 40_000


def copies(*patterns):
    return (path.read_bytes() for pattern in patterns for path in ROOT.glob(pattern))


def generated(generate, count, scratch):
    for seed in range(count):
        yield (scratch / generate(seed, scratch, None, False)["model"]).read_bytes()


def compiled(scratch, targets, *flags):
    """Small programs that between them use most instructions."""
    chip = chips.edited("v4", scratch / "small.toml", {"core.vmem_kib": 1024, "cmem.kib": 256})
    for seed, _ in enumerate(generated(stablehlo.generate, 24, scratch)):
        target = targets[seed % len(targets)].replace("systolic", chip)
        yield compile_model(scratch / "model.mlir", f"--target={target}", *flags)
    if "cuda" in targets:
        matmul = ROOT / "test/codegen/systolic/Inputs/matmul.mlir"
        shapes = "--shape=arr_0=128x128", "--shape=arr_1=128x64", "--blocks=128x64x64"
        yield compile_model(matmul, "--target=cuda", *shapes, *flags)


def compile_model(model, *flags):
    command = ["weft", "compile", model, "-o", "-", *flags]
    return subprocess.run(command, capture_output=True, check=True).stdout


SEEDS = {
    "chip": lambda scratch: copies("target/chips/*.toml"),
    "tensors": lambda scratch: copies("test/tools/Inputs/tensors/**/*.*"),
    "assembly": lambda scratch: [
        *copies("examples/*.s"),
        *compiled(scratch, ["systolic"], "--emit=asm"),
    ],
    "ptx": lambda scratch: compiled(scratch, ["cuda"], "--emit=ptx"),
    "executable": lambda scratch: compiled(scratch, ["systolic", "cuda"]),
    "stablehlo": lambda scratch: [
        *copies("test/frontend/stablehlo/*.mlir"),
        *generated(stablehlo.generate, 300, scratch),
    ],
    "onnx": lambda scratch: generated(onnx_graphs.generate, 300, scratch),
}


def fuzz(build, parser, seconds):
    """The corpus stays for the next run, and an input that fails is saved beside it."""
    folder = build / "fuzz" / parser
    corpus, scratch = folder / "corpus", folder / "scratch"
    if not corpus.exists():
        scratch.mkdir(parents=True, exist_ok=True)
        seeds = [seed for seed in SEEDS[parser](scratch) if len(seed) <= LARGEST_INPUT]
        shutil.rmtree(scratch)
        corpus.mkdir()
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)
    flags = [f"-max_total_time={seconds}", f"-max_len={LARGEST_INPUT}", "-timeout=60"]
    flags += [f"-artifact_prefix={folder}/", "-print_final_stats=1", "-print_funcs=0"]
    environment = os.environ | {"ASAN_OPTIONS": "allow_user_poisoning=0"}
    print(f"== {parser}", flush=True)
    command = [build / "bin" / f"fuzz-{parser}", corpus, *flags]
    return subprocess.run(command, env=environment, check=False).returncode == 0


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("build", type=Path, help="a build of the preset asan")
    arguments.add_argument("--only", nargs="+", choices=SEEDS, default=list(SEEDS))
    arguments.add_argument("--seconds", type=int, default=600, help="for each parser")
    options = arguments.parse_args()
    failed = [name for name in options.only if not fuzz(options.build, name, options.seconds)]
    sys.exit(f"error: faults were found in: {', '.join(failed)}" if failed else 0)
