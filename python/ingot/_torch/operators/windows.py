"""Convolution and pooling, and their gradients, which Graph IR derives."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ingot._native import Combiner, Error, Pooling, Scattering, Term, Window
from ingot._torch.sizes import Shape, Size, product
from ingot._torch.table import Call, is_wanted, translates

Amounts = Sequence[int]


def expect_constants(amounts: Amounts) -> None:
    if not all(isinstance(amount, int) for amount in amounts):
        raise Error(f"a window's size, stride, padding, dilation and groups must be constant, not {amounts}")


def per_axis(amounts: Amounts, axes: int) -> list[int]:
    """Repeats a single amount for each axis."""
    expect_constants(amounts)
    return list(amounts) * (axes // len(amounts))


def batched(x: Term, axes: int) -> Term:
    return x.with_rank(axes + 2)


@translates("convolution")
def convolution(
    _: Call,
    x: Term,
    weight: Term,
    bias: Term | None,
    stride: Amounts,
    padding: Amounts,
    dilation: Amounts,
    is_transposed: bool,
    extra: Amounts,
    groups: int,
) -> Term:
    expect_constants([groups])
    axes = weight.rank - 2
    before = after = per_axis(padding, axes)
    if is_transposed:
        after = [pad - more for pad, more in zip(before, per_axis(extra, axes), strict=True)]
    window = Window(per_axis(stride, axes), per_axis(dilation, axes), before, after)
    return (x.convolve_transposed if is_transposed else x.convolve)(weight, bias, window, groups)


@translates("conv1d.default conv2d.default conv3d.default")
def plain_convolution(
    call: Call,
    x: Term,
    weight: Term,
    bias: Term | None,
    stride: Amounts,
    padding: Amounts,
    dilation: Amounts,
    groups: int,
) -> Term:
    return convolution(
        call, x.with_rank(weight.rank), weight, bias, stride, padding, dilation, False, [0], groups
    )


@translates("convolution_backward")
def convolution_backward(
    call: Call, adjoint: Term, x: Term, weight: Term, _: Any, *rest: Any
) -> list[Term | None]:
    *window, wanted = rest

    def forward(x: Term, weight: Term) -> Term:
        return convolution(call, x, weight, None, *window)

    shares = [*call.builder.pull_back(forward, [x, weight], adjoint)]
    shares.append(adjoint.widened().reduce(Combiner.sum, [0, *range(2, adjoint.rank)]))
    return [share if is_wanted else None for share, is_wanted in zip(shares, wanted, strict=True)]


def pooling(
    axes: int, size: Amounts, stride: Amounts, padding: Amounts, dilation: Amounts, rounds_up: bool
) -> Pooling:
    pads = per_axis(padding, axes)
    window = Window(per_axis(stride or size, axes), per_axis(dilation, axes), before=pads, after=pads)
    return Pooling(per_axis(size, axes), window, ceil_mode=rounds_up)


def max_pool(axes: int, _: Call, x: Term, *window: Any) -> Term:
    return batched(x, axes).max_pool(pooling(axes, *window))


def max_pool_with_positions(axes: int, call: Call, x: Term, *window: Any) -> list[Term | None]:
    maxima = max_pool(axes, call, x, *window)
    if not call.wants(1):
        return [maxima, None]
    positions = batched(x, axes).max_pool_positions(maxima, pooling(axes, *window))
    return [maxima, positions.remainder(product(x.shape[-axes:]))]  # PyTorch counts within a plane


def max_pool_backward(axes: int, call: Call, adjoint: Term, x: Term, *rest: Any) -> Term:
    first, positions = x.rank - axes, rest[-1]
    zeros = call.promoted(0).broadcast(x.shape).flattened(first)
    return zeros.scatter(
        positions.flattened(first), zeros.like(adjoint).flattened(first), axis=first, how=Scattering.sum
    ).reshape(x.shape)


def average_pool(
    axes: int,
    _: Shape,
    x: Term,
    size: Amounts,
    stride: Amounts,
    padding: Amounts,
    rounds_up: bool,
    counts_padding: bool,
    divisor: int | None = None,
) -> Term:
    how = pooling(axes, size, stride, padding, [1], rounds_up)
    if divisor is None:
        return batched(x, axes).average_pool(how, counts_padding)
    return batched(x, axes).widened().sum_pool(how) / divisor


def adaptive_windows(x: Term, axis: int, count: Size, how: Combiner, neutral: float) -> Term:
    """Returns the means or maxima of `count` windows that cover an axis, and may overlap."""
    extent, spread = x.shape[axis], x.unsqueeze(axis)
    slot, position = x.builder.iota(count).along(axis, spread.rank), spread.positions(axis + 1)
    start, end = slot * extent / count, (slot * extent + (extent + count - 1)) / count
    totals = spread.where((start <= position) & (position < end), neutral).reduce(how, [axis + 1])
    totals = totals / (end - start) if how is Combiner.sum else totals
    return totals.reshape([*x.shape[:axis], count, *x.shape[axis + 1 :]])


def adaptive_max_pool(call: Call, x: Term, size: Shape) -> list[Term | None]:
    for axis in range(x.rank - len(size), x.rank):
        x = adaptive_windows(x, axis, call.shape[axis], Combiner.max, -math.inf)
    return [x, None]


def refuses_positions(node: Any) -> str | None:
    return "with its indices" if is_wanted(node, 1) else None


def adaptive_average_pool(axes: int, shape: Shape, x: Term, *_: Any) -> Term:
    x, spatial = x.widened(), range(x.rank - axes, x.rank)
    if all(shape[axis] == 1 for axis in spatial):
        return x.mean(spatial)
    if all(shape[axis] != 0 and x.shape[axis] % shape[axis] == 0 for axis in spatial):
        size = [step for axis in spatial if isinstance(step := x.shape[axis] // shape[axis], int)]
        if len(size) == axes:
            return average_pool(axes, shape, x, size, size, [0], False, True)
    for axis in spatial:
        x = adaptive_windows(x, axis, shape[axis], Combiner.sum, 0)
    return x


def forward_of(pool: Callable[..., Term], axes: int) -> Callable[..., Term]:
    return lambda call, x, *window: pool(axes, call.shape, x, *window)


def backward_of(pool: Callable[..., Term], axes: int) -> Callable[..., Term]:
    def translate(call: Call, adjoint: Term, x: Term, *window: Any) -> Term:
        return call.builder.pull_back(lambda x: pool(axes, adjoint.shape, x, *window), [x], adjoint)[0]

    return translate


def enter_pools(axes: int) -> None:
    translates(f"max_pool{axes}d")(functools.partial(max_pool, axes))
    translates(f"max_pool{axes}d_with_indices")(functools.partial(max_pool_with_positions, axes))
    translates(f"avg_pool{axes}d")(forward_of(average_pool, axes))
    translates(f"adaptive_avg_pool{axes}d")(forward_of(adaptive_average_pool, axes))
    if axes > 1:
        translates(f"adaptive_max_pool{axes}d", refuses_positions)(adaptive_max_pool)
        translates(f"_adaptive_avg_pool{axes}d")(forward_of(adaptive_average_pool, axes))
        translates(f"max_pool{axes}d_with_indices_backward")(functools.partial(max_pool_backward, axes))
        translates(f"avg_pool{axes}d_backward")(backward_of(average_pool, axes))
        translates(f"_adaptive_avg_pool{axes}d_backward")(backward_of(adaptive_average_pool, axes))


for spatial_axes in (1, 2, 3):
    enter_pools(spatial_axes)
