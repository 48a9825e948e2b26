"""Times XLA on the same StableHLO that Weft compiled."""

import re
import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import backend

from .manifest import Workload, argument_types
from .peer import REPEATS, report, request

TYPES = {"f32": jnp.float32, "bf16": jnp.bfloat16, "i32": jnp.int32}
BF16_ALGORITHM = (
    "algorithm = <lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32, "
    "lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, "
    "allow_imprecise_accumulation = false>"
)


def with_bf16_products(model: str) -> str:
    """Rounds the operands of f32 matmuls as Weft does. XLA would otherwise use the slower TF32."""
    return re.sub(r"(dot_general .*?) : (\(tensor<\w+xf32>)", rf"\1, {BF16_ALGORITHM} : \2", model)


def random_argument(random: np.random.Generator, shape: tuple[int, ...], element: str) -> jax.Array:
    if element == "i32":
        return jnp.asarray(random.integers(0, 8, shape), TYPES[element])
    values = random.standard_normal(shape, np.float32) / max(shape, default=1) ** 0.5
    return jnp.asarray(values.astype(np.float32)).astype(TYPES[element])


def measure(workload: Workload, dry: bool) -> float:
    client = backend.get_backend()
    if client.platform == "cpu" and not dry:
        raise RuntimeError("JAX sees no GPU")
    model = with_bf16_products(Path(workload.model).read_text())
    options = backend.get_compile_options(num_replicas=1, num_partitions=1)
    executable = client.compile_and_load(model, client.devices()[:1], options)
    random = np.random.default_rng(0)
    arguments = [random_argument(random, *each) for each in argument_types(model)]

    def mean_seconds() -> float:
        start = time.perf_counter()
        for _ in range(REPEATS):
            results = executable.execute_sharded(arguments)
        for (result,) in results.disassemble_into_single_device_arrays():
            result.block_until_ready()
        return (time.perf_counter() - start) / REPEATS

    mean_seconds()
    return mean_seconds()


def main() -> None:
    dry, _, workloads = request()
    for workload in workloads:
        report(workload, "XLA", partial(measure, workload, dry))


if __name__ == "__main__":
    main()
