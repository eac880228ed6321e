"""Dynamic shapes. A graph's sizes are expressions in a few symbols, whose values each call passes on."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import sympy
import torch
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

Symbolic = torch.SymInt | torch.SymFloat | torch.SymBool
Values = Mapping[sympy.Symbol, int]


class Source(NamedTuple):
    """An argument of the graph, or if `method` is given, the size or a stride of one."""

    node: Node
    method: str | None = None
    axis: int = 0


def sources_in(graph: Graph) -> dict[sympy.Symbol, tuple[Source, int]]:
    """Where to find each symbol, and its value in the example that was traced."""
    found: dict[sympy.Symbol, tuple[Source, int]] = {}
    for node in graph.find_nodes(op="placeholder"):
        value = node.meta.get("val")
        candidates = [(Source(node), value)]
        if isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_nested:
            candidates += [(Source(node, "size", axis), size) for axis, size in enumerate(value.shape)]
            candidates += [(Source(node, "stride", axis), step) for axis, step in enumerate(value.stride())]
        for source, size in candidates:
            if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol and size.node.has_hint():
                found.setdefault(size.node.expr, (source, size.node.hint))
    return found


def symbols_of(node: Node) -> Iterator[sympy.Symbol]:
    """Those in its numeric arguments and in the layout of its results."""
    numbers = [argument.meta.get("val") for argument in node.all_input_nodes]
    for result in tree_leaves(node.meta.get("val")):
        if isinstance(result, torch.Tensor):
            numbers += [*result.shape, *result.stride()]
    for number in numbers:
        if isinstance(number, Symbolic):
            yield from sorted(number.node.expr.free_symbols, key=str)


def evaluate(number: Any, values: Values) -> Any:
    if not isinstance(number, Symbolic):
        return number
    return number.node.pytype(number.node.expr.xreplace({s: sympy.Integer(v) for s, v in values.items()}))


def evaluate_all(numbers: tuple[Any, ...], values: Values) -> list[int]:
    return [evaluate(number, values) for number in numbers]
