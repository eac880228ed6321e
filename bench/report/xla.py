"""The workloads of bench/workloads.cpp, as a JAX user would write them."""

import math
from collections.abc import Callable
from typing import Any

import jax
from jax import Array
from jax import numpy as jnp


def _wide(x: Array) -> Array:
    return x.astype(jnp.float32)


def _normal_cdf(x: Array) -> Array:
    """jax.nn.gelu uses erfc, which is many times slower on a CPU."""
    return 0.5 * (1 + jax.lax.erf(x * math.sqrt(0.5)))


def _normalised(x: Array) -> Array:
    centred = _wide(x) - _wide(x).mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)


def bias_gelu(x: Array, bias: Array) -> Array:
    total = _wide(x + bias)
    return (total * _normal_cdf(total)).astype(x.dtype)


def swiglu(x: Array) -> Array:
    gate, value = jnp.split(x, 2, -1)
    return jax.nn.silu(gate) * value


def rope(q: Array, cos: Array, sin: Array) -> Array:
    first, second = jnp.split(q, 2, -1)
    return q * cos + jnp.concatenate((-second, first), -1) * sin


def adamw(weights: Array, gradient: Array, first: Array, second: Array) -> tuple[Array, ...]:
    first = 0.9 * first + 0.1 * gradient
    second = 0.999 * second + 0.001 * gradient * gradient
    return weights * 0.9999 - 1e-3 * first / (jnp.sqrt(second) + 1e-8), first, second


def black_scholes(price: Array, strike: Array, term: Array) -> tuple[Array, ...]:
    deviation = 0.3 * jnp.sqrt(term)
    upper = (jnp.log(price / strike) + 0.065 * term) / deviation
    present_strike = strike * jnp.exp(-0.02 * term)
    call_price = price * _normal_cdf(upper) - present_strike * _normal_cdf(upper - deviation)
    return call_price, call_price - price + present_strike


def softmax(x: Array) -> Array:
    return jax.nn.softmax(_wide(x)).astype(x.dtype)


def add_layer_norm(x: Array, skip: Array, weight: Array, bias: Array) -> tuple[Array, ...]:
    total = x + skip
    return (_normalised(total) * weight + bias).astype(x.dtype), total


def rms_norm(x: Array, weight: Array) -> Array:
    wide = _wide(x)
    return (wide * jax.lax.rsqrt((wide * wide).mean(-1, keepdims=True) + 1e-6) * weight).astype(x.dtype)


def layer_norm_backward(
    upstream: Array, x: Array, weight: Array, mean: Array, scale: Array
) -> tuple[Array, ...]:
    gradient, normalised = _wide(upstream), (x - mean) * scale
    weighted = gradient * weight
    centred = weighted - weighted.mean(-1, keepdims=True)
    along_x = (centred - normalised * (weighted * normalised).mean(-1, keepdims=True)) * scale
    return along_x.astype(x.dtype), (gradient * normalised).sum(0), gradient.sum(0)


def quantize_rows(x: Array) -> tuple[Array, ...]:
    step = jnp.maximum(jnp.abs(_wide(x)).max(-1, keepdims=True), 1e-6) / 127
    return jnp.clip(jnp.round(x / step), -127, 127).astype(jnp.int8), step


def cross_entropy(logits: Array, labels: Array) -> Array:
    return jax.nn.logsumexp(_wide(logits), -1) - jnp.take_along_axis(logits, labels[:, None], -1)[:, 0]


def linear_gelu_residual(x: Array, weight: Array, bias: Array, skip: Array) -> Array:
    return bias_gelu(x @ weight.T, bias) + skip


WORKLOADS: dict[str, Callable[..., Any]] = {
    "triad": lambda a, b, c: 2.5 * a + b * c,
    "bias_gelu": bias_gelu,
    "swiglu": swiglu,
    "rope": rope,
    "adamw": adamw,
    "black_scholes": black_scholes,
    "transpose_add": lambda a, b: a + b.T,
    "stencil": lambda u: 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]),
    "softmax": softmax,
    "softmax_wide": softmax,
    "softmax_narrow": lambda x: softmax(x * 0.125),
    "add_layer_norm": add_layer_norm,
    "rms_norm": rms_norm,
    "layer_norm_backward": layer_norm_backward,
    "column_moments": lambda x: (x.var(0), x.mean(0)),
    "squared_error": lambda a, b: ((a - b) ** 2).mean(),
    "nearest_centroid": lambda points, centres: ((points[:, None] - centres) ** 2).sum(-1).argmin(-1),
    "quantize_rows": quantize_rows,
    "cross_entropy": cross_entropy,
    "embedding_norm": lambda table, tokens: _normalised(table[tokens]).astype(table.dtype),
    "segment_sum": lambda base, segments, rows: base.at[segments].add(jax.nn.relu(rows)),
    "cumulative_weights": lambda x: jnp.exp(x).cumsum(-1),
    "linear_gelu_residual": linear_gelu_residual,
    "batched_scores": lambda queries, keys, bias: jnp.tanh(queries @ keys.mT * 0.125) + bias,
}
