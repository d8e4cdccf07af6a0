"""Random operators, on the lowerings that all importers share.

Only exported programs use these. Under torch.compile a node that draws numbers runs in PyTorch, so that
`torch.manual_seed` governs it.
"""

import math
from typing import Any

from ingot._builder import Builder, Number, Shape, Term, arithmetic, product
from ingot._torch.operators.control import require
from ingot._torch.table import Call, arguments_of, enter_all, translates

Operand = Term | Number


def like_result(call: Call) -> Term:
    """Zeros of the result's shape, in the dtype in which it is computed."""
    return call.builder.full(call.shape, 0, "float64" if call.dtype == "float64" else "float32")


def unit_uniform(call: Call) -> Term:
    """Neither 0 nor 1 is ever drawn."""
    return like_result(call).lower("RandomUniformLike")


def random_bits(builder: Builder, shape: Shape) -> Term:
    counters = builder.iota(product(shape)).cast("uint64")
    return builder.apply("random_key").apply("fold_in", counters).reshape(shape)


def require_all(call: Call, holds: Term, message: str) -> None:
    require(call, holds.flattened().reduce("min", [0]), message)


def dropped(x: Term, probability: Operand) -> list[Term]:
    """Dropout in training mode: its result, and the mask of what it keeps."""
    ratio = x.builder.term(probability, arithmetic(x.dtype))
    return x.builder.lower("Dropout", [x, ratio, x.builder.term(True, "bool")], 2)


def drops(node: Any) -> bool:
    _, probability, training = arguments_of(node)
    return bool(probability != 0) and training is not False


@translates("native_dropout", draws=drops)
def dropout(call: Call, x: Term, probability: Operand, _: bool | None) -> list[Term]:
    return dropped(x, probability) if drops(call.node) else [x, call.builder.full(x.shape, True, "bool")]


@translates("uniform")
def uniform(call: Call, _: object, low: float, high: float, *__: object) -> Term:
    zeros = call.builder.full(call.shape, 0, call.dtype)
    return zeros.lower("RandomUniformLike", low=float(low), high=float(high))


@translates("normal")
def normal(call: Call, mean: Operand, deviation: Operand, *_: object) -> Term:
    if isinstance(deviation, Term):
        require_all(call, deviation >= 0, "normal needs deviations of at least 0")
    return like_result(call).lower("RandomNormalLike") * deviation + mean


@translates("randint")
def randint(call: Call, *arguments: Any) -> Term:
    """The bounds come first, and the lower one may be left out."""
    bounds = [call.builder.term(each, "int64") for each in arguments if isinstance(each, Operand)]
    low, high = bounds if len(bounds) == 2 else (call.builder.term(0, "int64"), bounds[0])
    return (
        random_bits(call.builder, call.shape).apply("remainder", (high - low).cast("uint64")).cast("int64")
        + low
    )


@translates("randperm")
def randperm(call: Call, *_: object) -> Term:
    return random_bits(call.builder, call.shape).cast("int64").apply("argsort", axis=0, count=call.shape[0])


@translates("bernoulli.p bernoulli.Tensor")
def bernoulli(call: Call, _: Term, probability: Operand, *__: object) -> Term:
    if isinstance(probability, Term):
        require_all(
            call, (probability >= 0) & (probability <= 1), "bernoulli needs probabilities from 0 to 1"
        )
    return like_result(call).like(probability).broadcast(call.shape).lower("Bernoulli")


@translates("multinomial")
def multinomial(call: Call, weights: Term, samples: int, replacement: bool, *_: object) -> Term:
    weights = weights.widened().with_rank(2)
    require_all(
        call,
        (weights >= 0) & (weights < math.inf) & (weights.reduce("max", [1]) > 0),
        "multinomial needs weights that are finite, not negative, and not all 0 in any row",
    )
    logits = weights.apply("log")
    if replacement:
        return logits.lower("Multinomial", sample_size=samples)
    # The classes that are greatest under Gumbel noise are a sample without replacement.
    scores = logits - (-logits.lower("RandomUniformLike").apply("log")).apply("log")
    return scores.apply("argsort", axis=1, count=samples, descending=True)


@translates("exponential")
def exponential(call: Call, _: Term, rate: float, *__: object) -> Term:
    return unit_uniform(call).apply("log") / -rate


@translates("geometric")
def geometric(call: Call, _: Term, probability: float, *__: object) -> Term:
    return (unit_uniform(call).apply("log") / math.log1p(-probability)).apply("ceil")


@translates("cauchy")
def cauchy(call: Call, _: Term, median: float, scale: float, *__: object) -> Term:
    return ((unit_uniform(call) - 0.5) * math.pi).lower("Tan") * scale + median


@translates("rrelu", draws=lambda node: arguments_of(node)[3])
def rrelu(call: Call, x: Term, low: float, high: float, training: bool, *_: object) -> Term:
    slope = x.like((low + high) / 2).broadcast(x.shape)
    slope = uniform(call, x, low, high).apply("if_training", slope) if training else slope
    return x.where(x > 0, x * slope)


enter_all(
    {
        "rand rand_like": lambda call, *_: uniform(call, None, 0, 1),
        "randn randn_like": lambda call, *_: normal(call, 0, 1),
        "normal_functional": lambda call, _, *arguments: normal(call, *arguments),
        "log_normal": lambda call, _, *arguments: normal(call, *arguments).apply("exp"),
        "randint_like": lambda call, _, *arguments: randint(call, *arguments),
        "bernoulli": lambda call, probabilities, *_: bernoulli(call, probabilities, probabilities),
    }
)
