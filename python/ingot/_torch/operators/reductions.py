"""Operators that combine, or put in order, the elements along some axes."""

import math
from collections.abc import Callable, Sequence

from ingot._native import Combiner, DType, Term
from ingot._torch.sizes import Number, Size, product
from ingot._torch.table import Call, enter_all, translates, with_axis

Dims = Sequence[int] | int | None


def axes_of(x: Term, dims: Dims) -> list[int]:
    """None, or an empty list, stands for all the axes."""
    listed = [dims] if isinstance(dims, int) else dims
    return [dim % x.rank for dim in listed] if listed and x.rank > 0 else list(range(x.rank))


def total(how: Combiner) -> Callable[..., Term]:
    return lambda call, x, dims=None, _=False: x.cast(call.dtype).widened().reduce(how, axes_of(x, dims))


def extreme(how: Combiner) -> Callable[..., Term]:
    return lambda _, x, dims=None, __=False: x.reduce(how, axes_of(x, dims))


def logical(how: Combiner) -> Callable[..., Term]:
    """Translates `any` and `all`, for which an empty list of dims means none."""
    return lambda _, x, dims=None, __=False: x.cast(DType.bool).reduce(
        how, [] if dims == [] else axes_of(x, dims)
    )


def position(how: Combiner) -> Callable[..., Term]:
    def translate(_: Call, x: Term, dim: int | None, keeps: bool) -> Term:
        x, axis = with_axis(x, dim)
        return x.widened().position_of_extreme(how, axis)

    return translate


def extreme_with_position(how: Combiner) -> Callable[..., list[Term | None]]:
    return lambda call, *given: [
        extreme(how)(call, *given),
        position(how)(call, *given) if call.wants(1) else None,
    ]


def cumulative(how: Combiner) -> Callable[..., Term]:
    def translate(call: Call, x: Term, dim: int) -> Term:
        x, axis = with_axis(x.cast(call.dtype).widened(), dim)
        return x.cumulate(how, axis)

    return translate


@translates("mean")
def mean(call: Call, x: Term, dims: Dims = None, keeps: bool = False) -> Term:
    return call.promoted(x).mean(axes_of(x, dims))


@translates("var_mean.correction")
def moments(call: Call, x: Term, dims: Dims, correction: Number | None, keeps: bool = False) -> list[Term]:
    x, axes = call.promoted(x), axes_of(x, dims)
    center = x.mean(axes)
    freedom = x.like(product([x.shape[axis] for axis in axes])) - (1 if correction is None else correction)
    deviation = x - center
    return [(deviation * deviation).reduce(Combiner.sum, axes) / freedom.maximum(0), center]


@translates("std_mean.correction")
def spread_and_mean(call: Call, x: Term, dims: Dims, correction: Number | None, keeps: bool) -> list[Term]:
    variance, center = moments(call, x, dims, correction)
    return [variance.sqrt(), center]


def norm(x: Term, order: float, axes: Sequence[int]) -> Term:
    if order == 0:
        return x.like(~x.equals(0)).reduce(Combiner.sum, axes)
    if math.isinf(order):
        return (
            abs(x).reduce(Combiner.max, axes).maximum(0) if order > 0 else abs(x).reduce(Combiner.min, axes)
        )
    if order == 2:
        return (x * x).reduce(Combiner.sum, axes).sqrt()
    return (abs(x) ** order).reduce(Combiner.sum, axes) ** (1 / order)


@translates("_cdist_forward")
def distances(call: Call, x: Term, y: Term, order: float, method: int | None = None) -> Term:
    return norm(call.promoted(x).unsqueeze(-2) - call.promoted(y).unsqueeze(-3), order, [-1])


@translates("_pdist_forward")
def distances_within(call: Call, x: Term, order: float) -> Term:
    every = distances(call, x, x, order)
    pairs = (every.positions(0) < every.positions(1)).flattened().find_true(count=call.shape[0])
    return every.flattened().gather(pairs, axis=0)


def first_in_order(x: Term, dim: int, descending: bool, count: Size | None = None) -> list[Term]:
    x, axis = with_axis(x, dim)
    return x.top_k(axis, x.shape[axis] if count is None else count, descending)


@translates("kthvalue")
def kth_value(_: Call, x: Term, count: Size, dim: int, keeps: bool) -> list[Term]:
    return [part.slice(dim, count - 1, 1) for part in first_in_order(x, dim, False, count)]


def softmax(apply: Callable[[Term, int], Term]) -> Callable[..., Term]:
    return lambda call, x, dim, _=False: apply(*with_axis(x.cast(call.dtype), dim))


enter_all(
    {
        "sum": total(Combiner.sum),
        "prod": total(Combiner.product),
        "amax max.default": extreme(Combiner.max),
        "amin min.default": extreme(Combiner.min),
        "any": logical(Combiner.max),
        "all": logical(Combiner.min),
        "argmax": position(Combiner.max),
        "argmin": position(Combiner.min),
        "max.dim": extreme_with_position(Combiner.max),
        "min.dim": extreme_with_position(Combiner.min),
        "var.correction": lambda *given: moments(*given)[0],
        "std.correction": lambda *given: spread_and_mean(*given)[0],
        "linalg_vector_norm": lambda call, x, order, dims, _: norm(call.promoted(x), order, axes_of(x, dims)),
        "cumsum": cumulative(Combiner.sum),
        "cumprod": cumulative(Combiner.product),
        "logcumsumexp": cumulative(Combiner.log_sum_exp),
        "sort.default": lambda _, x, dim, descending: first_in_order(x, dim, descending),
        "sort.stable": lambda _, x, __, dim, descending: first_in_order(x, dim, descending),
        "topk": lambda _, x, count, dim, largest, __: first_in_order(x, dim, largest, count),
        "_softmax softmax.int": softmax(Term.softmax),
        "_log_softmax log_softmax.int": softmax(Term.log_softmax),
    }
)
