"""Random operators, on the lowerings that all importers share.

Only exported programs use these. Under torch.compile a node that draws numbers runs in PyTorch, so that
`torch.manual_seed` governs it.
"""

import math
from typing import Any

from ingot._native import Builder, Combiner, DType, Term, arithmetic
from ingot._torch.operators.control import require
from ingot._torch.sizes import Number, Shape, product
from ingot._torch.table import Call, arguments_of, enter_all, translates

Operand = Term | Number


def real_dtype(call: Call) -> DType:
    """Returns the dtype in which the result's numbers are drawn."""
    return DType.float64 if call.dtype == DType.float64 else DType.float32


def unit_uniform(call: Call) -> Term:
    """Neither 0 nor 1 is ever drawn."""
    return call.builder.random_key().random_uniform(real_dtype(call), call.shape, low=0, high=1)


def random_bits(builder: Builder, shape: Shape) -> Term:
    counters = builder.iota(product(shape)).cast(DType.uint64)
    return builder.random_key().fold_in(counters).reshape(shape)


def require_all(call: Call, holds: Term, message: str) -> None:
    require(call, holds.flattened().reduce(Combiner.min, [0]), message)


def dropped(x: Term, probability: Operand) -> list[Term]:
    """Applies dropout in training mode. Returns its result, and the mask of what it keeps."""
    ratio = x.builder.term(probability, arithmetic(x.dtype))
    dropout = x.builder.random_key().dropout(x, ratio)
    return [
        dropout.result.if_training(x),
        dropout.mask.if_training(x.builder.full(x.shape, True, DType.bool)),
    ]


def drops(node: Any) -> bool:
    _, probability, training = arguments_of(node)
    return bool(probability != 0) and training is not False


@translates("native_dropout", draws=drops)
def dropout(call: Call, x: Term, probability: Operand, _: bool | None) -> list[Term]:
    return dropped(x, probability) if drops(call.node) else [x, call.builder.full(x.shape, True, DType.bool)]


@translates("uniform")
def uniform(call: Call, _: object, low: float, high: float, *__: object) -> Term:
    return call.builder.random_key().random_uniform(call.dtype, call.shape, low, high)


@translates("normal")
def normal(call: Call, mean: Operand, deviation: Operand, *_: object) -> Term:
    if isinstance(deviation, Term):
        require_all(call, deviation >= 0, "normal needs deviations of at least 0")
    standard = call.builder.random_key().random_normal(real_dtype(call), call.shape, mean=0, deviation=1)
    return standard * deviation + mean


@translates("randint")
def randint(call: Call, *arguments: Any) -> Term:
    """The bounds come first, and the lower one may be left out."""
    bounds = [call.builder.term(each, DType.int64) for each in arguments if isinstance(each, Operand)]
    low, high = bounds if len(bounds) == 2 else (call.builder.term(0, DType.int64), bounds[0])
    return (
        random_bits(call.builder, call.shape).remainder((high - low).cast(DType.uint64)).cast(DType.int64)
        + low
    )


@translates("randperm")
def randperm(call: Call, *_: object) -> Term:
    return random_bits(call.builder, call.shape).cast(DType.int64).argsort(axis=0, count=call.shape[0])


@translates("bernoulli.p bernoulli.Tensor")
def bernoulli(call: Call, _: Term, probability: Operand, *__: object) -> Term:
    if isinstance(probability, Term):
        require_all(
            call, (probability >= 0) & (probability <= 1), "bernoulli needs probabilities from 0 to 1"
        )
    return call.builder.random_key().bernoulli(call.builder.full(call.shape, probability, real_dtype(call)))


@translates("multinomial")
def multinomial(call: Call, weights: Term, samples: int, replacement: bool, *_: object) -> Term:
    weights = weights.widened().with_rank(2)
    require_all(
        call,
        (weights >= 0) & (weights < math.inf) & (weights.reduce(Combiner.max, [1]) > 0),
        "multinomial needs weights that are finite, not negative, and not all 0 in any row",
    )
    logits = weights.log()
    if replacement:
        return call.builder.random_key().categorical(logits, samples)
    # The classes that are greatest under Gumbel noise are a sample without replacement.
    noise = call.builder.random_key().random_uniform(logits.dtype, logits.shape, low=0, high=1)
    scores = logits - (-noise.log()).log()
    return scores.argsort(axis=1, count=samples, descending=True)


@translates("exponential")
def exponential(call: Call, _: Term, rate: float, *__: object) -> Term:
    return unit_uniform(call).log() / -rate


@translates("geometric")
def geometric(call: Call, _: Term, probability: float, *__: object) -> Term:
    return (unit_uniform(call).log() / math.log1p(-probability)).ceil()


@translates("cauchy")
def cauchy(call: Call, _: Term, median: float, scale: float, *__: object) -> Term:
    return ((unit_uniform(call) - 0.5) * math.pi).tan() * scale + median


@translates("rrelu", draws=lambda node: arguments_of(node)[3])
def rrelu(call: Call, x: Term, low: float, high: float, training: bool, *_: object) -> Term:
    slope = x.like((low + high) / 2).broadcast(x.shape)
    slope = uniform(call, x, low, high).if_training(slope) if training else slope
    return x.where(x > 0, x * slope)


enter_all(
    {
        "rand rand_like": lambda call, *_: uniform(call, None, 0, 1),
        "randn randn_like": lambda call, *_: normal(call, 0, 1),
        "normal_functional": lambda call, _, *arguments: normal(call, *arguments),
        "log_normal": lambda call, _, *arguments: normal(call, *arguments).exp(),
        "randint_like": lambda call, _, *arguments: randint(call, *arguments),
        "bernoulli": lambda call, probabilities, *_: bernoulli(call, probabilities, probabilities),
    }
)
