"""Operators that compute each element from the operands' elements at its own position."""

import math
import operator
from collections.abc import Callable

import torch

from ingot._builder import Number, Term, is_float
from ingot._torch.table import Call, common_dtype, enter_all, examples_of, translates

Operand = Term | Number
Formula = Callable[..., Term]


def promoting(formula: Formula) -> Formula:
    """All its arguments are operands."""
    return lambda call, *operands: formula(*map(call.promoted, operands))


def function(name: str) -> Formula:
    return promoting(lambda x, *others: x.apply(name, *others))


def lowering(name: str) -> Formula:
    return promoting(lambda x, *others: x.lower(name, *others))


def exactly(name: str) -> Formula:
    """A function that rounds nothing, and so works in the result's own dtype."""
    return lambda call, *operands: call.builder.apply(
        name, *(call.builder.term(x, call.dtype) for x in operands)
    )


def comparing(formula: Formula) -> Formula:
    def translate(call: Call, x: Operand, y: Operand) -> Term:
        dtype = common_dtype(*examples_of(call.node))
        return formula(call.builder.term(x, dtype), call.builder.term(y, dtype))

    return translate


def rounded(x: Term, how: str) -> Term:
    return x.apply(how) if is_float(x.dtype) else x


def truncated(x: Term) -> Term:
    return x.apply("ceil").where(x < 0, x.apply("floor")) if is_float(x.dtype) else x


def is_nan(x: Term) -> Term:
    return ~x.equals(x)


def has_sign_bit(x: Term) -> Term:
    if not is_float(x.dtype):
        return x < 0
    wide = x.widened()
    return wide.apply("bitcast", **{"from": wide.dtype, "to": wide.dtype.replace("float", "int")}) < 0


def copy_sign(x: Term, sign: Term) -> Term:
    return (-abs(x)).where(has_sign_bit(sign), abs(x))


def arctangent(y: Term, x: Term) -> Term:
    # Two zeros, or two infinities, have no quotient.
    slope = abs(y).minimum(1).where(abs(x).equals(abs(y)) & (y.equals(0) | (abs(y) > 1)), abs(y / x))
    angle = slope.apply("atan")
    return copy_sign((math.pi - angle).where(has_sign_bit(x), angle), y)


def hypotenuse(x: Term, y: Term) -> Term:
    longer, shorter = abs(x).maximum(abs(y)), abs(x).minimum(abs(y))
    ratio = (shorter / longer).where(~longer.equals(0), 0)
    is_infinite = abs(x).equals(math.inf) | abs(y).equals(math.inf)
    return (longer * (ratio * ratio + 1).apply("sqrt")).where(~is_infinite, math.inf)


def floor_quotient(x: Term, y: Term) -> Term:
    rest = x.apply("remainder", y)
    borrow = ~rest.equals(0) & ((rest < 0) ^ (y < 0))
    if not is_float(x.dtype):
        return x / y - borrow
    return (x / y).where(y.equals(0), ((x - rest) / y).apply("round") - borrow)


def scaled(x: Term, factor: Operand) -> Term:
    return x if factor == 1 else x * factor


@translates("div")
def divide(call: Call, x: Operand, y: Operand, rounding: str | None = None) -> Term:
    x, y = call.promoted(x), call.promoted(y)
    if rounding == "floor":
        return floor_quotient(x, y)
    return truncated((x / y).cast(call.dtype)) if rounding == "trunc" else x / y


@translates("round")
def round_to_even(call: Call, x: Term, decimals: int = 0) -> Term:
    x, scale = call.promoted(x), 10.0 ** abs(decimals)
    if decimals == 0:
        return rounded(x, "round")
    return rounded(x * scale, "round") / scale if decimals > 0 else rounded(x / scale, "round") * scale


@translates("clamp hardtanh")
def clamp(call: Call, x: Term, low: Operand | None, high: Operand | None) -> Term:
    x = x.cast(call.dtype)
    x = x if low is None else x.maximum(low)
    return x if high is None else x.minimum(high)


@translates("elu")
def elu(call: Call, x: Term, alpha: Operand, scale: Operand, input_scale: Operand) -> Term:
    x = call.promoted(x)
    return scaled(scaled(scaled(x, input_scale).apply("expm1"), alpha).where(x < 0, x), scale)


@translates("view.dtype", unless=lambda node: "to another width" if _changes_width(node) else None)
def reinterpret(call: Call, x: Term) -> Term:
    return x.apply("bitcast", **{"from": x.dtype, "to": call.dtype})


def _changes_width(node: torch.fx.Node) -> bool:
    return bool(node.meta["val"].element_size() != examples_of(node)[0].element_size())


enter_all(
    {
        "_to_copy alias clone lift_fresh lift_fresh_copy": lambda _, x: x,
        "detach": lambda _, x: x.apply("stop_gradient") if is_float(x.dtype) else x,
        "prims::convert_element_type real _conj _conj_physical conj_physical": lambda _, x: x,
        "copy": lambda call, _, source: call.builder.term(source, call.dtype).broadcast(call.shape),
        # Arithmetic.
        "add": lambda call, x, y, alpha: call.promoted(x) + scaled(call.promoted(y), alpha),
        "sub": lambda call, x, y, alpha: call.promoted(x) - scaled(call.promoted(y), alpha),
        "mul": function("multiply"),
        "floor_divide": promoting(floor_quotient),
        "fmod": function("remainder"),
        "remainder": lowering("Mod"),
        "pow": function("power"),
        "neg _neg_view": function("negate"),
        "abs": function("absolute"),
        "reciprocal": promoting(lambda x: 1 / x),
        "sign sgn": promoting(lambda x: x.like(x > 0) - (x < 0)),
        "angle": promoting(lambda x: x.where(is_nan(x), x.like(x < 0) * math.pi)),
        "copysign": promoting(copy_sign),
        "maximum": exactly("maximum"),
        "minimum": exactly("minimum"),
        "fmax": promoting(lambda x, y: x.where(is_nan(y) | (x > y), y)),
        "fmin": promoting(lambda x, y: x.where(is_nan(y) | (x < y), y)),
        "floor": lambda _, x: rounded(x, "floor"),
        "ceil": lambda _, x: rounded(x, "ceil"),
        "trunc": lambda _, x: truncated(x),
        # Transcendental functions.
        **{name: function(name) for name in ("sqrt", "exp", "expm1", "log", "log1p", "erf")},
        **{name: function(name) for name in ("sin", "cos", "atan", "tanh")},
        **{name: lowering(name.title()) for name in ("tan", "asin", "acos", "sinh", "cosh")},
        **{name: lowering(name.title()) for name in ("asinh", "acosh", "atanh")},
        "rsqrt": promoting(lambda x: 1 / x.apply("sqrt")),
        "ldexp": promoting(lambda x, exponent: x * x.like(2) ** exponent),
        "exp2": promoting(lambda x: x.like(2) ** x),
        "log2": promoting(lambda x: x.apply("log") / math.log(2)),
        "log10": promoting(lambda x: x.apply("log") / math.log(10)),
        "atan2": promoting(arctangent),
        "hypot": promoting(hypotenuse),
        # Activations.
        **{name: function(name) for name in ("relu", "sigmoid", "silu")},
        "gelu": lambda _, x, approximation: x.apply("gelu", by_tanh=approximation == "tanh"),
        "leaky_relu": promoting(lambda x, slope: (x * slope).where(x < 0, x)),
        "hardsigmoid": promoting(lambda x: x.lower("HardSigmoid", alpha=1 / 6)),
        "hardswish": lowering("HardSwish"),
        "hardshrink_backward softshrink_backward": promoting(
            lambda dy, x, limit: dy.where(~(abs(x) <= limit), 0)
        ),
        "mish": lowering("Mish"),
        # Truths and bits.
        "eq": comparing(Term.equals),
        "ne": comparing(lambda x, y: ~x.equals(y)),
        **{name: comparing(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
        "isnan": lambda _, x: is_nan(x),
        "isinf": lambda _, x: abs(x).equals(math.inf) if is_float(x.dtype) else is_nan(x),
        "signbit": lambda _, x: has_sign_bit(x),
        **{f"logical_{name} bitwise_{name}": exactly(name) for name in ("and", "or", "xor", "not")},
        "bitwise_left_shift __lshift__": exactly("shift_left"),
        "bitwise_right_shift __rshift__": exactly("shift_right"),
        "where.self": lambda call, condition, x, y: x.cast(call.dtype).where(condition.cast("bool"), y),
    }
)
