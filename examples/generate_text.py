#!/usr/bin/env python3
"""Generates text with pretrained GPT-2 and a KV cache, and gives emulated tokens a second.

Downloads the weights (550 MB) from Hugging Face on the first run.

    pip install '.[jax]' huggingface_hub safetensors tokenizers
    python3 examples/generate_text.py
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from huggingface_hub import hf_hub_download
from jax import Array, lax
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import weft

Weights = dict[str, Array]
Cache = list[tuple[Any, Any]]


def dense(w: Weights, name: str, x: Array) -> Array:
    with jax.named_scope(name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]


def layer_norm(w: Weights, name: str, x: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    return centred * lax.rsqrt(variance + 1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]


def attend(q: Array, keys: Array, values: Array, positions: Array) -> Array:
    with jax.named_scope("attention"):
        scores = jnp.einsum("bhqd,bhkd->bhqk", q, keys) * q.shape[-1] ** -0.5
        visible = jnp.arange(keys.shape[2]) <= positions[:, None]
        shares = jax.nn.softmax(jnp.where(visible, scores, jnp.finfo(jnp.float32).min))
        mixed = jnp.einsum("bhqk,bhkd->bqhd", shares, values)
        return mixed.reshape(*mixed.shape[:2], -1)


def next_token(w: Weights, cache: Cache, tokens: Array, start: Array) -> Any:
    """Reads `tokens`, which follow the `start` that are cached. Returns the likeliest next."""
    positions = start + jnp.arange(tokens.shape[1])
    x = w["wte.weight"][tokens].astype(jnp.float32) + w["wpe.weight"][positions]
    updated = []
    for index, (keys, values) in enumerate(cache):
        h = f"h.{index}"
        qkv = dense(w, f"{h}.attn.c_attn", layer_norm(w, f"{h}.ln_1", x))
        q, k, v = qkv.reshape(*tokens.shape, 3, keys.shape[1], -1).transpose(2, 0, 3, 1, 4)
        keys = lax.dynamic_update_slice_in_dim(keys, k.astype(keys.dtype), start, 2)
        values = lax.dynamic_update_slice_in_dim(values, v.astype(values.dtype), start, 2)
        updated.append((keys, values))
        x += dense(w, f"{h}.attn.c_proj", attend(q, keys, values, positions))
        hidden = jax.nn.gelu(dense(w, f"{h}.mlp.c_fc", layer_norm(w, f"{h}.ln_2", x)))
        x += dense(w, f"{h}.mlp.c_proj", hidden)
    logits = layer_norm(w, "ln_f", x[:, -1:]) @ w["wte.weight"].T
    return logits.argmax(-1), updated


class Model:
    def __init__(self, name: str, target: str, precision: Any, context: int) -> None:
        """`name` is a model on Hugging Face, or a folder with its files."""

        def fetch(file: str) -> str:
            return str(Path(name, file)) if Path(name).is_dir() else hf_hub_download(name, file)

        self.config = json.loads(Path(fetch("config.json")).read_text())
        self.tokenizer = Tokenizer.from_file(fetch("tokenizer.json"))
        self.context = context
        # Decoding waits for memory, so at bf16 the matrices are stored as they are used.
        self.dtype = jnp.bfloat16 if precision == "bf16" else jnp.float32
        self.weights = {
            key.removeprefix("transformer."): jnp.asarray(x, self.dtype if x.ndim == 2 else None)
            for key, x in load_file(fetch("model.safetensors")).items()
            if x.ndim <= 2 and not key.endswith("masked_bias")
        }
        self.step = weft.jit(
            next_token, target=target, precision=precision, donate_argnames="cache"
        )

    def cache(self, make: Any, batch: int | str) -> Cache:
        heads = self.config["n_head"]
        shape = (batch, heads, self.context, self.config["n_embd"] // heads)
        return [(make(shape, self.dtype), make(shape, self.dtype))] * int(self.config["n_layer"])

    def generate(self, prompt: list[int], count: int) -> Iterator[int]:
        """Greedily. One compilation reads the prompt, and another makes each later token."""
        tokens, cache, start = jnp.array([prompt]), self.cache(jnp.zeros, 1), 0
        for _ in range(count):
            position, start = jnp.int32(start), start + tokens.shape[1]
            tokens, cache = self.step(self.weights, cache, tokens, position)
            yield int(tokens[0, 0])

    def sweep(self, batches: list[int]) -> weft.Sweep:
        """Times one step of decoding at each batch size, which needs no values."""
        cache, tokens = self.cache(weft.Spec, "batch"), weft.Spec(("batch", 1), "int32")
        arguments = self.weights, cache, tokens, jnp.int32(0)
        return weft.sweep(self.step, *arguments, dims={"batch": batches})


def transformers_tokens(name: str, prompt: list[int], count: int) -> list[int]:
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    model.generation_config.eos_token_id = None
    made = model.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False)
    return list(made[0, len(prompt) :].tolist())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prompt", nargs="?", default="The key to making a fast computer is")
    parser.add_argument("--model", default="openai-community/gpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=20, help="how many to generate")
    parser.add_argument("--context", type=int, default=128, help="the cache's positions")
    parser.add_argument("--batches", type=int, nargs="*", default=[1, 8, 64, 256])
    parser.add_argument("--target", default="systolic")
    parser.add_argument("--precision", choices=["bf16", "f32"], default="bf16")
    parser.add_argument("--check", action="store_true", help="compare with Transformers' tokens")
    options = parser.parse_args()

    model = Model(options.model, options.target, options.precision, options.context)
    prompt = model.tokenizer.encode(options.prompt).ids
    if not prompt or options.tokens < 1:
        parser.error("give a prompt, and ask for at least one token")
    if len(prompt) + options.tokens > min(options.context, model.config["n_positions"]):
        parser.error(
            f"{len(prompt)} tokens of prompt and {options.tokens} more do not fit; ask for fewer, "
            f"or raise --context, up to {model.config['n_positions']}"
        )
    made = list(model.generate(prompt, options.tokens))
    print(model.tokenizer.decode(prompt + made))
    if (run := model.step.last_run) and run.seconds:
        print(f"\nThe last token took {run.seconds * 1e6:.0f} us on {run.machine}.")

    for point in model.sweep(options.batches) if options.batches else []:
        rate = point.get("samples_per_second")
        result = f"{rate:8.0f} tokens a second, {point['timing']}" if rate else point["error"]
        print(f"batch {point['dims']['batch']:4}: {result}")

    if options.check:
        expected = transformers_tokens(options.model, prompt, options.tokens)
        if made != expected:
            print(
                f"error: Transformers gives {model.tokenizer.decode(expected)!r}", file=sys.stderr
            )
            return 1
        print(f"Transformers gives the same {len(made)} tokens.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
