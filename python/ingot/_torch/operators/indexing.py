"""Operators that read or write elements at positions which are data.

A negative position counts from the end only where it does in PyTorch: in subscripts, `take` and `index_fill`.
The other operators refuse it, so they say `wraps=False`.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ingot._native import Combiner, DType, Scattering, Term, concat, is_float
from ingot._torch.sizes import LONGEST_AXIS, Number, Shape, Size, clamp, product
from ingot._torch.table import Call, common_dtype, enter_all, examples_of, is_wanted, translates, with_axis


def checked(positions: Term, extent: Size) -> Term:
    """Returns the positions as int64. Computing them fails the run unless they are from 0 to `extent - 1`."""
    return positions.builder.iota(extent).gather(positions, axis=0, wraps=False)


class Subscripts:
    """The tensors in `x[i, :, j]`, as positions of one shape for some axes."""

    def __init__(self, x: Term, indices: Sequence[Term | None]) -> None:
        positions: list[Term | None] = []
        for index in indices:
            if index is not None and index.dtype in (DType.bool, DType.uint8):
                found = index.with_rank(1).nonzero()
                positions += [found.slice(0, axis, 1).flattened() for axis in range(found.shape[0])]  # type: ignore[arg-type]
            else:
                positions.append(None if index is None else index.cast(DType.int64))
        self.axes = [axis for axis, index in enumerate(positions) if index is not None]
        self.positions = [index for index in positions if index is not None]
        self.shape = sum(self.positions[1:], self.positions[0]).shape
        # The order that puts the subscripted axes first.
        self.order = self.axes + [axis for axis in range(x.rank) if axis not in self.axes]
        # Where the positions' axes are in the selection: in place of adjacent axes, and otherwise first.
        self.first_axis = self.axes[0] if self.axes[-1] - self.axes[0] == len(self.axes) - 1 else 0
        rest = [x.shape[axis] for axis in self.order[len(self.axes) :]]
        self.selection = [*rest[: self.first_axis], *self.shape, *rest[self.first_axis :]]

    def points(self) -> Term:
        return concat(
            [index.broadcast(self.shape).unsqueeze(-1) for index in self.positions], len(self.shape)
        )


def exchange(x: Term, first: int, second: int) -> Term:
    """Exchanges the `first` leading axes with the `second` that follow them."""
    return x.transpose([*range(first, first + second), *range(first), *range(first + second, x.rank)])


@translates("index _unsafe_index")
def index(_: Call, x: Term, indices: Sequence[Term | None]) -> Term:
    subscripts = Subscripts(x, indices)
    if len(subscripts.axes) == 1:
        return x.gather(subscripts.positions[0], axis=subscripts.axes[0])
    selected = x.transpose(subscripts.order).gather_points(subscripts.points())
    return exchange(selected, len(subscripts.shape), subscripts.first_axis)


def fitted(values: Term, shape: Shape) -> Term:
    """Values may have more leading axes of extent 1 than what they are assigned to."""
    return values.reshape(values.shape[max(values.rank - len(shape), 0) :]).broadcast(shape)


@translates("index_put _unsafe_index_put")
def index_put(_: Call, x: Term, indices: Sequence[Term | None], values: Term, accumulates: bool) -> Term:
    x = x.widened() if accumulates else x
    values, mask = x.like(values), indices[0]
    if len(indices) == 1 and mask is not None and mask.dtype == DType.bool and product(values.shape) == 1:
        chosen = mask.reshape([*mask.shape, *[1] * (x.rank - mask.rank)])
        return (x + values.reshape([]) if accumulates else values.reshape([])).where(chosen, x)

    subscripts = Subscripts(x, indices)
    updates = fitted(values, subscripts.selection)
    how = Scattering.sum if accumulates else Scattering.replace
    if len(subscripts.axes) == 1:
        axis = subscripts.axes[0]
        updates = updates.reshape([*x.shape[:axis], product(subscripts.shape), *x.shape[axis + 1 :]])
        return x.scatter(subscripts.positions[0].along(axis, x.rank), updates, axis=axis, how=how)
    updates = exchange(updates, subscripts.first_axis, len(subscripts.shape))
    changed = x.transpose(subscripts.order).scatter_points(subscripts.points(), updates, how)
    return changed.transpose([subscripts.order.index(axis) for axis in range(x.rank)])


@translates("index_select")
def index_select(_: Call, x: Term, dim: int, positions: Term) -> Term:
    x, axis = with_axis(x, dim)
    return x.gather(positions.flattened(), axis=axis, wraps=False)


def scattered_slices(how: Scattering, x: Term, dim: int, positions: Term, source: Term) -> Term:
    """Undoes `index_select`. PyTorch's decomposition is `index_put`, which accepts negative positions."""
    x, axis = with_axis(x, dim)
    updates = source.reshape([*x.shape[:axis], product(positions.shape), *x.shape[axis + 1 :]])
    return x.scatter(positions.along(axis, x.rank), updates, axis=axis, how=how, wraps=False)


@translates("index_add")
def index_add(_: Call, x: Term, dim: int, positions: Term, source: Term, alpha: Number) -> Term:
    return scattered_slices(Scattering.sum, x.widened(), dim, positions, source.widened() * alpha)


@translates("index_fill")
def index_fill(_: Call, x: Term, dim: int, positions: Term, value: Term | Number) -> Term:
    """PyTorch's decomposition is `index_copy`, which refuses negative positions."""
    x, axis = with_axis(x, dim)
    updates = x.like(value).broadcast([*x.shape[:axis], product(positions.shape), *x.shape[axis + 1 :]])
    return x.scatter(positions.along(axis, x.rank), updates, axis=axis)


def unpool(axes: int, call: Call, x: Term, positions: Term, *_: object) -> Term:
    """The positions count within the last `axes` axes of the result."""
    first = x.rank - axes
    zeros = call.builder.full(call.shape, 0, x.dtype).flattened(first)
    planes = zeros.scatter(positions.flattened(first), x.flattened(first), axis=first, wraps=False)
    return planes.reshape(call.shape)


@translates("one_hot", unless=lambda node: "without num_classes" if examples_of(node)[1] == -1 else None)
def one_hot(call: Call, labels: Term, classes: Size) -> Term:
    return checked(labels, classes).unsqueeze(-1).equals(call.builder.iota(classes))


def check_one_hot_labels(module: torch.fx.GraphModule) -> None:
    """AOTAutograd turns `one_hot` into a bare comparison, so Dynamo's graph gets the check before that."""
    for node in module.graph.find_nodes(op="call_function", target=torch.nn.functional.one_hot):
        node.target = _checked_one_hot


def _checked_one_hot(input: torch.Tensor, num_classes: int = -1) -> torch.Tensor:
    if num_classes != -1:
        input = torch.arange(num_classes).index_select(0, input.flatten()).view(input.shape)
    return torch.nn.functional.one_hot(input, num_classes)


@translates("gather")
def gather(call: Call, x: Term, dim: int, positions: Term, is_sparse: bool) -> Term:
    if product(positions.shape) == 0:
        return call.builder.full(call.shape, 0, call.dtype)
    x, axis = with_axis(x, dim)
    return x.gather_along(positions.with_rank(1), axis=axis, wraps=False)


def scattered(how: Scattering, x: Term, dim: int, positions: Term, source: Term | Number) -> Term:
    if product(positions.shape) == 0:
        return x
    x, axis = with_axis(x, dim)
    positions, updates = positions.with_rank(1), x.like(source)
    updates = updates.crop(positions.shape) if updates.rank > 0 else updates.broadcast(positions.shape)
    return x.scatter(positions, updates, axis=axis, how=how, wraps=False)


@translates("scatter")
def scatter(
    _: Call, x: Term, dim: int, positions: Term, source: Term | Number, reduce: str | None = None
) -> Term:
    if reduce is None:
        return scattered(Scattering.replace, x, dim, positions, source)
    return scattered(
        Scattering.sum if reduce == "add" else Scattering.product, x.widened(), dim, positions, source
    )


def extreme(dtype: DType, sign: int) -> Number:
    if is_float(dtype):
        return sign * math.inf
    limits = torch.iinfo(getattr(torch, dtype.name))
    return int(limits.max if sign > 0 else limits.min)


@translates("scatter_reduce")
def scatter_reduce(
    call: Call, x: Term, dim: int, positions: Term, source: Term, reduce: str, keeps: bool
) -> Term:
    x = x.widened()
    how, neutral = {
        "sum": (Scattering.sum, 0),
        "mean": (Scattering.sum, 0),
        "prod": (Scattering.product, 1),
        "amax": (Scattering.max, extreme(x.dtype, -1)),
        "amin": (Scattering.min, extreme(x.dtype, 1)),
    }[reduce]
    start = x if keeps else scattered(Scattering.replace, x, dim, positions, neutral)
    total = scattered(how, start, dim, positions, source)
    if reduce != "mean":
        return total
    counts = scattered(Scattering.sum, call.builder.full(x.shape, keeps, x.dtype), dim, positions, 1)
    counts = counts.maximum(1)
    return total / counts if is_float(x.dtype) else (total - total.floor_modulo(counts)) / counts


@translates("masked_scatter")
def masked_scatter(call: Call, x: Term, mask: Term, source: Term) -> Term:
    mask = mask.broadcast(call.shape).flattened()
    # An element that the mask leaves alone reads a zero that is put in front.
    source_indices = mask.cast(DType.int64).cumulate(Combiner.sum, axis=0).where(mask, 0)
    padded = source.flattened().pad(before=[1], after=[0], fill=source.like(0))
    kept = x.broadcast(call.shape).flattened()
    return padded.gather(source_indices, axis=0).where(mask, kept).reshape(call.shape)


@translates("masked_select")
def masked_select(_: Call, x: Term, mask: Term) -> Term:
    shape = x.where(mask, x).shape
    return x.broadcast(shape).flattened().gather(mask.broadcast(shape).flattened().true_positions(), axis=0)


@translates("nonzero")
def nonzero(_: Call, x: Term) -> Term:
    return x.with_rank(1).nonzero().slice(0, 0, x.rank).transpose([1, 0])


@translates("searchsorted")
def search(
    call: Call,
    rows: Term,
    values: Term | Number,
    is_narrow: bool,
    right: bool,
    side: str | None,
    order: Term | None,
) -> Term:
    """A binary search, in which all the values take their steps together."""
    dtype, axis, extent = common_dtype(*examples_of(call.node)[:2]), rows.rank - 1, rows.shape[-1]
    rows = (rows if order is None else rows.gather_along(order, axis=axis, wraps=False)).cast(dtype)
    sought = call.builder.term(values, dtype)
    sought = sought.flattened() if rows.rank == 1 else sought

    def halve(_: Term, step: Term, found: Term) -> list[Term]:
        further = found + step
        last = rows.gather_along(further.minimum(extent) - 1, axis=axis)
        is_past = last > sought if right or side == "right" else last >= sought
        return [step > 1, (step + 1) / 2, found.where(is_past | (further > extent), further)]

    step = call.builder.term(extent, DType.int64)
    start = [step > 0, (step + 1) / 2, step.like(0).broadcast(sought.shape)]
    return call.builder.loop(start, halve)[2].reshape(call.shape)


@translates("bucketize")
def bucketize(call: Call, values: Term | Number, boundaries: Term, is_narrow: bool, right: bool) -> Term:
    return search(call, boundaries, values, is_narrow, right, None, None)


def segment_ids(starts: Term, total: Size) -> Term:
    """Returns, for each index below `total`, how many of the `starts` are at most that index."""
    marks = starts.builder.full([total + 1], 0, DType.int64)
    marks = marks.scatter(
        starts, marks.like(1).broadcast(starts.shape), axis=0, how=Scattering.sum, wraps=False
    )
    return marks.cumulate(Combiner.sum, axis=0).crop([total])


@translates("repeat_interleave.Tensor")
def repeat_interleave(call: Call, counts: Term, stated_total: Size | None) -> Term:
    counts = counts.cast(DType.int64)
    call.builder.read(counts.minimum(0).reduce(Combiner.sum, [0]), 0, 0)
    total = call.builder.read(counts.reduce(Combiner.sum, [0]), 0, LONGEST_AXIS)
    return segment_ids(counts.cumulate(Combiner.sum, axis=0), total)


def refuses_training(node: Any) -> str | None:
    return "in training" if any(is_wanted(node, result) for result in (1, 2, 3)) else None


@translates("_embedding_bag _embedding_bag_forward_only", unless=refuses_training)
def embedding_bag(
    call: Call,
    table: Term,
    positions: Term,
    offsets: Term,
    scales_gradient: bool,
    mode: int,
    is_sparse: bool,
    factors: Term | None,
    has_end: bool,
    padding: int,
) -> list[Term | None]:
    count = call.shape[0]
    rows = table.gather(positions, axis=0, wraps=False).widened()
    rows = rows if factors is None else rows * factors.unsqueeze(1)
    # The first offset must be 0. Adding it changes nothing else, and keeps its check alive.
    first = checked(offsets.crop([clamp(offsets.shape[0], 0, 1)]), 1).reduce(Combiner.sum, [0])
    # One more bag takes the padding.
    bags = (
        (segment_ids(offsets, positions.shape[0]) - 1 + first)
        .where(~positions.equals(padding), count)
        .unsqueeze(1)
    )

    def combined(how: Scattering, neutral: float, updates: Term) -> Term:
        start = call.builder.full([count + 1, updates.shape[1]], neutral, rows.dtype)
        return start.scatter(bags, updates, axis=0, how=how).slice(0, 0, count)

    sizes = combined(Scattering.sum, 0, rows.like(1).broadcast(bags.shape))
    by_mode = [
        lambda: combined(Scattering.sum, 0, rows),
        lambda: combined(Scattering.sum, 0, rows) / sizes.maximum(1),
        lambda: combined(Scattering.max, -math.inf, rows).where(sizes > 0, 0),
    ]
    return [by_mode[mode](), None, None, None]


enter_all(
    {
        "embedding": lambda _, table, positions, *__: table.gather(positions, axis=0, wraps=False),
        "index_copy": lambda _, *operands: scattered_slices(Scattering.replace, *operands),
        "max_unpool2d": partial(unpool, 2),
        "max_unpool3d": partial(unpool, 3),
        "take": lambda _, x, positions: x.flattened().gather(positions, axis=0),
        "scatter_add": lambda _, x, *rest: scattered(Scattering.sum, x.widened(), *rest),
    }
)
