"""Layers that sinter has in a cheaper or a more exact form than their decompositions."""

from ... import _core as sn
from .table import as_dtype, aten, is_on_cpu, lowers, widened


@lowers(aten.gelu)
def gelu(x: sn.Tensor, *, approximate: str = "none") -> sn.Tensor:
    return sn.gelu(x, approximate == "tanh")


@lowers(aten._softmax)
def softmax(x: sn.Tensor, dim: int, half_to_float: bool) -> sn.Tensor:
    return sn.softmax(widened(x) if half_to_float else x, [dim])


@lowers(aten._log_softmax)
def log_softmax(x: sn.Tensor, dim: int, half_to_float: bool) -> sn.Tensor:
    return sn.log_softmax(widened(x) if half_to_float else x, [dim])


@lowers(aten.native_layer_norm)
def native_layer_norm(
    x: sn.Tensor, normalized: list[int], weight: sn.Tensor | None, bias: sn.Tensor | None, eps: float
) -> tuple[sn.Tensor, sn.Tensor, sn.Tensor]:
    axes = list(range(x.ndim - len(normalized), x.ndim))
    mean = sn.mean(widened(x), axes, True)
    deviations = widened(x) - mean
    scale = sn.rsqrt(sn.mean(deviations * deviations, axes, True) + eps)
    y = deviations * scale
    y = y if weight is None else y * weight
    y = y if bias is None else y + bias
    # A CPU gives the statistics the dtype of the parameters, and a GPU leaves them wide.
    like = (weight if weight is not None else bias if bias is not None else x) if is_on_cpu() else mean
    return as_dtype(y, x.dtype), as_dtype(mean, like.dtype), as_dtype(scale, like.dtype)
