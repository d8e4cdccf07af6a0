"""Traces one call of a graph to ATen's functional operators, and memoizes the trace.

A trace depends only on the function, its constant arguments and the metadata of its operands. So the layers
of a deep model share the traces of the first, and the time of tracing does not grow with their number.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensorMode, dispatch_functionalize
from torch.fx import GraphModule, Node, map_arg
from torch.fx.experimental.proxy_tensor import make_fx

from ingot._torch.operators.movement import base_of
from ingot._torch.scalars import SYMBOLIC


class NeedsWholeGraphError(Exception):
    """A graph cannot be traced one call at a time."""


@dataclass(frozen=True)
class Several:
    """A sequence of values. Its kind matters, since `x.new` tells a torch.Size from a tuple."""

    kind: type
    items: tuple[Any, ...]


def map_leaves(value: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(value, Several):
        return Several(value.kind, tuple(map_leaves(item, function) for item in value.items))
    return function(value)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Several):
        for item in value.items:
            yield from leaves(item)
    else:
        yield value


@dataclass(frozen=True)
class Trace:
    """A functional graph whose placeholders are the operands of a call."""

    module: GraphModule
    result: Any  # a node, a constant or several of them
    writes: Mapping[int, Node]  # the new value of each operand that the call mutates, by its position


class Tracer:
    def __init__(self, fake_mode: FakeTensorMode, rules: Mapping[Any, Any], is_export: bool) -> None:
        self._fake_mode, self._rules, self._is_export = fake_mode, rules, is_export
        self._traces: dict[Hashable, Trace] = {}

    def trace(self, call: Node, values: Mapping[Node, Any]) -> tuple[Trace, list[Node]]:
        """Traces a call, given the values of the nodes that it reads. Returns the trace and its operands.

        The operands are the distinct nodes among the leaves of those values.
        """
        positions: dict[Node, int] = {}

        def describe(leaf: Any) -> Hashable:
            if isinstance(leaf, Node):
                return positions.setdefault(leaf, len(positions)), metadata_of(leaf.meta["val"])
            return leaf if isinstance(leaf, GraphModule) else repr(leaf)

        operands = tuple(map_leaves(value, describe) for value in values.values())
        slots = {node: {position} for position, node in enumerate(values)}  # no argument is itself a set
        key = call.op, call.target, repr(map_arg((call.args, call.kwargs), slots.__getitem__)), operands
        if key not in self._traces:
            self._traces[key] = self._record(call, values, list(positions))
        return self._traces[key], list(positions)

    def _record(self, call: Node, values: Mapping[Node, Any], operands: Sequence[Node]) -> Trace:
        result: Any = None
        written: list[int] = []
        traced: list[Any] = []

        def run(*arguments: Any) -> list[Any]:
            nonlocal result
            given = dict(zip(operands, arguments, strict=True))
            result = _to_several(_apply(call, lambda node: _from_several(values[node], given)))
            written.extend(i for i, each in enumerate(arguments) if _is_written(each, examples[i]))
            traced.extend([*arguments, *leaves(result)])
            return [*leaves(result), *(arguments[i] for i in written)]

        with self._fake_mode, enable_python_dispatcher():
            examples = [_stand_in(operand.meta["val"]) for operand in operands]
            functional = dispatch_functionalize(run, FunctionalTensorMode(export=self._is_export))
            module = make_fx(functional, self._rules)(*examples)
        if any(map(depends_on_data, module.graph.nodes)):
            raise NeedsWholeGraphError("each call would need symbols of its own")
        outputs = iter(module.graph.output_node().args[0])
        result = map_leaves(result, lambda _: next(outputs))
        trace = Trace(module, result, dict(zip(written, outputs, strict=True)))
        if not _keeps_aliasing(trace, traced):
            raise NeedsWholeGraphError("a decomposition changes which tensors share memory")
        return trace


def depends_on_data(node: Node) -> bool:
    """Whether a node defines a symbol whose value only the tensors' elements give."""
    return bool(node.meta.get("unbacked_bindings"))


def metadata_of(example: Any) -> Any:
    """Returns all that tracing can observe of a fake tensor or a number. Comparing it adds no guard."""
    if not isinstance(example, torch.Tensor):
        return example.node.expr if isinstance(example, SYMBOLIC) else example
    sizes = tuple(map(metadata_of, (*example.shape, *example.stride(), example.storage_offset())))
    flags = example.requires_grad, example.is_conj(), example.is_neg()
    return example.dtype, example.fake_device, sizes, flags


def _stand_in(example: Any) -> Any:
    """Returns a distinct object with an example's metadata, but without the elements of a known constant."""
    if not isinstance(example, torch.Tensor):
        return example
    tensor = example.detach().requires_grad_(example.requires_grad)
    tensor.constant = None
    return tensor


def _apply(call: Node, value_of: Callable[[Node], Any]) -> Any:
    arguments, keywords = map_arg((call.args, call.kwargs), value_of)
    if call.op == "call_method":
        return getattr(arguments[0], call.target)(*arguments[1:], **keywords)
    return call.target(*arguments, **keywords)


def _is_written(argument: Any, example: Any) -> bool:
    if not isinstance(argument, torch.Tensor):
        return False
    wrapper = argument.elem
    if (
        torch._functionalize_has_metadata_mutation(wrapper)
        or torch._functionalize_was_storage_changed(wrapper)
        or argument.requires_grad != example.requires_grad
    ):
        raise NeedsWholeGraphError("a call changes more of a tensor than its elements")
    return bool(torch._functionalize_has_data_mutation(wrapper))


def _keeps_aliasing(trace: Trace, traced: Sequence[Any]) -> bool:
    """Whether a trace's operands and results share memory just as the call's did, which are `traced`.

    The decomposition of a call that changes nothing may return its operand in place of a copy.
    """
    if any(base_of(value).op == "placeholder" for value in trace.writes.values()):
        return False
    placeholders = trace.module.graph.find_nodes(op="placeholder")
    nodes = [*(trace.writes.get(*pair) for pair in enumerate(placeholders)), *leaves(trace.result)]
    pairs = {
        (value.elem.untyped_storage(), base_of(node))
        for value, node in zip(traced, nodes, strict=True)
        if isinstance(value, torch.Tensor)
    }
    return len({storage for storage, _ in pairs}) == len({base for _, base in pairs}) == len(pairs)


def _to_several(value: Any) -> Any:
    return Several(type(value), tuple(map(_to_several, value))) if isinstance(value, tuple | list) else value


def _from_several(value: Any, given: Mapping[Node, Any]) -> Any:
    if isinstance(value, Several):
        return value.kind([_from_several(item, given) for item in value.items])
    return given[value] if isinstance(value, Node) else value
