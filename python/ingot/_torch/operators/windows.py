"""Convolution and pooling, and their gradients, which Graph IR derives."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ingot._builder import Shape, Size, Term, product
from ingot._native import greatest
from ingot._torch.table import Call, is_wanted, translates

Amounts = Sequence[int]


def per_axis(amounts: Amounts, axes: int) -> list[int]:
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
    axes = weight.rank - 2
    window = {
        "strides": per_axis(stride, axes),
        "pads": per_axis(padding, axes) * 2,
        "dilations": per_axis(dilation, axes),
    }
    if is_transposed:
        window["output_padding"] = per_axis(extra, axes)
    return x.lower("ConvTranspose" if is_transposed else "Conv", weight, bias, group=groups, **window)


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
    shares.append(adjoint.widened().reduce("sum", [0, *range(2, adjoint.rank)]))
    return [share if is_wanted else None for share, is_wanted in zip(shares, wanted, strict=True)]


def pooling(axes: int, size: Amounts, stride: Amounts, padding: Amounts, rounds_up: bool) -> dict[str, Any]:
    return {
        "kernel_shape": per_axis(size, axes),
        "strides": per_axis(stride or size, axes),
        "pads": per_axis(padding, axes) * 2,
        "ceil_mode": rounds_up,
    }


def max_pool(
    axes: int,
    results: int,
    call: Call,
    x: Term,
    size: Amounts,
    stride: Amounts,
    padding: Amounts,
    dilation: Amounts,
    rounds_up: bool,
) -> list[Term]:
    window = pooling(axes, size, stride, padding, rounds_up)
    return call.builder.lower(
        "MaxPool", [batched(x, axes)], results, dilations=per_axis(dilation, axes), **window
    )


def max_pool_with_positions(axes: int, call: Call, x: Term, *window: Any) -> list[Term | None]:
    maxima, *positions = max_pool(axes, 2 if call.wants(1) else 1, call, x, *window)
    # PyTorch counts within a plane.
    return [
        maxima,
        positions[0].apply("remainder", positions[0].like(product(x.shape[-axes:]))) if positions else None,
    ]


def max_pool_backward(axes: int, call: Call, adjoint: Term, x: Term, *rest: Any) -> Term:
    first, positions = x.rank - axes, rest[-1]
    zeros = call.promoted(0).broadcast(x.shape).flattened(first)
    return zeros.apply(
        "scatter_sum", positions.flattened(first), zeros.like(adjoint).flattened(first), axis=first
    ).reshape(x.shape)


def average_pool(
    axes: int,
    shape: Shape,
    x: Term,
    size: Amounts,
    stride: Amounts,
    padding: Amounts,
    rounds_up: bool,
    counts_padding: bool,
    divisor: int | None = None,
) -> Term:
    window = pooling(axes, size, stride, padding, rounds_up)
    if divisor is None:
        return batched(x, axes).lower("AveragePool", count_include_pad=counts_padding, **window)
    size, stride, before = window["kernel_shape"], window["strides"], window["pads"][:axes]
    after = [
        greatest((shape[axis] - 1) * stride[axis] + size[axis] - before[axis] - x.shape[axis], 0)
        for axis in range(-axes, 0)
    ]
    image = batched(x, axes).widened().move_axis(1, -1)
    sums = image.apply(
        "sum_pool", size=size, strides=stride, dilations=[1] * axes, before=before, after=after
    )
    return sums.move_axis(-1, 1) / divisor


def adaptive_runs(x: Term, axis: int, count: Size, how: str, neutral: float) -> Term:
    """The means or maxima of `count` runs that cover an axis, and may overlap."""
    extent, spread = x.shape[axis], x.unsqueeze(axis)
    run, place = x.builder.iota(count).along(axis, spread.rank), spread.positions(axis + 1)
    start, end = run * extent / count, (run * extent + (extent + count - 1)) / count
    totals = spread.where((start <= place) & (place < end), neutral).reduce(how, [axis + 1])
    totals = totals / (end - start) if how == "sum" else totals
    return totals.reshape([*x.shape[:axis], count, *x.shape[axis + 1 :]])


def adaptive_max_pool(call: Call, x: Term, size: Shape) -> list[Term | None]:
    for axis in range(x.rank - len(size), x.rank):
        x = adaptive_runs(x, axis, call.shape[axis], "max", -math.inf)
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
        x = adaptive_runs(x, axis, shape[axis], "sum", 0)
    return x


def forward_of(pool: Callable[..., Term], axes: int) -> Callable[..., Term]:
    return lambda call, x, *window: pool(axes, call.shape, x, *window)


def backward_of(pool: Callable[..., Term], axes: int) -> Callable[..., Term]:
    def translate(call: Call, adjoint: Term, x: Term, *window: Any) -> Term:
        return call.builder.pull_back(lambda x: pool(axes, adjoint.shape, x, *window), [x], adjoint)[0]

    return translate


def enter_pools(axes: int) -> None:
    translates(f"max_pool{axes}d")(lambda *given: max_pool(axes, 1, *given)[0])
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
