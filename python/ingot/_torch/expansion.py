"""Makes a graph functional and decomposes it, by inline expansion of each call's memoized trace.

    y = linear(x, w)             y = mm(x, t(w))
    row = y[0]                   row = relu(select(y, 0, 0))
    row.relu_()          =>      z = select_scatter(y, row, 0, 0)
    return y                     return z

PyTorch would trace the whole graph twice, at a few milliseconds for each node. A write becomes a renaming, as
in the construction of SSA form. A write to a slice is scattered into the tensor that was sliced, and older
views of a renamed tensor are taken again. A graph is left to PyTorch if it writes through any other view and
then reads the base, or if its sizes depend on data.
"""

import logging
import operator
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node, map_arg

from ingot._torch.graph import attribute_of
from ingot._torch.operators.movement import base_of
from ingot._torch.tracing import (
    NeedsWholeGraphError,
    Several,
    Trace,
    Tracer,
    depends_on_data,
    map_leaves,
    metadata_of,
)

aten = torch.ops.aten

# The inverse of each view of a part. It takes the part's new value, and then the view's own arguments.
_SCATTERS = {aten.slice.Tensor: aten.slice_scatter.default, aten.select.int: aten.select_scatter.default}

_log = logging.getLogger(__name__)


@contextmanager
def attempting() -> Iterator[None]:
    """Abandons an expansion that fails. If the graph is at fault, tracing it whole will report that."""
    try:
        yield
    except Exception:
        _log.debug("the graph is traced whole", exc_info=True)


def expand(
    module: GraphModule,
    examples: Sequence[Any],
    tracer: Tracer,
    keeps: Callable[[Node], bool] = lambda _: False,
    writable: Collection[int] = (),
) -> tuple[GraphModule, list[int]]:
    """Expands the calls that `keeps` rejects, given a fake value for each input.

    The graph may write to the inputs at the positions `writable`. Their new values come ahead of its results.
    Returns the new module, and the positions of the inputs that it has such a value for.
    """
    if any(map(depends_on_data, module.graph.nodes)):
        raise NeedsWholeGraphError("a size depends on data")
    expansion = _Expansion(tracer)
    placeholders = module.graph.find_nodes(op="placeholder")
    inputs = [expansion.add_input(*pair) for pair in zip(placeholders, examples, strict=True)]
    expansion.writable = {inputs[i] for i in writable}
    for node in module.graph.nodes:
        if node.op not in ("placeholder", "output"):
            expansion.add(node, keeps(node))
    written = [i for i in sorted(writable) if expansion.latest(inputs[i]) is not inputs[i]]
    results = map_arg(module.graph.output_node().args[0], expansion.operand)
    return expansion.finish((*(expansion.latest(inputs[i]) for i in written), *results)), written


class _Expansion:
    def __init__(self, tracer: Tracer) -> None:
        self.writable: set[Node] = set()  # the latest values of the inputs that may be written
        self._tracer = tracer
        self._graph = Graph()
        self._attributes: dict[str, Any] = {}
        self._values: dict[Node, Any] = {}  # by the nodes of the original graph
        self._sizes: dict[Hashable, Node] = {}  # the first node that computes each symbolic size
        self._renamed: dict[Node, Node] = {}
        self._overwritten: set[Node] = set()  # the bases whose memory has changed

    def add_input(self, placeholder: Node, example: Any) -> Node:
        self._values[placeholder] = node = self._graph.placeholder(placeholder.name)
        return self._typed(node, example)

    def add(self, node: Node, is_kept: bool) -> None:
        if node.op == "get_attr":
            self._values[node] = attribute_of(node)
            if not isinstance(self._values[node], GraphModule):
                raise NeedsWholeGraphError("the graph holds a tensor")
        elif node.target is operator.getitem and isinstance(several := self._values[node.args[0]], Several):
            picked = several.items[node.args[1]]
            self._values[node] = Several(several.kind, picked) if isinstance(picked, tuple) else picked
        elif is_kept:
            self._values[node] = self._copy(node, node.name, self.operand)
        else:
            values = {each: map_leaves(self._values[each], self.latest) for each in node.all_input_nodes}
            self._values[node] = self._inline(node, *self._tracer.trace(node, values))

    def latest(self, value: Any) -> Any:
        """Returns what a value has become after all writes so far."""
        if not isinstance(value, Node):
            return value
        while value in self._renamed:
            value = self._renamed[value]
        if not self._overwritten or base_of(value) not in self._overwritten:
            return value
        if not _always_aliases(value):
            raise NeedsWholeGraphError("a tensor is written through one view and read through another")
        self._renamed[value] = self._copy(value, value.name, self.latest)
        return self._renamed[value]

    def operand(self, node: Node) -> Any:
        """Returns the argument that stands for a node of the original graph."""
        value = self._values[node]
        if isinstance(value, Several):
            raise NeedsWholeGraphError("a sequence is used whole")
        return self._attribute(value) if isinstance(value, GraphModule) else self.latest(value)

    def finish(self, results: tuple[Any, ...]) -> GraphModule:
        self._graph.output(results)
        self._graph.eliminate_dead_code()
        return GraphModule(self._attributes, self._graph)

    def _inline(self, call: Node, trace: Trace, operands: Sequence[Node]) -> Any:
        nodes = list(trace.module.graph.nodes)
        copies = dict(zip(nodes, operands, strict=False))
        body = nodes[len(operands) : -1]
        for node in body:
            example = node.meta.get("val")
            if node.op == "get_attr":
                copies[node] = self._typed(self._attribute(attribute_of(node)), example)
            elif isinstance(example, torch.SymInt) and metadata_of(example) in self._sizes:
                copies[node] = self._sizes[metadata_of(example)]
            else:
                name = call.name if len(body) == 1 else f"{call.name}_{node.name}"
                copies[node] = self._copy(node, name, copies.__getitem__)
        # A trace takes its operands to be disjoint, which matters unless it reads them all before it writes.
        is_atomic = isinstance(call.target, torch._ops.OpOverload) or call.target is operator.setitem
        for position, value in trace.writes.items():
            sharers = sum(base_of(each) is base_of(operands[position]) for each in operands)
            if sharers > 1 and not (is_atomic and len(trace.writes) == 1):
                raise NeedsWholeGraphError("a call writes to memory that it reads through another view")
            self._write(operands[position], copies[value])
        return map_leaves(trace.result, lambda leaf: copies[leaf] if isinstance(leaf, Node) else leaf)

    def _write(self, tensor: Node, value: Node) -> None:
        if tensor.target in _SCATTERS:
            # The call may return the new value, which must remain a view of the tensor that was sliced.
            self._overwritten.add(base_of(value))
            self._renamed[value] = tensor
        while tensor.target in _SCATTERS:
            whole, *part = tensor.args
            scatter = self._graph.call_function(
                _SCATTERS[tensor.target], (whole, value, *part), tensor.kwargs
            )
            tensor, value = whole, self._typed(scatter, whole.meta["val"])
        base = base_of(tensor)
        if not _covers(tensor, base) or _layout(value) != _layout(tensor):
            raise NeedsWholeGraphError("a write changes a part of a tensor, or its layout")
        if tensor in self.writable:
            self.writable.add(value)
        elif base.op != "call_function" or any(base is base_of(each) for each in self.writable):
            raise NeedsWholeGraphError("the graph writes to an input")
        self._overwritten.add(base)
        self._renamed[tensor] = value

    def _copy(self, node: Node, name: str, operand: Callable[[Node], Any]) -> Node:
        arguments, keywords = map_arg((node.args, node.kwargs), operand)
        copy = self._graph.create_node(node.op, node.target, arguments, keywords, name)
        return self._typed(copy, node.meta.get("val"))

    def _attribute(self, value: Any) -> Node:
        name = f"attribute_{len(self._attributes)}"
        self._attributes[name] = value
        return self._graph.create_node("get_attr", name)

    def _typed(self, node: Node, example: Any) -> Node:
        node.meta["val"] = example
        if isinstance(example, torch.SymInt):
            self._sizes.setdefault(metadata_of(example), node)
        return node


def _always_aliases(node: Node) -> bool:
    """Whether a node is a view. A composite, such as `reshape`, may have made a copy instead."""
    maker = node.args[0] if node.target is operator.getitem else node
    return bool(getattr(maker.target, "is_view", False) and not maker.target._can_decompose())


def _covers(view: Node, base: Node) -> bool:
    return view is base or metadata_of(view.meta["val"].numel()) == metadata_of(base.meta["val"].numel())


def _layout(node: Node) -> Hashable:
    """Returns a tensor's sizes and strides, but for those of its axes of extent 1, which address nothing."""
    example = node.meta["val"]
    axes = zip(map(metadata_of, example.shape), map(metadata_of, example.stride()), strict=True)
    return example.dtype, tuple(axis if axis[0] != 1 else 1 for axis in axes)
