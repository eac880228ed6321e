"""Which nodes of a graph sinter takes. Each is traced once, and must give the shapes and dtypes of eager."""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from .. import _core as sn
from . import _symbols
from ._lowerings import Unsupported, current_device, to_dtype
from ._tracing import Tracer

aten = torch.ops.aten

_PRODUCTS = {aten.mm, aten.bmm, aten.addmm, aten.baddbmm, aten.addbmm, aten._scaled_mm, aten._int_mm}
# They see memory as it lies, gaps included.
_BY_STORAGE = {aten.as_strided, aten.as_strided_copy, aten.as_strided_scatter}


class FallbackError(RuntimeError):
    """An operator would compute in ATen, and the options forbid that."""


def tensors_of(node: Node) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(node.meta.get("val")) if isinstance(leaf, torch.Tensor)]


def packet_of(node: Node) -> Any:
    return getattr(node.target, "overloadpacket", None)


def is_write(node: Node) -> bool:
    return isinstance(node.target, OpOverload) and node.target._schema.is_mutable


def is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.all_input_nodes[0])
    return isinstance(node.target, OpOverload) and (
        node.target.is_view or packet_of(node) is aten._unsafe_view
    )


def is_number(node: Node) -> bool:
    return isinstance(node.meta.get("val"), _symbols.Symbolic | int | float)


def is_cpu_scalar(tensor: torch.Tensor) -> bool:
    return tensor.device.type == "cpu" and tensor.dim() == 0


def _is_read_by(packets: set[Any], node: Node) -> bool:
    return any(
        packet_of(user) in packets
        or ((is_view(user) or user.target is operator.getitem) and _is_read_by(packets, user))
        for user in node.users
    )


class Support:
    def __init__(self, graph: Graph) -> None:
        sources = _symbols.sources_in(graph)
        self.sources = {symbol: source for symbol, (source, _) in sources.items()}
        self._example = {symbol: value for symbol, (_, value) in sources.items()}
        self._refusals: dict[Node, str] = {}
        self._supported: set[Node] = set()
        for node in graph.nodes:
            if node.op == "call_function":
                self._judge(node)
        # Writes come last, and sinter's would pass ATen's.
        if any(is_write(node) for node in self._refusals):
            for write in [node for node in self._supported if is_write(node)]:
                self._supported.remove(write)
                self._refusals[write] = "another write does"

    def __contains__(self, node: Node) -> bool:
        return node in self._supported

    def computed_by_aten(self) -> Iterator[tuple[Node, str]]:
        """Those that it leaves, with the reason, but for views, numbers, products and moves between devices."""
        for node, why in self._refusals.items():
            devices = {tensor.device for each in (node, *node.all_input_nodes) for tensor in tensors_of(each)}
            only_moves = packet_of(node) is aten._to_copy and len(devices) > 1
            if tensors_of(node) and not (is_view(node) or only_moves or packet_of(node) in _PRODUCTS):
                yield node, why

    def _judge(self, node: Node) -> None:
        if node.target is operator.getitem:
            if node.all_input_nodes[0] in self._supported:
                self._supported.add(node)
            return
        try:
            self._try_out(node)
        except (Unsupported, RuntimeError, AssertionError, IndexError, TypeError, ValueError) as refusal:
            self._refusals[node] = str(refusal).partition("\n")[0]
        else:
            self._supported.add(node)

    def _try_out(self, node: Node) -> None:
        results = tensors_of(node)
        if not isinstance(node.target, OpOverload) or not results:
            raise Unsupported("it is no operator on tensors")
        if is_write(node) and packet_of(node) is not aten.copy_:
            raise Unsupported("it writes in place")
        device = results[0].device
        operands = [tensor for argument in node.all_input_nodes for tensor in tensors_of(argument)]
        for tensor in (*operands, *results):
            if tensor.layout != torch.strided or tensor.is_nested or tensor.is_neg():
                raise Unsupported("a tensor is not a plain strided one")
        if any(t.device != device for t in results) or any(
            t.device != device and not is_cpu_scalar(t) for t in operands
        ):
            raise Unsupported("its tensors are on several devices")
        if any(
            s not in self._example
            for each in (node, *node.all_input_nodes)
            for s in _symbols.symbols_of(each)
        ):
            raise Unsupported("a size or a number depends on data")
        self._check_storage(node)

        with Tracer.on(device) as tracer:
            args, kwargs = map_arg((node.args, node.kwargs), self._example_of)
            op = aten.copy.default if is_write(node) else node.target
            traced = tree_leaves(tracer.apply(op, args, kwargs))
        for got, wanted in zip(traced, tree_leaves(node.meta["val"]), strict=True):
            if wanted is not None and (got.shape, got.dtype) != (
                self._shape_of(wanted),
                to_dtype(wanted.dtype),
            ):
                raise Unsupported(f"sinter would give {got.dtype.name}{got.shape}")

    def _check_storage(self, node: Node) -> None:
        """A result gets eager's strides, but in memory of its own that starts with its first element."""
        if packet_of(node) is aten.as_strided_scatter and not self._fills_storage(
            tensors_of(node.all_input_nodes[0])[0]
        ):
            raise Unsupported("its base is not contiguous")
        if is_view(node):
            return
        for result in tensors_of(node):
            strides = _symbols.evaluate_all(result.stride(), self._example)
            shape = self._shape_of(result)
            if 0 not in shape and any(
                step == 0 and size > 1 for size, step in zip(shape, strides, strict=True)
            ):
                raise Unsupported("its result overlaps itself")
            if _is_read_by(_BY_STORAGE, node) and not self._fills_storage(result):
                raise Unsupported("the gaps in its result may be read")

    def _fills_storage(self, tensor: torch.Tensor) -> bool:
        offset, size = _symbols.evaluate_all(
            (tensor.storage_offset(), tensor.untyped_storage().nbytes()), self._example
        )
        plain = torch.empty_strided(
            self._shape_of(tensor), _symbols.evaluate_all(tensor.stride(), self._example), device="meta"
        )
        return offset == 0 and plain.is_contiguous() and size == plain.numel() * tensor.element_size()

    def _shape_of(self, tensor: torch.Tensor) -> list[int]:
        return _symbols.evaluate_all(tensor.shape, self._example)

    def _example_of(self, node: Node) -> Any:
        value = node.meta.get("val")
        if is_number(node):
            return _symbols.evaluate(value, self._example)
        if not isinstance(value, torch.Tensor):
            raise Unsupported("an argument is neither a tensor nor a number")
        return sn.full(self._shape_of(value), 0, to_dtype(value.dtype), current_device.get())
