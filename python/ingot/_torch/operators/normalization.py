"""Layers that normalize. Their statistics are computed apart, and only if the graph reads them."""

import torch

from ingot._native import Term, arithmetic
from ingot._torch.sizes import Shape, Size, product
from ingot._torch.table import Call, translates


def affine(x: Term, weight: Term | None, bias: Term | None = None) -> Term:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def statistics(call: Call, x: Term, axis: int, epsilon: float) -> list[Term | None]:
    """Returns the mean, and one over the standard deviation, of the axes from `axis` on."""
    if not (call.wants(1) or call.wants(2)):
        return [None, None]
    mean = x.widened().mean(range(axis, x.rank))
    return [mean, (x.widened() - mean).inverse_rms(axis, epsilon)]


@translates("layer_norm")
def layer_norm(
    _: Call, x: Term, shape: Shape, weight: Term | None, bias: Term | None, epsilon: float, *__: bool
) -> Term:
    return affine(x.widened().layer_norm(axis=x.rank - len(shape), epsilon=epsilon), weight, bias)


@translates("native_layer_norm")
def native_layer_norm(
    call: Call, x: Term, shape: Shape, weight: Term | None, bias: Term | None, epsilon: float
) -> list[Term | None]:
    return [
        layer_norm(call, x, shape, weight, bias, epsilon),
        *statistics(call, x, x.rank - len(shape), epsilon),
    ]


@translates("rms_norm")
def rms_norm(_: Call, x: Term, shape: Shape, weight: Term | None, epsilon: float | None) -> Term:
    epsilon = torch.finfo(getattr(torch, arithmetic(x.dtype).name)).eps if epsilon is None else epsilon
    return affine(x.widened().rms_norm(axis=x.rank - len(shape), epsilon=epsilon), weight)


@translates("native_group_norm")
def group_norm(
    call: Call,
    x: Term,
    weight: Term | None,
    bias: Term | None,
    batch: Size,
    channels: Size,
    pixels: Size,
    groups: int,
    epsilon: float,
) -> list[Term | None]:
    normal = x.widened().normalize_groups(groups, epsilon).reshape(x.shape)
    grouped = x.reshape([batch, groups, channels // groups * pixels])
    weight, bias = (None if vector is None else vector.along(1, x.rank) for vector in (weight, bias))
    return [affine(normal, weight, bias), *statistics(call, grouped, 2, epsilon)]


def normalized(
    x: Term, weight: Term | None, bias: Term | None, mean: Term, variance: Term, epsilon: float
) -> Term:
    given: list[Term | int] = [1 if weight is None else weight, 0 if bias is None else bias, mean, variance]
    scale, shift, mean, variance = (x.like(vector).broadcast(mean.shape) for vector in given)
    return x.batch_norm(scale, shift, mean, variance, axis=1, epsilon=epsilon)


@translates("_native_batch_norm_legit_no_training")
def batch_norm(
    call: Call,
    x: Term,
    weight: Term | None,
    bias: Term | None,
    mean: Term,
    variance: Term,
    momentum: float,
    epsilon: float,
) -> list[Term]:
    x = x if mean.dtype == x.dtype else x.widened()
    normal = normalized(x, weight, bias, mean, variance, epsilon)
    # The statistics that PyTorch saves are empty on a CPU.
    saved = [mean, 1 / (variance.widened() + epsilon).sqrt()]
    shapes = [[call.symbols[example.shape[0]]] for example in call.node.meta["val"][1:]]
    return [normal, *(vector.crop(shape) for vector, shape in zip(saved, shapes, strict=True))]


@translates(
    "_native_batch_norm_legit_functional", unless=lambda node: None if node.args[5] else "in inference mode"
)
def batch_norm_in_training(
    _: Call,
    x: Term,
    weight: Term | None,
    bias: Term | None,
    running_mean: Term,
    running_variance: Term,
    training: bool,
    momentum: float,
    epsilon: float,
) -> list[Term]:
    """Returns the result, the batch's mean and inverse deviation, and the next running statistics."""
    x, axes = x.widened(), [0, *range(2, x.rank)]
    moments = x.moments(axes)
    mean, variance = moments.mean.flattened(), moments.variance.flattened()

    def updated(running: Term, sample: Term) -> Term:
        running = x.like(running)
        return (sample * momentum + running * (1 - momentum)).if_training(running)

    size = product([x.shape[axis] for axis in axes])
    if not isinstance(size, int):  # PyTorch has checked any other size
        x.builder.require_at_most(2, size, "in training, batch norm needs several values for each channel")
    count = x.like(size)
    in_training = normalized(x, weight, bias, mean, variance, epsilon)
    return [
        in_training.if_training(normalized(x, weight, bias, running_mean, running_variance, epsilon)),
        mean,
        1 / (variance + epsilon).sqrt(),
        updated(running_mean, mean),
        updated(running_variance, variance * (count / (count - 1))),
    ]
