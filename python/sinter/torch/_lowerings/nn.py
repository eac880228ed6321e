"""Layers that sinter has in a cheaper or a more exact form than their decompositions."""

from ... import _core as sn
from .table import as_dtype, aten, is_on_cpu, lowers, widened

# How ATen names the reduction of a loss.
_NONE, _MEAN = 0, 1


@lowers(aten.gelu)
def gelu(x: sn.Tensor, *, approximate: str = "none") -> sn.Tensor:
    return sn.gelu(x, approximate == "tanh")


@lowers(aten._softmax)
def softmax(x: sn.Tensor, dim: int, half_to_float: bool) -> sn.Tensor:
    return sn.softmax(widened(x) if half_to_float else x, [dim])


@lowers(aten._log_softmax)
def log_softmax(x: sn.Tensor, dim: int, half_to_float: bool) -> sn.Tensor:
    return sn.log_softmax(widened(x) if half_to_float else x, [dim])


def _normalized(
    x: sn.Tensor, axes: list[int], weight: sn.Tensor | None, bias: sn.Tensor | None, eps: float
) -> tuple[sn.Tensor, sn.Tensor, sn.Tensor]:
    """With the mean and the reciprocal of the standard deviation; all are wide."""
    mean = sn.mean(widened(x), axes, True)
    deviations = widened(x) - mean
    scale = sn.rsqrt(sn.mean(deviations * deviations, axes, True) + eps)
    y = deviations * scale
    y = y if weight is None else y * weight
    return y if bias is None else y + bias, mean, scale


@lowers(aten.native_layer_norm)
def native_layer_norm(
    x: sn.Tensor, normalized: list[int], weight: sn.Tensor | None, bias: sn.Tensor | None, eps: float
) -> tuple[sn.Tensor, sn.Tensor, sn.Tensor]:
    y, mean, scale = _normalized(x, list(range(x.ndim - len(normalized), x.ndim)), weight, bias, eps)
    # A CPU gives the statistics the dtype of the parameters, and a GPU leaves them wide.
    like = (weight if weight is not None else bias if bias is not None else x) if is_on_cpu() else mean
    return as_dtype(y, x.dtype), as_dtype(mean, like.dtype), as_dtype(scale, like.dtype)


@lowers(aten.native_group_norm.default)
def native_group_norm(
    x: sn.Tensor,
    weight: sn.Tensor | None,
    bias: sn.Tensor | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> tuple[sn.Tensor, ...]:
    split = [groups, channels // groups]
    weight, bias = (None if each is None else sn.reshape(each, [*split, 1]) for each in (weight, bias))
    y, *statistics = _normalized(sn.reshape(x, [batch, *split, area]), [2, 3], weight, bias, eps)
    results = sn.reshape(y, x.shape), *(sn.reshape(each, [batch, groups]) for each in statistics)
    return tuple(as_dtype(result, x.dtype) for result in results)


@lowers(aten.binary_cross_entropy_with_logits.default)
def binary_cross_entropy_with_logits(
    logits: sn.Tensor,
    target: sn.Tensor,
    weight: sn.Tensor | None = None,
    pos_weight: sn.Tensor | None = None,
    reduction: int = _MEAN,
) -> sn.Tensor:
    """Its decomposition rounds a narrow float half way through."""
    x, wanted = widened(logits), widened(target)
    log_sigmoid = sn.minimum(x, 0) - sn.log1p(sn.exp(-sn.abs(x)))
    if pos_weight is not None:
        log_sigmoid = log_sigmoid * ((widened(pos_weight) - 1) * wanted + 1)
    loss = (1 - wanted) * x - log_sigmoid
    loss = loss if weight is None else loss * weight
    if reduction != _NONE:
        loss = (sn.mean if reduction == _MEAN else sn.sum)(loss, list(range(loss.ndim)))
    return as_dtype(loss, target.dtype)
