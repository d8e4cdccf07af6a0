"""Cuts a graph into segments that Ingot supports, and leaves the rest to PyTorch.

Supported nodes gather in a segment, which ends when an unsupported node needs one of its values. Unsupported
nodes keep their order, so random ones draw what they would have drawn.

A view belongs to no segment: each graph that reads a view recomputes it from its base. So only whole tensors
pass between graphs, a weight reaches every segment that reads its transpose, and a result that is a view has
the strides, the offset and the shared memory that eager PyTorch would give it.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from ingot._torch.graph import is_supported, obstacles

# Takes a segment and the nodes of the whole graph that are its inputs. Returns a function that runs it.
SegmentMaker = Callable[[GraphModule, Sequence[Node]], Callable[..., Sequence[Any]]]


def partition(module: GraphModule, make_segment: SegmentMaker) -> tuple[GraphModule, set[str]]:
    """Returns a module that calls the segments, and what Ingot lacks for the nodes that stay in PyTorch."""
    rest = _Copy(module)
    segment: dict[Node, None] = {}
    lacking: set[str] = set()
    sizes = [node for node in module.graph.find_nodes(op="placeholder") if _is_size(node)]

    def end_segment() -> None:
        results = [node for node in segment if any(reader not in segment for reader in _readers(node))]
        if results:
            part, operands = _extract(module, list(segment), results, sizes)
            call = rest.graph.call_function(make_segment(part, operands), tuple(map(rest.of, operands)))
            for position, node in enumerate(results):
                rest.copies[node] = rest.graph.call_function(operator.getitem, (call, position))
        else:  # the segment only asserts
            for node in segment:
                rest.add(node)
        segment.clear()

    for node in module.graph.nodes:
        if _is_rematerialized(node) or _is_getitem(node):
            continue
        whole = [node, *filter(_is_getitem, node.users)]
        if node.op == "call_function":
            if is_supported(node):
                segment |= dict.fromkeys(whole)
                continue
            lacking |= {name for name, _ in obstacles(node)}
        if node.op == "output" or any(base in segment for base in _bases(node)):
            end_segment()
        for each in whole:
            rest.add(each)
    return rest.finish(), lacking


class _Copy:
    """A graph of some of a module's nodes, and of the views that they read."""

    def __init__(self, module: GraphModule) -> None:
        self.module = module
        self.graph = Graph()
        self.copies: dict[Node, Node] = {}

    def add(self, node: Node) -> Node:
        self.copies[node] = self.graph.node_copy(node, self.of)
        return self.copies[node]

    def of(self, node: Node) -> Node:
        return self.copies[node] if node in self.copies else self.add(node)

    def finish(self) -> GraphModule:
        return GraphModule(self.module, self.graph)


def _extract(
    module: GraphModule, nodes: Sequence[Node], results: Sequence[Node], sizes: Sequence[Node]
) -> tuple[GraphModule, list[Node]]:
    """Copies `nodes` into a module of their own, and returns it with the nodes that are its inputs.

    Every segment takes all `sizes` as inputs, since a tensor's dim may be an expression of them.
    """
    inside = set(nodes)
    outside = [base for node in nodes for base in _bases(node) if base not in inside]
    operands = list(dict.fromkeys([*sizes, *outside]))
    part = _Copy(module)
    for operand in operands:
        part.copies[operand] = part.graph.placeholder(operand.name)
        part.copies[operand].meta["val"] = operand.meta["val"]
    for node in nodes:
        part.add(node)
    part.graph.output(tuple(map(part.of, results)))
    return part.finish(), operands


def _is_size(node: Node) -> bool:
    return isinstance(node.meta.get("val"), torch.SymInt)


def _is_getitem(node: Node) -> bool:
    """Whether a node picks one of another's several results."""
    return node.target is operator.getitem


def _is_rematerialized(node: Node) -> bool:
    if _is_getitem(node):
        return _is_rematerialized(node.args[0])
    is_view = getattr(node.target, "is_view", False) or node.target is torch.ops.aten._unsafe_view.default
    return node.op == "get_attr" or (is_view and is_supported(node))


def _bases(node: Node) -> Iterator[Node]:
    """Yields what a node reads, directly or through views."""
    for operand in node.all_input_nodes:
        yield from _bases(operand) if _is_rematerialized(operand) else [operand]


def _readers(node: Node) -> Iterator[Node]:
    """Yields what reads a node, directly or through views."""
    for user in node.users:
        yield from _readers(user) if _is_rematerialized(user) else [user]
