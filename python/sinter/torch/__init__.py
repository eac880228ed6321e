"""The `torch.compile` back end, which PyTorch finds by the name "sinter"."""

# PyTorch comes first, so that the extension finds its OpenMP library already loaded and shares its threads.
import torch as _torch  # noqa: F401

from .._core import finish_preparing
from ._backend import backend
from ._support import FallbackError

__all__ = ["FallbackError", "backend", "finish_preparing"]
