"""Operators that compute each element from the operands' elements at its own position."""

import math
import operator
from collections.abc import Callable

import torch

from ingot._native import DType, Term, is_float
from ingot._torch.sizes import Number
from ingot._torch.table import Call, common_dtype, enter_all, examples_of, translates

Operand = Term | Number
Formula = Callable[..., Term]


def promoting(formula: Formula) -> Formula:
    """Translates to a formula of all the arguments, each converted to the dtype in which it computes."""
    return lambda call, *operands: formula(*map(call.promoted, operands))


def exactly(formula: Formula) -> Formula:
    """Translates to a formula that rounds nothing, and so works in the result's own dtype."""
    return lambda call, *operands: formula(*(call.builder.term(x, call.dtype) for x in operands))


def entered(*methods: Formula) -> dict[str, Formula]:
    """Returns entries for methods of Term that have the same names and meanings as ATen's operators."""
    return {method.__name__: promoting(method) for method in methods}


def comparing(formula: Formula) -> Formula:
    def translate(call: Call, x: Operand, y: Operand) -> Term:
        dtype = common_dtype(*examples_of(call.node))
        return formula(call.builder.term(x, dtype), call.builder.term(y, dtype))

    return translate


def rounded(x: Term, how: Formula) -> Term:
    return how(x) if is_float(x.dtype) else x


def truncated(x: Term) -> Term:
    return x.ceil().where(x < 0, x.floor()) if is_float(x.dtype) else x


def copy_sign(x: Term, sign: Term) -> Term:
    return (-abs(x)).where(sign.has_sign_bit(), abs(x))


def hypotenuse(x: Term, y: Term) -> Term:
    longer, shorter = abs(x).maximum(abs(y)), abs(x).minimum(abs(y))
    ratio = (shorter / longer).where(~longer.equals(0), 0)
    is_infinite = abs(x).equals(math.inf) | abs(y).equals(math.inf)
    return (longer * (ratio * ratio + 1).sqrt()).where(~is_infinite, math.inf)


def floor_quotient(x: Term, y: Term) -> Term:
    rest = x.remainder(y)
    borrow = ~rest.equals(0) & ((rest < 0) ^ (y < 0))
    if not is_float(x.dtype):
        return x / y - borrow
    return (x / y).where(y.equals(0), ((x - rest) / y).round() - borrow)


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
        return rounded(x, Term.round)
    return rounded(x * scale, Term.round) / scale if decimals > 0 else rounded(x / scale, Term.round) * scale


@translates("clamp hardtanh")
def clamp(call: Call, x: Term, low: Operand | None, high: Operand | None) -> Term:
    x = x.cast(call.dtype)
    x = x if low is None else x.maximum(low)
    return x if high is None else x.minimum(high)


@translates("elu")
def elu(call: Call, x: Term, alpha: Operand, scale: Operand, input_scale: Operand) -> Term:
    x = call.promoted(x)
    return scaled(scaled(scaled(x, input_scale).expm1(), alpha).where(x < 0, x), scale)


@translates("view.dtype", unless=lambda node: "to another width" if _changes_width(node) else None)
def reinterpret(call: Call, x: Term) -> Term:
    return x.bitcast(call.dtype)


def _changes_width(node: torch.fx.Node) -> bool:
    return bool(node.meta["val"].element_size() != examples_of(node)[0].element_size())


enter_all(
    {
        "_to_copy alias clone lift_fresh lift_fresh_copy": lambda _, x: x,
        "detach": lambda _, x: x.stop_gradient() if is_float(x.dtype) else x,
        "prims::convert_element_type real _conj _conj_physical conj_physical": lambda _, x: x,
        "copy": lambda call, _, source: call.builder.term(source, call.dtype).broadcast(call.shape),
        # Arithmetic.
        "add": lambda call, x, y, alpha: call.promoted(x) + scaled(call.promoted(y), alpha),
        "sub": lambda call, x, y, alpha: call.promoted(x) - scaled(call.promoted(y), alpha),
        "mul": promoting(operator.mul),
        "floor_divide": promoting(floor_quotient),
        "fmod": promoting(Term.remainder),
        "remainder": promoting(Term.floor_modulo),
        "pow": promoting(operator.pow),
        "neg _neg_view": promoting(operator.neg),
        "abs": promoting(operator.abs),
        "reciprocal": promoting(lambda x: 1 / x),
        "sign sgn": promoting(lambda x: x.like(x > 0) - (x < 0)),
        "angle": promoting(lambda x: x.where(x.is_nan(), x.like(x < 0) * math.pi)),
        "copysign": promoting(copy_sign),
        "maximum": exactly(Term.maximum),
        "minimum": exactly(Term.minimum),
        "fmax": promoting(lambda x, y: x.where(y.is_nan() | (x > y), y)),
        "fmin": promoting(lambda x, y: x.where(y.is_nan() | (x < y), y)),
        "floor": lambda _, x: rounded(x, Term.floor),
        "ceil": lambda _, x: rounded(x, Term.ceil),
        "trunc": lambda _, x: truncated(x),
        # Transcendental functions.
        **entered(Term.sqrt, Term.exp, Term.expm1, Term.log, Term.log1p, Term.erf),
        **entered(Term.sin, Term.cos, Term.tan, Term.asin, Term.acos, Term.atan, Term.atan2),
        **entered(Term.sinh, Term.cosh, Term.tanh, Term.asinh, Term.acosh, Term.atanh),
        "rsqrt": promoting(lambda x: 1 / x.sqrt()),
        "ldexp": promoting(lambda x, exponent: x * x.like(2) ** exponent),
        "exp2": promoting(lambda x: x.like(2) ** x),
        "log2": promoting(lambda x: x.log() / math.log(2)),
        "log10": promoting(lambda x: x.log() / math.log(10)),
        "hypot": promoting(hypotenuse),
        # Activations.
        **entered(Term.relu, Term.sigmoid, Term.silu, Term.mish, Term.leaky_relu),
        "gelu": lambda _, x, approximation: x.gelu(by_tanh=approximation == "tanh"),
        "hardsigmoid": promoting(lambda x: x.hard_sigmoid(slope=1 / 6, offset=0.5)),
        "hardswish": promoting(Term.hard_swish),
        "hardshrink_backward softshrink_backward": promoting(
            lambda dy, x, limit: dy.where(~(abs(x) <= limit), 0)
        ),
        # Booleans and bits.
        "eq": comparing(Term.equals),
        "ne": comparing(lambda x, y: ~x.equals(y)),
        **{name: comparing(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
        "isnan": lambda _, x: x.is_nan(),
        "isinf": lambda _, x: abs(x).equals(math.inf) if is_float(x.dtype) else x.is_nan(),
        "signbit": lambda _, x: x.has_sign_bit(),
        "logical_and bitwise_and": exactly(operator.and_),
        "logical_or bitwise_or": exactly(operator.or_),
        "logical_xor bitwise_xor": exactly(operator.xor),
        "logical_not bitwise_not": exactly(operator.invert),
        "bitwise_left_shift __lshift__": exactly(operator.lshift),
        "bitwise_right_shift __rshift__": exactly(operator.rshift),
        "where.self": lambda call, condition, x, y: x.cast(call.dtype).where(condition.cast(DType.bool), y),
    }
)
