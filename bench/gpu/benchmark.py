"""Builds Weft's runtime, checks its answers on the GPU, and times it beside its peers.

Every part is a process with a time limit, and each result is saved as it arrives, so a part that
fails or hangs costs only itself.
"""

import argparse
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .manifest import Check, Manifest, Workload
from .peer import REPEATS
from .results import WEFT, Results

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


@dataclass
class Finished:
    output: str
    # Empty if it succeeded.
    error: str


@dataclass
class Benchmark:
    bundle: Path
    manifest: Manifest
    scratch: Path
    results: Results
    deadline: float

    def __post_init__(self) -> None:
        self.runner = self.bundle / "prebuilt" / "weft-run"

    def execute(self, limit: float, *command: str | Path, **variables: str) -> Finished:
        limit = min(limit, self.deadline - time.monotonic())
        if limit < 1:
            return Finished("", "no time was left")
        # A file keeps what was printed before a kill.
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                process = subprocess.Popen(
                    command,
                    cwd=self.bundle,
                    env=os.environ | variables,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                return Finished("", str(error))
            try:
                status = process.wait(limit)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            log.seek(0)
            output = log.read()
        if status is None:
            return Finished(output, f"stopped after {limit:.0f} s")
        lines = output.splitlines()
        causes = (
            [line for line in lines if re.search(r"(?i)error( at|:)", line)] or lines[-1:] or [""]
        )
        return Finished(output, f"status {status}: {causes[0][:400]}" if status else "")

    def library_path(self, *folders: Path) -> str:
        inherited = os.environ.get("LD_LIBRARY_PATH", "")
        return ":".join(filter(None, [*map(str, folders), inherited]))

    def build(self) -> None:
        """Leaves the prebuilt runner in use if this fails."""
        deps, build = self.bundle / "deps", self.bundle / "build"
        architecture = next((deps / "usr" / "lib").glob("*-linux-*")).name
        configure = [
            *("-DWEFT_RUNTIME_ONLY=ON", "-DWEFT_TESTS=OFF", f"-DCMAKE_PREFIX_PATH={deps}/usr"),
            f"-DCMAKE_LIBRARY_ARCHITECTURE={architecture}",
            f"-DCMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES={deps}/usr/include",
            f"-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,'{deps}/lib'",
        ]
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
        limit = 900 if self.manifest.dry else 100
        done = self.execute(30, "cmake", "--fresh", "-S", "source", "-B", build, *configure)
        if not done.error:
            command = ["cmake", "--build", str(build), "--target", "weft-run", "--parallel", jobs]
            done = self.execute(limit, *command, LD_LIBRARY_PATH=self.library_path(deps / "lib"))
        if not done.error:
            self.runner = build / "bin" / "weft-run"
        self.results.add_check("the runtime builds", done.error)

    def run_weft(self, limit: float, program: str, *flags: str) -> Finished:
        return self.execute(
            limit,
            self.runner,
            program,
            *flags,
            LD_LIBRARY_PATH=self.library_path(self.runner.parent, self.bundle / "deps" / "lib"),
            **({"WEFT_CUDA_DRIVER": "none"} if self.manifest.dry else {}),
        )

    def find_machine(self) -> bool:
        """Whether there is a GPU, or need not be. Otherwise weft-run would interpret, for hours."""
        check = min(
            self.manifest.checks, key=lambda each: (self.bundle / each.program).stat().st_size
        )
        done = self.run_weft(30, check.program, f"--inputs={check.inputs}")
        machine = re.search(r"ran on (the GPU [^:]*|.*)", done.output)
        self.results.machine = machine[1] if machine else "an unknown machine"
        interprets = "interpreter" in self.results.machine and not self.manifest.dry
        error = f"it ran on {self.results.machine}" if interprets else done.error
        self.results.add_check("a first program runs", error)
        return not interprets

    def check_answers(self) -> None:
        def error_of(check: Check) -> str:
            flags = (f"--inputs={check.inputs}", f"--expect={check.expected}")
            return self.run_weft(min(20, stop - time.monotonic()), check.program, *flags).error

        stop = time.monotonic() + 90
        with ThreadPoolExecutor(min(4, len(os.sched_getaffinity(0)))) as pool:
            checks = self.manifest.checks
            for check, error in zip(checks, pool.map(error_of, checks), strict=True):
                self.results.add_check(check.name, error)

    def time_weft(self, workload: Workload, label: str, program: str) -> None:
        """On PyTorch's inputs and against its answer, if that part has left them."""
        expected = self.scratch / f"{workload.name}-expected.npz"
        flags = [f"--inputs={self.scratch}/{workload.name}-inputs.npz", f"--expect={expected}"]
        flags = flags if expected.exists() else ["--inputs=random"]
        done = self.run_weft(
            40 if workload.is_model else 20, program, *flags, f"--repeat={REPEATS}"
        )
        measured = re.search(r"([\d.]+) (\w+) measured", done.output)
        seconds = float(measured[1]) * SECONDS[measured[2]] if measured and not done.error else None
        self.results.add_time(workload.name, label, seconds, done.error)
        if expected.exists() and not done.error:
            self.results.add_check(f"{workload.name}, {label}, against PyTorch", "")

    def time_peer(self, library: str, workloads: list[Workload], limit: float) -> None:
        names = [workload.name for workload in workloads]
        if self.manifest.dry and not importlib.util.find_spec(library):
            print(f"{library} is not installed, so it does not run {', '.join(names)}")
            return
        command = (sys.executable, "-m", f"gpu.{library}_peer", str(self.scratch), *names)
        done = self.execute(limit, *command)
        for line in re.findall(r"^result (\{.*\})$", done.output, re.MULTILINE):
            self.results.add_time(**json.loads(line))
        if done.error:
            self.results.add_time(", ".join(names), library, None, done.error)

    def run(self, builds: bool) -> None:
        """The parts that matter most come first."""
        if builds:
            self.build()
        if not self.find_machine():
            return
        self.check_answers()
        workloads = self.manifest.workloads
        kernels = [workload for workload in workloads if not workload.is_model]
        models = [workload for workload in workloads if workload.is_model]
        self.time_peer("torch", kernels, 70)
        for workload in workloads:
            self.time_weft(workload, WEFT, workload.program)
        for library in ("torch", "jax"):
            for model in models:
                self.time_peer(library, [model], 900 if self.manifest.dry else 80)
        for workload in workloads:
            for blocks, program in workload.candidates.items():
                self.time_weft(workload, f"{WEFT} --blocks={blocks}", program)
        self.time_peer("jax", kernels, 60)


def main() -> None:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("--bundle", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--results", type=Path, default="results.json")
    parser.add_argument("--seconds", type=float, default=465, help="for all parts together")
    parser.add_argument("--prebuilt", action="store_true", help="skips the build of the runtime")
    options = parser.parse_args()
    bundle = options.bundle.resolve()
    if not (bundle / "manifest.json").exists():
        raise SystemExit(f"error: {bundle}: it is not a bundle; make one with ./dev gpu-bundle")
    manifest = Manifest.load(bundle)
    results = Results(options.results.resolve(), manifest.dry)
    try:
        results.save()
    except OSError as error:
        raise SystemExit(f"error: {options.results}: {error.strerror}; change --results") from None
    try:
        with tempfile.TemporaryDirectory() as scratch:
            deadline = time.monotonic() + options.seconds
            Benchmark(bundle, manifest, Path(scratch), results, deadline).run(not options.prebuilt)
    finally:
        print(results.summary())
    raise SystemExit(results.has_failed())


if __name__ == "__main__":
    main()
