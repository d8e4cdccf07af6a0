"""Operators that read an image between its pixels, and their gradients, which Graph IR derives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ingot._native import AxisSamples, DType, Filter, GridSampling, Interpolation, Outside, Term, greatest
from ingot._torch.sizes import Shape, Size, is_less
from ingot._torch.table import Call, examples_of, translates


def choose(flag: Size, if_true: Term, if_false: Term) -> Term:
    return if_true.where(if_true.builder.term(flag, DType.bool), if_false)


def is_equal(left: Size, right: Size) -> Size:
    return 1 - is_less(left, right) - is_less(right, left)


@dataclass
class Axis:
    """One axis of a resize. Its coordinates in the input are rounded as in PyTorch's CPU kernels."""

    pixels: Term  # 0, 1, 2, ... along the result, in float64
    extent: Size
    scale: Term | float | None
    precision: DType

    @property
    def resized(self) -> Size:
        return self.pixels.shape[0]

    def step(self, precision: DType, aligns_corners: bool = False) -> Term:
        """Returns the distance in the input between two pixels of the result."""
        real = self.pixels.like
        if aligns_corners:
            step = real((self.extent - 1) * is_less(1, self.resized)) / greatest(self.resized - 1, 1)
        elif self.scale is None or (not isinstance(self.scale, Term) and self.scale <= 0):
            step = real(self.extent) / self.resized
        else:
            step = 1 / real(self.scale)
        return step.rounded_to(precision)

    def centers(self, step: Term) -> Term:
        return ((self.pixels + 0.5) * step - 0.5).rounded_to(self.precision)

    def nearest(self, is_exact: bool, is_direct: Size) -> Term:
        """PyTorch's general kernel and its direct one differ in their rounding and their shortcuts."""
        step, direct_step = self.step(self.precision), self.step(DType.float32)
        if is_exact:
            general, direct = self.centers(step) + 0.5, (self.pixels + 0.5) * direct_step
        else:
            for factor in (1, 2):
                is_multiple = is_equal(self.resized, factor * self.extent)
                direct_step = choose(is_multiple, step.like(1 / factor), direct_step)
            general, direct = self.pixels * step, self.pixels * direct_step
        return choose(is_direct, direct, general).rounded_to(DType.float32).floor()

    def step_unless_copied(self, aligns_corners: bool) -> Term:
        """Linear and antialiased filters copy an axis that keeps its length, whatever its scale."""
        step = self.step(self.precision, aligns_corners)
        return choose(is_equal(self.resized, self.extent), step.like(1), step)


@dataclass(frozen=True)
class Method:
    filter: Filter
    is_exact: bool = False
    antialiases: bool = False

    def coordinates(self, axis: Axis, aligns_corners: bool, is_direct: Size) -> Term:
        if self.filter is Filter.nearest:
            return axis.nearest(self.is_exact, is_direct)
        if self.antialiases:
            centers = (axis.pixels + 0.5) * axis.step_unless_copied(aligns_corners)
            return centers.rounded_to(axis.precision) - 0.5
        is_cubic = self.filter is Filter.cubic
        step = (
            axis.step(axis.precision, aligns_corners) if is_cubic else axis.step_unless_copied(aligns_corners)
        )
        return (axis.pixels * step).rounded_to(axis.precision) if aligns_corners else axis.centers(step)

    def resize(self, x: Term, shape: Shape, options: Sequence[Any], is_direct: Size) -> Term:
        """The options are align_corners, unless the filter is nearest, and then scales, in a list or not."""
        aligns_corners, *scales = [False, *options] if self.filter is Filter.nearest else options
        if len(scales) == 1 and not isinstance(scales[0], Term | int | float):
            scales = scales[0] or [None] * (x.rank - 2)
        precision = DType.float64 if x.dtype == DType.float64 else DType.float32
        axes = {
            number: Axis(x.builder.iota(shape[number]).cast(DType.float64), x.shape[number], scale, precision)
            for number, scale in enumerate(scales, 2)
            if shape[number] != x.shape[number] or scale not in (None, 1)
        }
        if not axes:
            return x
        samples = [
            AxisSamples(
                number,
                self.coordinates(axis, aligns_corners, is_direct),
                scale=1 / axis.step_unless_copied(aligns_corners) if self.antialiases else None,
            )
            for number, axis in axes.items()
        ]
        if not self.antialiases:
            return x.interpolate(Interpolation(self.filter), samples)
        how = Interpolation(self.filter, cubic_slope=-0.5, antialiases=True, excludes_outside=True)
        return x.interpolate(how, samples)


def takes_direct_kernel(example: torch.Tensor, x: Term, shape: Shape) -> Size:
    """Whether PyTorch finds the nearest pixels with its kernel for small or channels-last images."""
    is_small = is_less(shape[2] + shape[3], 129) if x.rank == 4 else 0
    stride = example.stride(1)
    has_channels_last = x.rank > 3 and isinstance(stride, int) and stride == 1
    return greatest(is_small, is_less(3, x.shape[1]) if has_channels_last else 0)


def enter_method(name: str, method: Method) -> None:
    @translates(name)
    def forward(call: Call, x: Term, _: Any, *options: Any) -> Term:
        is_direct = takes_direct_kernel(examples_of(call.node)[0], x, call.shape)
        return method.resize(x, call.shape, options, is_direct)

    @translates(f"{name}_backward")
    def backward(call: Call, adjoint: Term, _: Any, shape: Shape, *options: Any) -> Term:
        anywhere = adjoint.like(0).broadcast(shape)
        return call.builder.pull_back(
            lambda x: method.resize(x, adjoint.shape, options, is_direct=1), [anywhere], adjoint
        )[0]


for spatial_axes, linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    enter_method(f"upsample_nearest{spatial_axes}d", Method(Filter.nearest))
    enter_method(f"_upsample_nearest_exact{spatial_axes}d", Method(Filter.nearest, is_exact=True))
    enter_method(f"upsample_{linear}{spatial_axes}d", Method(Filter.linear))
enter_method("upsample_bicubic2d", Method(Filter.cubic))
enter_method("_upsample_bilinear2d_aa", Method(Filter.linear, antialiases=True))
enter_method("_upsample_bicubic2d_aa", Method(Filter.cubic, antialiases=True))


@translates("grid_sampler_2d grid_sampler_3d")
def sample(_: Call, x: Term, grid: Term, mode: int, padding: int, aligns_corners: bool) -> Term:
    by_mode = Filter.linear, Filter.nearest, Filter.cubic
    by_padding = Outside.zeros, Outside.border, Outside.reflection
    return x.sample_grid(grid, GridSampling(by_mode[mode], by_padding[padding], aligns_corners))


@translates("grid_sampler_2d_backward grid_sampler_3d_backward")
def sample_backward(call: Call, adjoint: Term, x: Term, grid: Term, *options: Any) -> list[Term]:
    return call.builder.pull_back(lambda x, grid: sample(call, x, grid, *options[:3]), [x, grid], adjoint)
