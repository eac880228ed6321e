"""From Dynamo's graph to a function in which sinter runs all that it can."""

import logging
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import Graph, GraphModule, Node

from ._partition import Group, partition
from ._region import Region
from ._support import FallbackError, Support

log = logging.getLogger("sinter")

_DEFAULTS = {"fallback": True, "autotune": False, "background": False}


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """With `options={"fallback": False}`, an operator that would compute in ATen is a FallbackError.

    With `{"autotune": True}`, the first call for each layout times other schedules of its kernels.

    With `{"background": True}`, ATen runs each region until its kernels are compiled on another thread.
    """
    if mode not in (None, "default"):
        raise ValueError(f'sinter has no mode "{mode}": its only one is "default"')
    settings = {**_DEFAULTS, **(options or {})}
    for name, value in settings.items():
        if name not in _DEFAULTS:
            raise ValueError(f'sinter has no option "{name}": it has "fallback", "autotune" and "background"')
        if not isinstance(value, bool):
            raise TypeError(f'the option "{name}" must be True or False, not {value!r}')

    def compiler(aten_module: GraphModule, _inputs: Sequence[Any]) -> Callable[[list[Any]], Any]:
        return compile_graph(aten_module, **settings)

    through_autograd = aot_autograd(
        fw_compiler=compiler,
        bw_compiler=compiler,
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )
    return through_autograd(module, example_inputs)


def compile_graph(
    module: GraphModule, *, fallback: bool, autotune: bool = False, background: bool = False
) -> Callable[[list[Any]], Any]:
    """Takes a functional ATen graph. The result empties its list of arguments, so that they can be freed."""
    support = Support(module.graph)
    for node, why in support.computed_by_aten():
        if not fallback:
            raise FallbackError(
                f'{node.target} would run in ATen, as {why}; allow that with "fallback": True'
            )
        log.info("%s runs in ATen, as %s", node.target, why)

    outer = _OuterGraph(module.graph)
    for step in partition(module.graph, support):
        if isinstance(step, Group):
            outer.call(step, Region(step, fallback=fallback, autotune=autotune, background=background))
        else:
            outer.copy(step)
    forward = GraphModule(module, outer.graph).forward

    def boxed(arguments: list[Any]) -> Any:
        return forward(arguments)

    boxed._boxed_call = True  # type: ignore[attr-defined]
    return boxed


class _OuterGraph:
    """What is left for Python: the calls of regions, and ATen's operators between them."""

    def __init__(self, original: Graph) -> None:
        self.graph = Graph()
        arguments = self.graph.placeholder("arguments")
        self._copies = {
            node: self.graph.call_function(operator.getitem, (arguments, position))
            for position, node in enumerate(original.find_nodes(op="placeholder"))
        }
        self.graph.call_method("clear", (arguments,))

    def copy(self, node: Node) -> Node:
        """Views and sizes are no steps of their own, and are copied when something needs them."""
        if node not in self._copies:
            self._copies[node] = self.graph.node_copy(node, self.copy)
        return self._copies[node]

    def call(self, group: Group, region: Region) -> None:
        sizes = [
            self.copy(node) if method is None else self.graph.call_method(method, (self.copy(node), axis))
            for node, method, axis in group.symbols.values()
        ]
        results = self.graph.call_function(
            region.run, (tuple(sizes), [self.copy(node) for node in group.inputs])
        )
        for position, node in enumerate(group.outputs):
            self._copies[node] = self.graph.call_function(operator.getitem, (results, position))
        for node in group.writes:
            self._copies[node] = self.copy(node.all_input_nodes[0])
