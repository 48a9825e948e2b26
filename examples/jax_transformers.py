"""BERT-base and Llama 3 8B in plain JAX, for export_graphs.py.

A layer is a jitted function, so that the exported text holds it only once.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax import ShapeDtypeStruct as Spec

Weights = dict[str, Any]
Cache = list[tuple[Array, Array]]

BERT_POSITIONS = 512
LLAMA_LAYERS, LLAMA_KV_HEADS, LLAMA_HEAD = 32, 8, 128


def masked_softmax(scores: Array, visible: Array) -> Array:
    wide = jnp.where(visible, scores.astype(jnp.float32), jnp.finfo(jnp.float32).min)
    return jax.nn.softmax(wide).astype(scores.dtype)


def bert_weights() -> Weights:
    def f32(*shape: int) -> Spec:
        return Spec(shape, jnp.float32)

    norm = (f32(768), f32(768))
    sizes = {"qkv": (768, 2304), "out": (768, 768), "up": (768, 3072), "down": (3072, 768)}
    layer = {name: (f32(a, b), f32(b)) for name, (a, b) in sizes.items()}
    return {
        "tokens": f32(30522, 768),
        "positions": f32(BERT_POSITIONS, 768),
        "norm": norm,
        "layers": [layer | {"norm1": norm, "norm2": norm}] * 12,
    }


def dense(w: Weights, name: str, x: Array) -> Array:
    kernel, bias = w[name]
    with jax.named_scope(name):
        return x @ kernel + bias


def layer_norm(w: Weights, name: str, x: Array) -> Array:
    scale, bias = w[name]
    with jax.named_scope(name):
        centred = x - x.mean(-1, keepdims=True)
        variance = jnp.square(centred).mean(-1, keepdims=True)
        return centred * lax.rsqrt(variance + 1e-12) * scale + bias


def encoder(w: Weights, x: Array, visible: Array) -> Array:
    qkv = dense(w, "qkv", x)
    with jax.named_scope("attention"):
        q, k, v = (part.reshape(*x.shape[:2], 12, 64) for part in jnp.split(qkv, 3, -1))
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * 64**-0.5
        mixed = jnp.einsum("bhqk,bkhd->bqhd", masked_softmax(scores, visible), v)
    x = layer_norm(w, "norm1", x + dense(w, "out", mixed.reshape(x.shape)))
    up = dense(w, "up", x)
    # jax.nn.gelu uses erfc, which jax.export writes out as sixty ops.
    hidden = 0.5 * up * (1 + jax.lax.erf(up * 0.5**0.5))
    return layer_norm(w, "norm2", x + dense(w, "down", hidden))


def bert(w: Weights, tokens: Array, mask: Array) -> Array:
    with jax.named_scope("embed"):
        x = layer_norm(w, "norm", w["tokens"][tokens] + w["positions"][: tokens.shape[1]])
    visible = mask[:, None, None, :] > 0
    for index, layer in enumerate(w["layers"]):
        with jax.named_scope(f"layer{index}"):
            x = jax.jit(encoder)(layer, x, visible)
    return x


def llama_weights() -> Weights:
    def bf16(*shape: int) -> Spec:
        return Spec(shape, jnp.bfloat16)

    width, hidden, vocabulary, kv_width = 4096, 14336, 128256, LLAMA_KV_HEADS * LLAMA_HEAD
    layer = {
        "norm1": bf16(width),
        "q": bf16(width, width),
        "k": bf16(width, kv_width),
        "v": bf16(width, kv_width),
        "out": bf16(width, width),
        "norm2": bf16(width),
        "gate": bf16(width, hidden),
        "up": bf16(width, hidden),
        "down": bf16(hidden, width),
    }
    return {
        "tokens": bf16(vocabulary, width),
        "layers": [layer] * LLAMA_LAYERS,
        "norm": bf16(width),
        "head": bf16(width, vocabulary),
    }


def llama_cache(batch: object, context: object) -> list[tuple[Spec, Spec]]:
    spec = Spec((batch, context, LLAMA_KV_HEADS, LLAMA_HEAD), jnp.bfloat16)
    return [(spec, spec)] * LLAMA_LAYERS


def project(w: Weights, name: str, x: Array) -> Array:
    with jax.named_scope(name):
        return x @ w[name]


def rms_norm(w: Weights, name: str, x: Array) -> Array:
    with jax.named_scope(name):
        wide = x.astype(jnp.float32)
        normed = wide * lax.rsqrt(jnp.square(wide).mean(-1, keepdims=True) + 1e-5)
        return normed.astype(x.dtype) * w[name]


def rotate(x: Array, cos: Array, sin: Array) -> Array:
    with jax.named_scope("rope"):
        a, b = jnp.split(x.astype(jnp.float32), 2, -1)
        return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1).astype(x.dtype)


def decoder(
    w: Weights, cached: tuple[Array, Array], x: Array, position: Array, turn: tuple[Array, Array]
) -> tuple[Array, tuple[Array, Array]]:
    batch = x.shape[0]
    h = rms_norm(w, "norm1", x)
    q, k, v = (project(w, name, h).reshape(batch, 1, -1, LLAMA_HEAD) for name in "qkv")
    q, k = rotate(q, *turn), rotate(k, *turn)
    with jax.named_scope("cache"):
        keys = lax.dynamic_update_slice_in_dim(cached[0], k, position, 1)
        values = lax.dynamic_update_slice_in_dim(cached[1], v, position, 1)
    with jax.named_scope("attention"):
        grouped = q.reshape(batch, LLAMA_KV_HEADS, -1, LLAMA_HEAD)
        scores = jnp.einsum("bhgd,bkhd->bhgk", grouped, keys) * LLAMA_HEAD**-0.5
        visible = jnp.arange(keys.shape[1]) <= position
        mixed = jnp.einsum("bhgk,bkhd->bhgd", masked_softmax(scores, visible), values)
    x += project(w, "out", mixed.reshape(x.shape))
    h = rms_norm(w, "norm2", x)
    x += project(w, "down", jax.nn.silu(project(w, "gate", h)) * project(w, "up", h))
    return x, (keys, values)


def llama(w: Weights, cache: Cache, tokens: Array, position: Array) -> tuple[Array, Cache]:
    """Decode one token of each sequence: return its logits and the updated cache."""
    angles = position * 500_000.0 ** (-jnp.arange(0, LLAMA_HEAD, 2) / LLAMA_HEAD)
    turn = jnp.cos(angles), jnp.sin(angles)
    x, updated = w["tokens"][tokens], []
    for index, (layer, cached) in enumerate(zip(w["layers"], cache, strict=True)):
        with jax.named_scope(f"layer{index}"):
            x, cached = jax.jit(decoder)(layer, cached, x, position, turn)
        updated.append(cached)
    return project(w, "head", rms_norm(w, "norm", x)), updated
