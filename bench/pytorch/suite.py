"""The workloads of bench/workloads.cpp, as a PyTorch user would write them."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    dtype: torch.dtype = torch.float32
    uniform: tuple[float, float] | None = None  # or else normal around 0
    deviation: float = 1

    def draw(self, device: str) -> Tensor:
        values = torch.empty(self.shape, dtype=self.dtype, device=device)
        if self.uniform is None:
            return values.normal_(std=self.deviation)
        return values.uniform_(*self.uniform) if values.is_floating_point() else values.random_(*self.uniform)


@dataclass(frozen=True)
class Workload:
    function: Callable[..., Any]
    inputs: list[Input]
    is_memory_bound: bool = True
    has_product: bool = False


def triad(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return 2.5 * a + b * c


def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(x + bias)


def swiglu(x: Tensor) -> Tensor:
    gate, value = x.chunk(2, dim=-1)
    return functional.silu(gate) * value


def rope(q: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = q.chunk(2, dim=-1)
    return q * cos + torch.cat((-second, first), dim=-1) * sin


def adamw(weights: Tensor, gradient: Tensor, first: Tensor, second: Tensor) -> tuple[Tensor, ...]:
    first = 0.9 * first + 0.1 * gradient
    second = 0.999 * second + 0.001 * gradient * gradient
    return weights * 0.9999 - 1e-3 * first / (torch.sqrt(second) + 1e-8), first, second


def _normal_cdf(x: Tensor) -> Tensor:
    return 0.5 * (1 + torch.erf(x * (math.sqrt(2) / 2)))


def black_scholes(price: Tensor, strike: Tensor, term: Tensor) -> tuple[Tensor, ...]:
    deviation = 0.3 * torch.sqrt(term)
    upper = ((price / strike).log() + 0.065 * term) / deviation
    present_strike = strike * (-0.02 * term).exp()
    call_price = price * _normal_cdf(upper) - present_strike * _normal_cdf(upper - deviation)
    return call_price, call_price - price + present_strike


def transpose_add(a: Tensor, b: Tensor) -> Tensor:
    return a + b.t()


def stencil(grid: Tensor) -> Tensor:
    inner, before, after = slice(1, -1), slice(None, -2), slice(2, None)
    return 0.25 * (grid[before, inner] + grid[after, inner] + grid[inner, before] + grid[inner, after])


def softmax(x: Tensor) -> Tensor:
    return x.softmax(dim=-1)


def scaled_softmax(x: Tensor) -> Tensor:
    return (x * 0.125).softmax(dim=-1)


def add_layer_norm(x: Tensor, skip: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
    total = x + skip
    return functional.layer_norm(total, weight.shape, weight, bias), total


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    scale = ((wide * wide).mean(dim=-1, keepdim=True) + 1e-6).rsqrt()
    return (wide * scale * weight.float()).type_as(x)


def layer_norm_backward(
    upstream: Tensor, x: Tensor, weight: Tensor, mean: Tensor, scale: Tensor
) -> tuple[Tensor, ...]:
    gradient, normalised = upstream.float(), (x.float() - mean) * scale
    weighted = gradient * weight.float()
    centred = weighted - weighted.mean(dim=-1, keepdim=True)
    along_x = (centred - normalised * (weighted * normalised).mean(dim=-1, keepdim=True)) * scale
    return along_x.type_as(x), (gradient * normalised).sum(dim=0), gradient.sum(dim=0)


def column_moments(x: Tensor) -> tuple[Tensor, ...]:
    return tuple(torch.var_mean(x, dim=0, correction=0))


def squared_error(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).pow(2).mean()


def nearest_centroid(points: Tensor, centres: Tensor) -> Tensor:
    return (points.unsqueeze(1) - centres).pow(2).sum(dim=-1).argmin(dim=-1)


def quantize_rows(x: Tensor) -> tuple[Tensor, ...]:
    wide = x.float()
    step = wide.abs().amax(dim=-1, keepdim=True).clamp_min(1e-6) / 127
    return torch.clamp(torch.round(wide / step), -127, 127).to(torch.int8), step


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    wide = logits.float()
    return wide.logsumexp(dim=-1) - wide.gather(-1, labels.unsqueeze(1)).squeeze(1)


def embedding_norm(table: Tensor, tokens: Tensor) -> Tensor:
    return functional.layer_norm(table[tokens], table.shape[1:])


def segment_sum(base: Tensor, segments: Tensor, rows: Tensor) -> Tensor:
    return torch.index_add(base, 0, segments, torch.relu(rows))


def cumulative_weights(x: Tensor) -> Tensor:
    return torch.cumsum(torch.exp(x), dim=-1)


def linear_gelu_residual(x: Tensor, weight: Tensor, bias: Tensor, skip: Tensor) -> Tensor:
    return functional.gelu(functional.linear(x, weight, bias)) + skip


def batched_scores(queries: Tensor, keys: Tensor, bias: Tensor) -> Tensor:
    return torch.tanh(torch.matmul(queries, keys.mT) * 0.125) + bias


def model_dtype(device: str) -> torch.dtype:
    return torch.bfloat16 if device == "cuda" else torch.float32


def workloads(device: str, size: str) -> dict[str, Workload]:
    n = 1 << {"cpu": {"large": 24, "small": 17}, "cuda": {"large": 26, "small": 20}}[device][size]
    low = model_dtype(device)

    def rows(length: int, dtype: torch.dtype = low) -> Input:
        return Input((n // length, length), dtype)

    def row(length: int) -> Input:
        return Input((length,), low)

    def between(*ends: tuple[float, float]) -> list[Input]:
        return [Input((n // 2,), uniform=interval) for interval in ends]

    def indices(count: int, first: int, end: int) -> Input:
        return Input((count,), torch.int64, (first, end))

    flat, half, square = Input((n,)), Input((n // 2,)), Input((math.isqrt(n),) * 2)
    angles, statistics = Input((n // 4096, 1, 128), low), (n // 2048, 1)
    classes, tokens, segments = 50_257, n // 1024, n // 128 // 16
    depth = 1024 if device == "cuda" else 128
    linear = [Input((n // 4096, depth), low), Input((4096, depth), low, deviation=depth**-0.5), row(4096)]
    heads = Input((max(n // 512**2, 1), 512, 64), low)
    product = functools.partial(Workload, is_memory_bound=False, has_product=True)
    return {
        "triad": Workload(triad, [flat] * 3),
        "bias_gelu": Workload(bias_gelu, [rows(4096), row(4096)]),
        "swiglu": Workload(swiglu, [rows(8192)]),
        "rope": Workload(rope, [Input((n // 4096, 32, 128), low), angles, angles]),
        "adamw": Workload(adamw, [half, half, half, *between((0.1, 1))]),
        "black_scholes": Workload(black_scholes, between((5, 30), (1, 100), (0.25, 10))),
        "transpose_add": Workload(transpose_add, [square] * 2),
        "stencil": Workload(stencil, [square]),
        "softmax": Workload(softmax, [rows(4096)]),
        "softmax_wide": Workload(softmax, [rows(131_072)]),
        "softmax_narrow": Workload(scaled_softmax, [rows(10, torch.float32)]),
        "add_layer_norm": Workload(add_layer_norm, [rows(768), rows(768), row(768), row(768)]),
        "rms_norm": Workload(rms_norm, [rows(8192), row(8192)]),
        "layer_norm_backward": Workload(
            layer_norm_backward,
            [rows(2048), rows(2048), row(2048), Input(statistics), Input(statistics, uniform=(0.5, 2))],
        ),
        "column_moments": Workload(column_moments, [rows(256, torch.float32)]),
        "squared_error": Workload(squared_error, [flat] * 2),
        "nearest_centroid": Workload(nearest_centroid, [Input((n // 64, 8)), Input((32, 8))], False),
        "quantize_rows": Workload(quantize_rows, [rows(4096)]),
        "cross_entropy": Workload(cross_entropy, [rows(classes), indices(n // classes, 0, classes)]),
        "embedding_norm": Workload(embedding_norm, [rows(1024), indices(tokens, -tokens, tokens)]),
        "segment_sum": Workload(
            segment_sum, [Input((segments, 128)), indices(n // 128, 0, segments), rows(128, torch.float32)]
        ),
        "cumulative_weights": Workload(cumulative_weights, [rows(4096, torch.float32)]),
        "linear_gelu_residual": product(linear_gelu_residual, [*linear, rows(4096)]),
        "batched_scores": product(batched_scores, [heads, heads, Input((512, 512), low)]),
    }
