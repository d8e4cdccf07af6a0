"""Operators that combine, or put in order, the elements along some axes."""

import math
from collections.abc import Callable, Sequence

from ingot._builder import Number, Size, Term, product
from ingot._torch.table import Call, enter_all, translates, with_axis

Dims = Sequence[int] | int | None


def axes_of(x: Term, dims: Dims) -> list[int]:
    """No dims stand for all."""
    listed = [dims] if isinstance(dims, int) else dims
    return [dim % x.rank for dim in listed] if listed and x.rank > 0 else list(range(x.rank))


def total(how: str) -> Callable[..., Term]:
    return lambda call, x, dims=None, _=False: x.cast(call.dtype).widened().reduce(how, axes_of(x, dims))


def extreme(how: str) -> Callable[..., Term]:
    return lambda _, x, dims=None, __=False: x.reduce(how, axes_of(x, dims))


def truth(how: str) -> Callable[..., Term]:
    """Here an empty list of dims means what it says."""
    return lambda _, x, dims=None, __=False: x.cast("bool").reduce(
        how, [] if dims == [] else axes_of(x, dims)
    )


def position(lowering: str) -> Callable[..., Term]:
    def translate(_: Call, x: Term, dim: int | None, keeps: bool) -> Term:
        x, axis = with_axis(x, dim)
        return x.widened().lower(lowering, axis=axis)

    return translate


def extreme_with_position(how: str, lowering: str) -> Callable[..., list[Term | None]]:
    return lambda call, *given: [
        extreme(how)(call, *given),
        position(lowering)(call, *given) if call.wants(1) else None,
    ]


def cumulative(how: str) -> Callable[..., Term]:
    def translate(call: Call, x: Term, dim: int) -> Term:
        x, axis = with_axis(x.cast(call.dtype).widened(), dim)
        return x.apply(f"cumulative_{how}", axis=axis)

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
    return [(deviation * deviation).reduce("sum", axes) / freedom.maximum(0), center]


@translates("std_mean.correction")
def spread_and_mean(call: Call, x: Term, dims: Dims, correction: Number | None, keeps: bool) -> list[Term]:
    variance, center = moments(call, x, dims, correction)
    return [variance.apply("sqrt"), center]


def norm(x: Term, order: float, axes: Sequence[int]) -> Term:
    if order == 0:
        return x.like(~x.equals(0)).reduce("sum", axes)
    if math.isinf(order):
        return abs(x).reduce("max", axes).maximum(0) if order > 0 else abs(x).reduce("min", axes)
    if order == 2:
        return (x * x).reduce("sum", axes).apply("sqrt")
    return (abs(x) ** order).reduce("sum", axes) ** (1 / order)


@translates("_cdist_forward")
def distances(call: Call, x: Term, y: Term, order: float, method: int | None = None) -> Term:
    return norm(call.promoted(x).unsqueeze(-2) - call.promoted(y).unsqueeze(-3), order, [-1])


@translates("_pdist_forward")
def distances_within(call: Call, x: Term, order: float) -> Term:
    every = distances(call, x, x, order)
    pairs = (every.positions(0) < every.positions(1)).flattened().apply("find_true", count=call.shape[0])
    return every.flattened().apply("gather", pairs, axis=0)


def first_in_order(x: Term, dim: int, descending: bool, count: Size | None = None) -> list[Term]:
    x, axis = with_axis(x, dim)
    order = x.apply(
        "argsort", axis=axis, count=x.shape[axis] if count is None else count, descending=descending
    )
    return [x.apply("gather_along", order, axis=axis), order]


@translates("kthvalue")
def kth_value(_: Call, x: Term, count: Size, dim: int, keeps: bool) -> list[Term]:
    return [part.slice(dim, count - 1, 1) for part in first_in_order(x, dim, False, count)]


def softmax(apply: Callable[[Term, int], Term]) -> Callable[..., Term]:
    return lambda call, x, dim, _=False: apply(*with_axis(x.cast(call.dtype), dim))


enter_all(
    {
        "sum": total("sum"),
        "prod": total("product"),
        "amax max.default": extreme("max"),
        "amin min.default": extreme("min"),
        "any": truth("max"),
        "all": truth("min"),
        "argmax": position("ArgMax"),
        "argmin": position("ArgMin"),
        "max.dim": extreme_with_position("max", "ArgMax"),
        "min.dim": extreme_with_position("min", "ArgMin"),
        "var.correction": lambda *given: moments(*given)[0],
        "std.correction": lambda *given: spread_and_mean(*given)[0],
        "linalg_vector_norm": lambda call, x, order, dims, _: norm(call.promoted(x), order, axes_of(x, dims)),
        "cumsum": cumulative("sum"),
        "cumprod": cumulative("product"),
        "logcumsumexp": cumulative("log_sum_exp"),
        "sort.default": lambda _, x, dim, descending: first_in_order(x, dim, descending),
        "sort.stable": lambda _, x, __, dim, descending: first_in_order(x, dim, descending),
        "topk": lambda _, x, count, dim, largest, __: first_in_order(x, dim, largest, count),
        "_softmax softmax.int": softmax(lambda x, axis: x.apply("softmax", axis=axis)),
        "_log_softmax log_softmax.int": softmax(lambda x, axis: x.lower("LogSoftmax", axis=axis)),
    }
)
