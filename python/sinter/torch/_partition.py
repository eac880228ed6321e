"""Cuts a graph into the fewest regions for sinter, and the ATen operators between them.

The graph runs in levels: each level's regions, one for each device, and then the ATen operators that waited
for them. ATen's keep their order, so that random numbers and side effects are eager's.
"""

import operator
from collections import defaultdict
from dataclasses import dataclass, field

import sympy
import torch
from torch.fx import Graph, Node

from ._support import Support, is_number, is_view, is_write, tensors_of
from ._symbols import Source, symbols_of


@dataclass
class Group:
    device: torch.device
    nodes: list[Node] = field(default_factory=list)
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)
    writes: list[Node] = field(default_factory=list)
    symbols: dict[sympy.Symbol, Source] = field(default_factory=dict)


def partition(graph: Graph, support: Support) -> list[Group | Node]:
    """The steps in order. Views, numbers and constants are left to whichever step needs them."""
    return _Partitioner(graph, support).steps()


def _operands(node: Node) -> list[Node]:
    return [argument for argument in node.all_input_nodes if not is_number(argument)]


class _Partitioner:
    def __init__(self, graph: Graph, support: Support) -> None:
        self._support = support
        self._positions: dict[Node, int] = {node: position for position, node in enumerate(graph.nodes)}
        self._levels: dict[Node, int] = {}
        self._place_early()
        self._move_towards_users()

    def _is_step(self, node: Node) -> bool:
        """Whether it runs in ATen, at its place in the graph."""
        is_free = node.op in ("placeholder", "get_attr") or (is_number(node) and not node.is_impure())
        return node not in self._support and not is_free

    def _computes(self, node: Node) -> bool:
        return node in self._support and not is_view(node)

    def _device(self, node: Node) -> torch.device:
        return tensors_of(node.all_input_nodes[0] if node.target is operator.getitem else node)[0].device

    def _place_early(self) -> None:
        levels = self._levels
        ready: dict[Node, int] = {}  # the first level whose region on the same device can read it
        last_step = highest = 0
        has_steps = False
        has_devices = len({self._device(node) for node in self._positions if self._computes(node)}) > 1
        after_readers: int | None = None
        for node in self._positions:
            if self._is_step(node):
                floor = highest if is_write(node) or node.op == "output" else last_step
                levels[node] = last_step = max(
                    [floor, *(levels[operand] for operand in node.all_input_nodes)]
                )
                ready[node], has_steps = last_step + 1, True
            elif not self._computes(node):
                levels[node] = max((levels[operand] for operand in node.all_input_nodes), default=0)
                ready[node] = max((ready[operand] for operand in _operands(node)), default=0)
            else:
                level = max(
                    (ready[operand] + self._crosses(operand, node) for operand in _operands(node)), default=0
                )
                if is_write(node):
                    after_readers = after_readers or max(highest + has_devices, last_step + has_steps)
                    level = max(level, after_readers)
                levels[node] = ready[node] = level
                highest = max(highest, level)

    def _crosses(self, operand: Node, user: Node) -> bool:
        return any(tensor.device != self._device(user) for tensor in tensors_of(operand))

    def _move_towards_users(self) -> None:
        """What only later regions read is computed in the first of them, and so need not be stored."""
        latest: dict[Node, int | None] = {}  # None where ATen needs it
        for node in reversed(self._positions):
            wishes = [self._wish(user, node, latest) for user in node.users]
            known = [wish for wish in wishes if wish is not None]
            latest[node] = min(known) if known and len(known) == len(wishes) else None
            if self._computes(node) and node.target is not operator.getitem and not is_write(node):
                self._levels[node] = max(self._levels[node], latest[node] or 0)
        for node in self._positions:
            if self._computes(node) and node.target is operator.getitem:
                self._levels[node] = self._levels[node.all_input_nodes[0]]

    def _wish(self, user: Node, node: Node, latest: dict[Node, int | None]) -> int | None:
        if user not in self._support or self._crosses(node, user):
            return None
        return latest[user] if is_view(user) or user.target is operator.getitem else self._levels[user]

    def steps(self) -> list[Group | Node]:
        members: dict[int, dict[torch.device, list[Node]]] = defaultdict(lambda: defaultdict(list))
        in_aten: dict[int, list[Node]] = defaultdict(list)
        for node in self._positions:
            if self._is_step(node):
                in_aten[self._levels[node]].append(node)
            elif self._computes(node):
                members[self._levels[node]][self._device(node)].append(node)

        # Backwards, since a region gives only what later steps need.
        needed: set[Node] = set()
        steps: list[Group | Node] = []
        for level in sorted({*members, *in_aten}, reverse=True):
            for node in reversed(in_aten[level]):
                steps.append(node)
                self._require(node.all_input_nodes, needed)
            for device, nodes in members[level].items():
                group = self._group(device, nodes, needed)
                if group.nodes:
                    steps.append(group)
                    self._require(group.inputs, needed)
        return steps[::-1]

    def _require(self, nodes: list[Node], needed: set[Node]) -> None:
        pending = list(nodes)
        while pending:
            node = pending.pop()
            if node not in needed and not self._computes(node):
                pending += node.all_input_nodes
            needed.add(node)

    def _group(self, device: torch.device, members: list[Node], needed: set[Node]) -> Group:
        group = Group(device)
        group.writes = [node for node in members if is_write(node)]
        group.outputs = [node for node in members if node in needed and not is_write(node)]
        own = set(members)
        seen: set[Node] = set()
        pending = group.outputs + group.writes
        while pending:
            node = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            # A view or a constant costs less to repeat than to pass.
            repeats = (
                node in self._support
                and (is_view(node) or not _operands(node))
                and self._device(node) == device
            )
            if node in own or repeats:
                group.nodes.append(node)
                pending += _operands(node)
            else:
                group.inputs.append(node)
        group.nodes.sort(key=self._positions.__getitem__)
        group.inputs.sort(key=self._positions.__getitem__)
        group.symbols = {s: self._support.sources[s] for node in group.nodes for s in symbols_of(node)}
        return group
