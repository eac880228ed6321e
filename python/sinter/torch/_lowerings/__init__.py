"""ATen's operators in terms of sinter's. Any other is tried through PyTorch's decomposition of it."""

from . import create, elementwise, indexing, nn, products, reductions, special, views, windows  # noqa: F401
from .table import LOWERINGS, Unsupported, current_device, from_dtype, to_device, to_dtype

__all__ = ["LOWERINGS", "Unsupported", "current_device", "from_dtype", "to_device", "to_dtype"]
