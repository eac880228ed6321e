"""One region at run time: PyTorch allocates its results, and one traced function of sinter's fills them."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from .. import _core as sn
from . import _symbols
from ._lowerings import Unsupported, current_device, to_device, to_dtype
from ._partition import Group
from ._support import FallbackError, is_number, is_view, is_write
from ._tracing import Tracer

Layout = tuple[list[int], list[int], torch.dtype]


class Region:
    def __init__(self, group: Group, *, fallback: bool, autotune: bool, background: bool) -> None:
        program = self._program = _Program(group)
        self._fallback = fallback
        self._device = group.device
        self._gpu = group.device.index if group.device.type == "cuda" else None
        self._by_value = [k for k, node in enumerate(group.inputs) if node.meta["val"].device != group.device]
        self._layouts = functools.lru_cache(maxsize=1024)(program.layouts)
        dtypes = [to_dtype(node.meta["val"].dtype) for node in (*group.inputs, *group.outputs)]
        self._function = sn.Function(program.trace, dtypes, to_device(group.device), autotune, background)

    def run(self, sizes: tuple[int, ...], inputs: list[Any]) -> list[torch.Tensor]:
        results = [
            torch.empty_strided(shape, strides, dtype=dtype, device=self._device)
            for shape, strides, dtype in self._layouts(sizes)
        ]
        arguments = inputs + results
        for position in self._by_value:
            arguments[position] = inputs[position].item()
        stream, allow_tf32 = 0, False
        if self._gpu is not None:
            stream = torch._C._cuda_getCurrentRawStream(self._gpu)
            allow_tf32 = torch._C._get_fp32_precision_getter("cuda", "matmul") == "tf32"
        try:
            if self._function(sizes, arguments, stream, torch.get_num_threads(), allow_tf32):
                return results
        except Unsupported as refusal:
            # A decomposition may take another path for other sizes.
            if not self._fallback:
                raise FallbackError(
                    f"a region would run in ATen for the sizes {sizes}, as {refusal}"
                ) from None
        self._program.run_in_aten(sizes, inputs, results)
        return results


class _Program:
    """It does not refer to its function, since Python cannot see a cycle through that."""

    def __init__(self, group: Group) -> None:
        self._group = group
        self._last_reader = {operand: node for node in group.nodes for operand in node.all_input_nodes}

    def layouts(self, sizes: Sequence[int]) -> list[Layout]:
        symbols = self._symbols(sizes)
        return [
            (
                _symbols.evaluate_all(like.shape, symbols),
                _symbols.evaluate_all(like.stride(), symbols),
                like.dtype,
            )
            for like in (node.meta["val"] for node in self._group.outputs)
        ]

    def trace(self, sizes: list[int], tensors: list[sn.Tensor]) -> None:
        group = self._group
        with Tracer.on(group.device) as tracer:

            def apply(node: Node, args: Any, kwargs: Any) -> Any:
                if is_write(node):
                    sn.assign(args[0], args[1])
                    return args[0]
                result = tracer.apply(node.target, args, kwargs)
                # A result that is its operand would see the writes to that.
                is_copied = args and result is args[0] and not is_view(node)
                return sn.astype(result, result.dtype) if is_copied else result

            inputs = [
                self._on_device(node, tensor) for node, tensor in zip(group.inputs, tensors, strict=False)
            ]
            self._interpret(sizes, inputs, tensors[len(inputs) :], apply, sn.assign)

    def run_in_aten(
        self, sizes: Sequence[int], inputs: list[torch.Tensor], results: list[torch.Tensor]
    ) -> None:
        def apply(node: Node, args: Any, kwargs: Any) -> Any:
            return node.target(*args, **kwargs)

        self._interpret(sizes, inputs, results, apply, torch.Tensor.copy_)

    def _interpret(
        self,
        sizes: Sequence[int],
        inputs: Sequence[Any],
        results: Sequence[Any],
        apply: Callable[[Node, Any, Any], Any],
        store: Callable[[Any, Any], object],
    ) -> None:
        symbols = self._symbols(sizes)
        values = dict(zip(self._group.inputs, inputs, strict=True))
        targets = dict(zip(self._group.outputs, results, strict=True))

        def value_of(node: Node) -> Any:
            return _symbols.evaluate(node.meta["val"], symbols) if is_number(node) else values[node]

        for node in self._group.nodes:
            args, kwargs = map_arg((node.args, node.kwargs), value_of)
            values[node] = (
                operator.getitem(*args) if node.target is operator.getitem else apply(node, args, kwargs)
            )
            if node in targets:
                store(targets[node], values[node])
            # ATen's intermediates take memory.
            for operand in node.all_input_nodes:
                if self._last_reader[operand] is node:
                    values.pop(operand, None)

    def _symbols(self, sizes: Sequence[int]) -> _symbols.Values:
        return dict(zip(self._group.symbols, sizes, strict=True))

    def _on_device(self, node: Node, tensor: sn.Tensor) -> sn.Tensor:
        like = node.meta["val"]
        is_number = like.device != self._group.device
        return sn.full([], tensor, to_dtype(like.dtype), current_device.get()) if is_number else tensor
