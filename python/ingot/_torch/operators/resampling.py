"""Operators that read an image between its pixels, and their gradients, which Graph IR derives."""

from collections.abc import Callable, Sequence
from typing import Any

from ingot._builder import Shape, Term
from ingot._torch.table import Call, arguments_of, translates

_NEAREST = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
_NEAREST_EXACT = {"mode": "nearest", "nearest_mode": "round_prefer_ceil"}
_SMOOTHED = {"antialias": True, "exclude_outside": True}
_METHODS: dict[str, dict[str, Any]] = {
    **{f"upsample_nearest{axes}d": _NEAREST for axes in (1, 2, 3)},
    **{f"_upsample_nearest_exact{axes}d": _NEAREST_EXACT for axes in (1, 2, 3)},
    **{f"upsample_{name}": {"mode": "linear"} for name in ("linear1d", "bilinear2d", "trilinear3d")},
    "upsample_bicubic2d": {"mode": "cubic"},
    "_upsample_bilinear2d_aa": {"mode": "linear", **_SMOOTHED},
    "_upsample_bicubic2d_aa": {"mode": "cubic", "cubic_coeff_a": -0.5, **_SMOOTHED},
}


def resize(method: dict[str, Any], x: Term, shape: Shape, options: Sequence[Any]) -> Term:
    """The options are align_corners, unless the mode is nearest, and then scales, in a list or not."""
    aligns_corners, *scales = [False, *options] if method["mode"] == "nearest" else options
    scales = list(scales[0]) if isinstance(scales[0], list | tuple) else scales
    axes = list(range(2, x.rank))
    if aligns_corners:
        method = method | {"coordinate_transformation_mode": "align_corners"}
    # A scale places the pixels too, which matters where it gives no whole number of them.
    if aligns_corners or None in scales or all(map(is_exact, x.shape[2:], shape[2:], scales)):
        return x.lower("Resize", None, None, x.builder.sizes(shape[2:]), axes=axes, **method)
    factors = [x.builder.term(scale, "float64").reshape([1]) for scale in scales]
    return x.lower("Resize", None, x.builder.apply("concat", *factors, axis=0), axes=axes, **method).crop(
        shape
    )


def is_exact(extent: Any, resized: Any, scale: Any) -> bool:
    return isinstance(scale, int | float) and isinstance(extent, int) and extent * scale == resized


def enter_method(name: str, method: dict[str, Any]) -> None:
    def refusal(position: int) -> Callable[[Any], str | None]:
        return lambda node: (
            "with align_corners" if "antialias" in method and arguments_of(node)[position] else None
        )

    @translates(name, refusal(2))
    def forward(call: Call, x: Term, _: Any, *options: Any) -> Term:
        return resize(method, x, call.shape, options)

    @translates(f"{name}_backward", refusal(3))
    def backward(call: Call, adjoint: Term, _: Any, shape: Shape, *options: Any) -> Term:
        anywhere = adjoint.like(0).broadcast(shape)
        return call.builder.pull_back(
            lambda x: resize(method, x, adjoint.shape, options), [anywhere], adjoint
        )[0]


for entry in _METHODS.items():
    enter_method(*entry)


@translates("grid_sampler_2d grid_sampler_3d")
def sample(_: Call, x: Term, grid: Term, mode: int, padding: int, aligns_corners: bool) -> Term:
    return x.lower(
        "GridSample",
        grid,
        mode=("linear", "nearest", "cubic")[mode],
        padding_mode=("zeros", "border", "reflection")[padding],
        align_corners=aligns_corners,
    )


@translates("grid_sampler_2d_backward grid_sampler_3d_backward")
def sample_backward(call: Call, adjoint: Term, x: Term, grid: Term, *options: Any) -> list[Term]:
    return call.builder.pull_back(lambda x, grid: sample(call, x, grid, *options[:3]), [x, grid], adjoint)
