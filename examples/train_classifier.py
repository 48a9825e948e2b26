#!/usr/bin/env python3
"""Trains a small network with Optax, on Weft and on JAX's own compiler, and compares the losses.

pip install '.[jax]' optax
python3 examples/train_classifier.py
"""

import argparse
import sys
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

import weft

Layers = list[dict[str, Array]]

ARMS, WIDTHS, BATCH = 5, [2, 128, 128, 5], 256
LARGEST_DIFFERENCE = 0.05


def spirals(seed: int, count: int) -> tuple[Any, Any]:
    """Noisy points on the arms of a spiral, each labelled with its arm."""
    random = np.random.default_rng(seed)
    arm, radius = random.integers(ARMS, size=count), random.uniform(0.1, 2, count)
    angle = 2 * np.pi * arm / ARMS + 2.5 * radius + random.normal(0, 0.3, count)
    points = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], -1)
    return points.astype(np.float32), arm.astype(np.int32)


def initial_layers() -> Layers:
    keys = jax.random.split(jax.random.key(0), len(WIDTHS) - 1)
    return [
        {"kernel": jax.random.normal(key, (a, b)) * a**-0.5, "bias": jnp.zeros(b)}
        for key, (a, b) in zip(keys, pairwise(WIDTHS), strict=True)
    ]


def loss_of(layers: Layers, points: Array, arms: Array) -> Array:
    x = points
    for layer in layers[:-1]:
        x = jax.nn.gelu(x @ layer["kernel"] + layer["bias"])
    logits = x @ layers[-1]["kernel"] + layers[-1]["bias"]
    return optax.softmax_cross_entropy_with_integer_labels(logits, arms).mean()


def train(jit: Callable[..., Any], steps: int) -> tuple[list[float], Any]:
    """Returns the loss on held-out points, ten times along the way, and the jitted step."""
    optimiser = optax.adam(optax.cosine_decay_schedule(1e-2, steps))

    def train_step(layers: Layers, state: Any, points: Array, arms: Array) -> tuple[Layers, Any]:
        updates, state = optimiser.update(jax.grad(loss_of)(layers, points, arms), state)
        return optax.apply_updates(layers, updates), state

    step, evaluate = jit(train_step), jit(loss_of)
    layers = initial_layers()
    state, held_out, losses = optimiser.init(layers), spirals(0, 4096), []
    for number in range(1, steps + 1):
        layers, state = step(layers, state, *spirals(number, BATCH))
        if number * 10 // steps > (number - 1) * 10 // steps:
            losses.append(float(evaluate(layers, *held_out)))
    return losses, step


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--target", default="systolic")
    parser.add_argument("--precision", choices=["bf16", "f32"], default="bf16")
    options = parser.parse_args()
    if options.steps < 1:
        parser.error("--steps must be at least 1")

    ours, step = train(weft.jit(target=options.target, precision=options.precision), options.steps)
    theirs, _ = train(jax.jit, options.steps)
    print(f"held-out loss\n{'Weft':>8}{'JAX':>8}")
    for own, other in zip(ours, theirs, strict=True):
        print(f"{own:8.4f}{other:8.4f}")
    if (run := step.last_run).seconds:
        print(f"A step takes {run.seconds * 1e6:.1f} us on {run.machine}.")
    difference = abs(ours[-1] / theirs[-1] - 1)
    print(f"The final losses differ by {difference:.2%}.")
    if not difference <= LARGEST_DIFFERENCE:
        print(f"error: that is more than {LARGEST_DIFFERENCE:.0%}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
