"""Runs libFuzzer on each parser, starting from small valid files. `weft` must be on the path."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from graphs import chips, onnx_graphs, stablehlo

ROOT = Path(__file__).resolve().parents[2]
LARGEST_INPUT = 40_000


def copies(*patterns):
    return (path.read_bytes() for pattern in patterns for path in ROOT.glob(pattern))


def generated(generate, count, scratch):
    for seed in range(count):
        yield (scratch / generate(seed, scratch, False, False)["model"]).read_bytes()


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
    """The corpus stays for the next run, and the log and any input that fails lie beside it."""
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
    command = [build / "bin" / f"fuzz-{parser}", corpus, *flags]
    log = folder / "log"
    with log.open("w") as file:
        status = subprocess.call(command, env=environment, stdout=file, stderr=file)
    text = log.read_text(errors="replace")
    if status:
        print(f"{parser}: see {log}", *re.findall("^SUMMARY.*", text, re.M), sep="\n  ", flush=True)
    else:
        runs = re.findall(r"number_of_executed_units: (\d+)", text)[-1]
        print(f"{parser}: no fault in {runs} inputs", flush=True)
    return status == 0


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("build", type=Path, help="a build of the preset asan")
    arguments.add_argument("--only", nargs="+", choices=SEEDS, default=list(SEEDS))
    arguments.add_argument("--seconds", type=int, default=600, help="for each parser")
    arguments.add_argument("--jobs", type=int, default=os.cpu_count(), help="parsers at a time")
    options = arguments.parse_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        clean = pool.map(lambda name: fuzz(options.build, name, options.seconds), options.only)
    failed = [name for name, is_clean in zip(options.only, clean, strict=True) if not is_clean]
    sys.exit(f"error: faults were found in: {', '.join(failed)}" if failed else 0)
