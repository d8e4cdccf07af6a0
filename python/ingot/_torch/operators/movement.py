"""Operators that move elements to positions that their shapes decide."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ingot._native import Combiner, DType, PadMode, Term, concat, greatest
from ingot._torch.sizes import LONGEST_AXIS, Number, Shape, Size, clamp, is_less, product
from ingot._torch.table import Call, enter_all, examples_of, translates, with_axis


def from_start(position: Size, extent: Size) -> Size:
    """Returns the position counted from the start. A negative `position` counts from the end."""
    position = clamp(position, -LONGEST_AXIS, LONGEST_AXIS) if isinstance(position, int) else position
    return position + extent * is_less(position, 0)


def bound(position: Size | None, extent: Size, otherwise: Size) -> Size:
    return otherwise if position is None else clamp(from_start(position, extent), 0, extent)


@translates("slice")
def slice_axis(call: Call, x: Term, dim: int, start: Size | None, end: Size | None, step: Size) -> Term:
    extent, stated = x.shape[dim], call.example.shape[dim]
    first = bound(start, extent, 0)
    if call.symbols.knows(stated):
        return x.slice(dim, first, call.symbols[stated], step)
    return x.slice(dim, first, (greatest(bound(end, extent, extent) - first, 0) + step - 1) // step, step)


@translates("slice_scatter")
def replace_slice(
    _: Call, x: Term, source: Term, dim: int, start: Size | None, end: Size | None, step: Size
) -> Term:
    axis, source = dim % x.rank, source.cast(x.dtype)
    extent, count = x.shape[axis], source.shape[axis]
    first = bound(start, extent, 0)
    if step != 1:
        return x.scatter(source.positions(axis) * step + first, source, axis=axis)
    rest = x.slice(axis, first + count, extent - first - count)
    return concat([x.slice(axis, 0, first), source, rest], axis)


@translates("select_scatter")
def replace_row(call: Call, x: Term, source: Term, dim: int, index: Size) -> Term:
    return replace_slice(call, x, source.unsqueeze(dim), dim, index, None, 1)


@translates("split_with_sizes")
def split(_: Call, x: Term, sizes: Shape, dim: int) -> list[Term]:
    return x.split(dim % x.rank, sizes)


@translates("cat")
def concatenate(call: Call, tensors: Sequence[Term], dim: int) -> Term:
    # An empty vector may stand among tensors of any rank.
    parts = [part.cast(call.dtype) for part in tensors if part.rank == call.example.ndim]
    return concat(parts, axis=dim % call.example.ndim)


@translates("squeeze")
def squeeze(call: Call, x: Term, dims: int | Sequence[int] | None = None) -> Term:
    """Tracing assumed that no dynamic dim is 1. If one were, PyTorch's result would have a lower rank."""
    reshapes = torch.ops.aten.view.default, torch.ops.aten.reshape.default
    if x.rank > 0 and any(user.target not in reshapes for user in call.node.users):
        for dim in range(x.rank) if dims is None else [dims] if isinstance(dims, int) else dims:
            if not isinstance(extent := x.shape[dim], int):
                complaint = f"the model was exported for a squeeze that leaves axis {dim}, and that axis is 1"
                call.builder.require_at_most(1, greatest(extent - 1, 1 - extent), complaint)
    return x.reshape(call.shape)


@translates("flip")
def flip(_: Call, x: Term, dims: Sequence[int]) -> Term:
    for dim in dims if x.rank > 0 else ():
        x = x.slice(dim, x.shape[dim] - 1, x.shape[dim], -1)
    return x


def margins(x: Term, amounts: Shape) -> tuple[list[Size], list[Size]]:
    """Returns the padding before and after each axis. `amounts` has such pairs, for the last axis first."""
    unpadded: list[Size] = [0] * (x.rank - len(amounts) // 2)
    return [*unpadded, *amounts[-2::-2]], [*unpadded, *amounts[::-2]]


@translates("constant_pad_nd")
def pad(_: Call, x: Term, amounts: Shape, value: Number) -> Term:
    before, after = margins(x, amounts)
    return x.pad(before, after, fill=x.like(value))


def pad_from_inside(mode: PadMode, _: Call, x: Term, amounts: Shape) -> Term:
    """PyTorch pads before it crops, so what a negative amount crops can still be reflected."""
    before, after = margins(x, amounts)
    shape = [first + extent + last for first, extent, last in zip(before, x.shape, after, strict=True)]
    for axis in range(x.rank):
        x = x.pad_from_inside(axis, greatest(before[axis], 0), greatest(after[axis], 0), mode)
    return x.crop(shape, starts=[greatest(0 - amount, 0) for amount in before])


@translates("replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward")
def replication_backward(call: Call, adjoint: Term, x: Term, amounts: Shape) -> Term:
    return call.builder.pull_back(lambda x: pad_from_inside(PadMode.edge, call, x, amounts), [x], adjoint)[0]


def view(x: Term, shape: Shape, starts: Shape, steps: dict[tuple[int, int], Size]) -> Term:
    """`steps` tells how far an axis of `x` moves for each step along an axis of the result."""
    matrix = [steps.get((row, column), 0) for row in range(x.rank) for column in range(len(shape))]
    return x.view(starts=starts, steps=matrix, shape=shape)


def diagonal(x: Term, shape: Shape, offset: int, dim1: int, dim2: int) -> Term:
    rows, columns = dim1 % x.rank, dim2 % x.rank
    others = [axis for axis in range(x.rank) if axis not in (rows, columns)]
    starts = [{rows: max(-offset, 0), columns: max(offset, 0)}.get(axis, 0) for axis in range(x.rank)]
    moves = [*zip(others, range(len(others)), strict=True), (rows, len(others)), (columns, len(others))]
    return view(x, shape, starts, dict.fromkeys(moves, 1))


def replaced(x: Term, part: Callable[[Term], Term], source: Term) -> Term:
    """Returns `x` with `source` in place of the elements that `part` takes from it."""
    indices = part(x.builder.iota(product(x.shape)).reshape(x.shape))
    return x.flattened().scatter(indices.flattened(), x.like(source).flattened(), axis=0).reshape(x.shape)


@translates("diagonal_scatter")
def replace_diagonal(_: Call, x: Term, source: Term, *which: int) -> Term:
    return replaced(x, lambda whole: diagonal(whole, source.shape, *which), source)


@translates("unfold")
def unfold(call: Call, x: Term, dim: int, size: Size, step: Size) -> Term:
    if x.rank == 0:
        return x.broadcast(call.shape)
    x, axis = with_axis(x, dim)
    steps: dict[tuple[int, int], Size] = {(other, other): 1 for other in range(x.rank)}
    return view(x, call.shape, [0] * x.rank, steps | {(axis, axis): step, (axis, x.rank): 1})


@translates("unfold_backward")
def overlap_add(call: Call, frames: Term, shape: Shape, dim: int, size: int, step: int) -> Term:
    """The adjoint of `unfold`. Each block of `step` results sums its piece of the frames that overlap it."""
    if not shape:
        return frames.flattened().reduce(Combiner.sum, [0])
    axis, last, overlap = dim % len(shape), len(shape), (size + step - 1) // step
    blocks = (shape[axis] + step - 1) // step
    before: list[Size] = [0] * frames.rank
    after = [*before[:last], overlap * step - size]
    before[axis], after[axis] = overlap - 1, blocks - frames.shape[axis]
    frames = frames.widened().broadcast([*shape[:axis], frames.shape[axis], *shape[axis + 1 :], size])
    padded = frames.pad(before, after, fill=frames.like(0))
    # The view has [..., blocks, ..., overlap, step]. Later pieces of a block come from earlier frames.
    steps: dict[tuple[int, int], Size] = {(other, other): 1 for other in range(last)}
    steps |= {(axis, last): -1, (last, last): step, (last, last + 1): 1}
    outer = [*shape[:axis], blocks, *shape[axis + 1 :]]
    sums = (
        view(padded, [*outer, overlap, step], before, steps)
        .reduce(Combiner.sum, [last])
        .reshape([*outer, step])
    )
    outer[axis] = blocks * step
    return sums.move_axis(last, axis + 1).reshape(outer).crop(shape)


def memory_order(example: Any) -> list[int] | None:
    """Returns the axes of a tensor from the outermost in memory, if its elements lie there side by side."""
    remaining, order, span = list(range(example.ndim)), list[int](), 1
    while remaining:
        follows = [
            axis
            for axis in remaining
            if statically_known_true(example.shape[axis] == 1)
            or statically_known_true(example.stride(axis) == span)
        ]
        if not follows:
            return None
        axis = min(follows, key=lambda axis: not statically_known_true(example.shape[axis] == 1))
        remaining.remove(axis)
        order.insert(0, axis)
        span *= example.shape[axis]
    return order


def base_of(node: Any) -> Any:
    """Returns the node whose memory a node views, or else the node itself."""
    maker = node.args[0] if node.target is operator.getitem else node
    return base_of(maker.args[0]) if getattr(maker.target, "is_view", False) else node


def refuses_views(node: Any) -> str | None:
    # A file does not record which tensors share memory, so the graph must tell.
    x, base = examples_of(node)[0], base_of(node.args[0]).meta["val"]
    is_whole = memory_order(x) is not None and statically_known_true(
        base.untyped_storage().nbytes() == x.numel() * x.element_size()
    )
    return None if is_whole or statically_known_true(x.numel() == 0) else "of a part of another tensor"


def as_stored(call: Call, x: Term) -> tuple[Term, list[int]]:
    order = memory_order(examples_of(call.node)[0]) or list(range(x.rank))
    return x.transpose(order), order


def strided(memory: Term, shape: Shape, strides: Shape, offset: Size | None) -> Term:
    steps = {(0, axis): stride for axis, stride in enumerate(strides)}
    return view(memory.flattened(), shape, [offset or 0], steps)


@translates("as_strided as_strided_copy", unless=refuses_views)
def as_strided(call: Call, x: Term, shape: Shape, strides: Shape, offset: Size | None) -> Term:
    return strided(as_stored(call, x)[0], shape, strides, offset)


@translates("as_strided_scatter", unless=refuses_views)
def replace_strided(
    call: Call, x: Term, source: Term, shape: Shape, strides: Shape, offset: Size | None
) -> Term:
    stored, order = as_stored(call, x)
    changed = replaced(stored, lambda whole: strided(whole, shape, strides, offset), source)
    return changed.transpose([order.index(axis) for axis in range(x.rank)])


@translates("resize", unless=refuses_views)
def resize(call: Call, x: Term, shape: Shape) -> Term:
    memory = as_stored(call, x)[0].flattened()
    return memory.pad(before=[0], after=[product(shape) - memory.shape[0]], fill=x.like(0)).reshape(shape)


def swap(x: Term, first: int, second: int) -> Term:
    order = list(range(x.rank))
    if x.rank > 1:
        order[first], order[second] = order[second], order[first]
    return x.transpose(order)


enter_all(
    {
        "view.default _unsafe_view reshape flatten.using_ints unflatten.int unsqueeze": (
            lambda call, x, *_: x.reshape(call.shape)
        ),
        "expand": lambda call, x, *_: x.broadcast(call.shape),
        "repeat": lambda _, x, counts: x.with_rank(len(counts)).tile(counts),
        "permute": lambda _, x, dims: x.transpose([dim % x.rank for dim in dims]),
        "transpose": lambda _, x, first, second: swap(x, first, second),
        "t": lambda _, x: swap(x, 0, -1),
        "diagonal": lambda call, x, *which: diagonal(x, call.shape, *which),
        "select": lambda _, x, dim, index: x.slice(dim, from_start(index, x.shape[dim]), 1),
        "reflection_pad1d reflection_pad2d reflection_pad3d": partial(pad_from_inside, PadMode.reflect),
        "replication_pad1d replication_pad2d replication_pad3d": partial(pad_from_inside, PadMode.edge),
        "tril": lambda call, x, diagonal: x.triangle(
            call.builder.term(diagonal, DType.int64), is_upper=False
        ),
        "triu": lambda call, x, diagonal: x.triangle(call.builder.term(diagonal, DType.int64), is_upper=True),
    }
)
