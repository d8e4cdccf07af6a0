"""Compiles a segment, a graph that Ingot supports whole, to functions that read dense tensors in place.

Ingot's arrays are row-major, and a dense tensor of any other layout is a transpose of such an array. So the
graph takes and gives each tensor with its axes in the order in which its metadata lays them out in memory,
and transposes it inside, where that costs little or cancels. `row_major` copies an argument only if it is not
dense and aligned, or has a pending conjugation or negation.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils.dlpack import to_dlpack

from ingot import Error, Model, Program, _native
from ingot._torch.graph import Input, row_major, translate
from ingot._torch.operators.movement import base_of
from ingot._torch.table import arguments_of

aten = torch.ops.aten

Compiler = Callable[[Program], Model]
# A tensor's axes, from the outermost in memory, or None if it is row-major.
Order = list[int] | None

# NumPy lacks these floats, so they come back as integers.
_BITS = {torch.bfloat16: torch.int16} | dict.fromkeys(
    [torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.float8_e5m2fnuz], torch.int8
)


@dataclass(frozen=True)
class Function:
    """A compiled segment. It takes all the inputs, and ignores those that were compiled as constants."""

    model: Model
    compiled: "_native.Compiled"
    readers: Sequence[tuple[int, Callable[[Any], Any]]]  # by the positions of the arguments
    wrappers: Sequence[Callable[[Any], Any]]

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        results = self.model(*[read(arguments[i]) for i, read in self.readers])
        if len(self.wrappers) == 1:
            return [self.wrappers[0](results)]
        return [wrap(result) for wrap, result in zip(self.wrappers, results, strict=True)]


class Segment:
    def __init__(self, module: GraphModule, compiler: Compiler) -> None:
        self._module, self._compiler = module, compiler
        self._inputs = module.graph.find_nodes(op="placeholder")
        self.examples = [node.meta["val"] for node in self._inputs]
        self._addressed = _addressed_inputs(module)
        self._input_orders = [_permute_input(node) for node in self._inputs]
        output = module.graph.output_node()
        self._wrappers = [_permute_result(output, node) for node in output.args[0]]

    def compile(self, constants: Mapping[int, torch.Tensor]) -> Function:
        inputs = [
            Input(node.name, _permuted(constants[i], self._input_orders[i]) if i in constants else None)
            for i, node in enumerate(self._inputs)
        ]
        model = self._compiler(translate(self._module, inputs))
        positions = {each.name: i for i, each in enumerate(inputs)}
        taken = [positions[port.name] for port in model.inputs]
        readers = [(i, _reader(self._inputs[i], self._input_orders[i])) for i in taken]
        readers = [
            (i, _requiring_zero_offset(read) if self._inputs[i] in self._addressed else read)
            for i, read in readers
        ]
        return Function(model, _native.compiled_of(model), readers, self._wrappers)


def _reader(node: Node, order: Order) -> Callable[[Any], Any]:
    """Returns the function that converts an argument for Ingot: a tensor becomes a DLPack capsule.

    A capsule is quicker than `numpy()`, which would also make the caller's storage impossible to resize.
    """
    if not isinstance(node.meta["val"], torch.Tensor):
        return lambda number: number
    if node.meta["val"].is_complex():
        return lambda tensor: to_dlpack(torch.view_as_real(row_major(_permuted(tensor, order))))
    if order is None:
        return lambda tensor: to_dlpack(row_major(tensor))
    return lambda tensor: to_dlpack(row_major(tensor.permute(order)))


def _addressed_inputs(module: GraphModule) -> set[Node]:
    """Returns the tensors that the graph addresses by an offset from the start of their storage."""
    strided = aten.as_strided.default, aten.as_strided_copy.default, aten.as_strided_scatter.default
    return {
        base_of(node.args[0])
        for node in module.graph.nodes
        if node.target in strided and arguments_of(node)[-1] is not None
    }


def _requiring_zero_offset(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wraps a reader so that it refuses a tensor whose storage offset is not 0.

    The traced tensor had offset 0, and Dynamo does not check that later arguments do.
    """

    def checked(tensor: torch.Tensor) -> Any:
        if tensor.storage_offset() != 0:
            raise Error("as_strided with an offset is given a part of another tensor; clone the part")
        return read(tensor)

    return checked


def _permute_input(node: Node) -> Order:
    """Rewrites the graph to take this input with its axes in memory order, and returns that order."""
    value = node.meta["val"]
    if (order := _memory_order(value)) is not None:
        with node.graph.inserting_after(node.graph.find_nodes(op="placeholder")[-1]):
            restored = node.graph.call_function(aten.permute.default, (node, _inverse(order)))
        node.replace_all_uses_with(restored, lambda user: user is not restored)
        restored.meta["val"], node.meta["val"] = value, value.permute(order)
    return order


def _permute_result(output: Node, node: Node) -> Callable[[Any], Any]:
    """Rewrites the graph to return this result with its axes in memory order, and a narrow float as bits.

    Returns the function that converts the resulting array to the value that PyTorch expects.
    """
    value = node.meta["val"]
    if not isinstance(value, torch.Tensor):
        return lambda array: array.item()
    if (bits := _BITS.get(value.dtype)) is not None:
        of_bits = _permute_result(output, _apply_to_result(output, node, aten.view.dtype, bits))
        return lambda array: of_bits(array).view(value.dtype)
    order = _memory_order(value)
    axes = order and _inverse(order)
    if order is not None:
        _apply_to_result(output, node, aten.permute.default, order)
    if value.is_complex():
        return lambda pairs: _permuted(torch.view_as_complex(torch.from_numpy(pairs)), axes)
    return torch.from_numpy if axes is None else lambda array: torch.from_numpy(array.transpose(axes))


def _apply_to_result(output: Node, result: Node, target: Any, argument: object) -> Node:
    """Applies an operator to one of the graph's results."""
    with output.graph.inserting_before(output):
        node = output.graph.call_function(target, (result, argument))
    node.meta["val"] = target(result.meta["val"], argument)
    output.replace_input_with(result, node)
    return node


def _memory_order(value: object) -> Order:
    if not isinstance(value, torch.Tensor):
        return None
    if value.device.type != "cpu":
        raise Error(f"Ingot's back end takes tensors on the CPU, and one is on {value.device}")
    strides = list(map(_sample_size, value.stride()))
    # An axis of extent 1 or of stride 0 stays where it is.
    strided_axes = [
        axis for axis, size in enumerate(value.shape) if _sample_size(size) > 1 and strides[axis] > 0
    ]
    sorted_axes = dict(zip(strided_axes, sorted(strided_axes, key=lambda axis: -strides[axis]), strict=True))
    order = [sorted_axes.get(axis, axis) for axis in range(value.ndim)]
    return None if order == sorted(order) else order


def _sample_size(size: int | torch.SymInt) -> int:
    """Returns a size or stride as an integer that is fit for sorting, with each symbol replaced by 4096.

    Strides are products of sizes, so any large value orders them. Comparing SymInts would add guards.
    """
    if isinstance(size, int):
        return size
    expression = size.node.expr
    return int(expression.subs(dict.fromkeys(expression.free_symbols, 1 << 12)))


def _inverse(order: list[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


def _permuted(tensor: torch.Tensor, order: Order) -> torch.Tensor:
    return tensor.detach() if order is None else tensor.detach().permute(order)
