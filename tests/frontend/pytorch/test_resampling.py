"""`interpolate` takes the pixels that PyTorch takes, at every size."""

import random

import pytest
import torch
from torch.export import Dim
from torch.nn.functional import interpolate

from tests.frontend.pytorch.agreement import agrees

IMAGE = {2: Dim.DYNAMIC, 3: Dim.DYNAMIC}
NEAREST = [{"mode": "nearest"}, {"mode": "nearest-exact"}]
BLENDED = [
    {"mode": mode, "align_corners": aligns, "antialias": antialias}
    for mode in ("bilinear", "bicubic")
    for aligns in (False, True)
    for antialias in (False, True)
]


def images(count):
    draw = random.Random(0)
    for _ in range(count):
        yield torch.randn(1, 1, draw.randint(4, 40), draw.randint(4, draw.choice([40, 90, 2000])))


@pytest.mark.parametrize("options", NEAREST + BLENDED, ids=str)
def test_any_size_becomes_any_other(options):
    sources, targets = list(images(100)), list(images(200))[100:]
    pairs = [(torch.randn(1, 1, 62, 82), torch.randn(1, 1, 14, 33)), *zip(sources, targets, strict=True)]
    agrees(lambda x, like: interpolate(x, like.shape[2:], **options), *pairs, dynamic=[IMAGE, IMAGE])


@pytest.mark.parametrize("recomputes", [False, True])
@pytest.mark.parametrize("options", NEAREST + BLENDED[::3], ids=str)
def test_a_scale_gives_the_size_and_places_the_pixels(options, recomputes):
    def resize(x):
        settings = options | {"recompute_scale_factor": recomputes}
        return [interpolate(x, scale_factor=scales, **settings) for scales in [(1.05, 0.9), (2.03, 0.7)]]

    agrees(resize, (torch.randn(1, 1, 62, 82),), *zip(images(60)), dynamic=[IMAGE])


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_pixels_at_each_rank_and_layout(mode):
    line, volume = torch.randn(1, 2, 10, dtype=torch.float64), torch.randn(1, 2, 10, 20, 41)
    image = torch.randn(1, 4, 10, 140).contiguous(memory_format=torch.channels_last)
    agrees(lambda *xs: [interpolate(x, scale_factor=1.09, mode=mode) for x in xs], (line, image, volume))


@pytest.mark.parametrize("name", ["upsample_nearest2d", "_upsample_nearest_exact2d", "upsample_bilinear2d"])
@pytest.mark.parametrize(("size", "scales"), [([14, 33], [None, None]), ([62, 73], [1.01, 0.9])])
def test_gradients_return_to_the_same_pixels(name, size, scales):
    backward = getattr(torch.ops.aten, f"{name}_backward")
    options = [False, *scales] if "linear" in name else scales
    agrees(lambda adjoint: backward(adjoint, size, [1, 2, 62, 82], *options), (torch.randn(1, 2, *size),))


@pytest.mark.parametrize("options", [*NEAREST, BLENDED[0]], ids=str)
def test_torch_compile_takes_the_same_pixels(options):
    def shrink(x):
        return interpolate(x, (14, 33), **options)

    x = torch.randn(1, 1, 62, 82)
    torch.testing.assert_close(torch.compile(shrink, backend="ingot")(x), shrink(x))
