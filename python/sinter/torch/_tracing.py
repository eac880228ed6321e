"""Runs one ATen operator on sinter's lazy tensors: by its lowering, or else by PyTorch's own decomposition.

A decomposition runs on stand-ins whose operators come back here. The graph itself is never decomposed, so it
keeps eager's strides, and an operator that sinter cannot do whole goes to ATen whole.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
import torch._refs
import torch._refs.linalg
import torch._refs.nn.functional
import torch._refs.special
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from .. import _core as sn
from ._lowerings import LOWERINGS, Unsupported, current_device, from_dtype, to_device, to_dtype

# Their decompositions have an operator for each element of a window, however large.
_UNROLLED = {torch.ops.aten._adaptive_avg_pool2d.default}
_SPACED = {torch.ops.aten.linspace, torch.ops.aten.logspace}


class _StandIn(torch.Tensor):
    """It looks contiguous, whatever the layout of its value."""

    value: sn.Tensor
    is_aliased: bool = False

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, op: OpOverload, *_: Any, **__: Any) -> Any:
        raise Unsupported(f"{op} left the trace")

    def __repr__(self) -> str:
        return f"traced({self.value.shape}, {self.dtype})"


class Tracer(TorchDispatchMode):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device
        self._decomposing: list[OpOverload] = []

    @classmethod
    @contextlib.contextmanager
    def on(cls, device: torch.device) -> Iterator["Tracer"]:
        token = current_device.set(to_device(device))
        try:
            with _disable_current_modes(), torch._C._DisableAutocast(), torch.no_grad():
                yield cls(device)
        finally:
            current_device.reset(token)

    def apply(self, op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if lowering := LOWERINGS.get(op):
            return lowering(*args, **kwargs)
        decomposition = _decomposition_of(op)
        # PyTorch defines some operators in terms of primitives, and those in terms of the operators.
        if decomposition is None or self._decomposing.count(op) > 1:
            raise Unsupported(f"sinter has no {op}")
        if op.overloadpacket in _SPACED and not (kwargs.get("dtype") or torch.float32).is_floating_point:
            raise Unsupported("its decomposition truncates to other integers than eager")
        args, kwargs = tree_map_only(sn.Tensor, self._stand_in, (tuple(args), dict(kwargs)))
        # A graph's lists are immutable, and some decompositions change theirs.
        args = [list(argument) if isinstance(argument, list) else argument for argument in args]
        self._decomposing.append(op)
        try:
            with self:
                results = decomposition(*args, **kwargs)
        finally:
            self._decomposing.pop()
        if results is NotImplemented:
            raise Unsupported(f"sinter has no {op} for these arguments")
        return tree_map_only(torch.Tensor, _value_of, results)

    def __torch_dispatch__(
        self, op: OpOverload, _types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if op is torch.ops.aten._native_batch_norm_legit.default:
            # Its writes to the running statistics, if it makes any, must reach their stand-ins.
            with self:
                return decomposition_table[op](*args, **(kwargs or {}))
        values, options = tree_map_only(torch.Tensor, _value_of, (args, kwargs or {}))
        if op._schema.is_mutable:
            return self._update(op, args[0], values, options)
        results = tree_map_only(sn.Tensor, self._stand_in, self.apply(op, values, options))
        if op.is_view:
            for alias in tree_leaves((args[0], results)):
                alias.is_aliased = True
        return results

    def _update(self, op: OpOverload, target: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """A decomposition may change a tensor of its own, if it has no views that would have to follow."""
        name = op.overloadpacket.__name__
        functional = getattr(getattr(torch.ops.aten, name[:-1], None), op._overloadname, None)
        if (
            not name.endswith("_")
            or functional is None
            or not isinstance(target, _StandIn)
            or target.is_aliased
        ):
            raise Unsupported(f"sinter has no {op}")
        result = self.apply(functional, args, kwargs)
        if result.shape != target.value.shape:
            raise Unsupported(f"{op} changes a shape")
        target.value = result if result.dtype == target.value.dtype else sn.astype(result, target.value.dtype)
        return target

    def _stand_in(self, value: sn.Tensor) -> _StandIn:
        stand_in = torch.Tensor._make_wrapper_subclass(
            _StandIn, value.shape, dtype=from_dtype(value.dtype), device=self._device
        )
        stand_in.value = value
        return stand_in


def _value_of(tensor: torch.Tensor) -> sn.Tensor:
    if isinstance(tensor, _StandIn):
        return tensor.value
    if tensor.dim() > 0:
        raise Unsupported("its decomposition has a table of constants")
    with _disable_current_modes():
        return sn.full([], tensor.item(), to_dtype(tensor.dtype), current_device.get())


def _decomposition_of(op: OpOverload) -> Callable[..., Any] | None:
    if torch.Tag.nondeterministic_seeded in op.tags or op in _UNROLLED:
        return None
    if op.namespace == "prims":
        return getattr(op, "impl_aten", None)
    if op in decomposition_table:
        return decomposition_table[op]
    is_composite = torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd")
    return op.decompose if is_composite else None
