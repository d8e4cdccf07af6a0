"""TFLite's resizes take the pixels that LiteRT takes, at every size."""

from random import Random

import ingot
import numpy as np
import pytest

from tests.helpers.onnx_models import floats
from tests.helpers.tflite_models import Reference, Tensor, assert_agrees, draw_inputs, pack, single_operator

OPTIONS = [{}, {"alignCorners": True}, {"halfPixelCenters": True}]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    ("name", "kind"),
    [("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"), ("RESIZE_BILINEAR", "ResizeBilinear")],
)
def test_any_size_becomes_any_other(name, kind, options, tmp_path):
    model = single_operator(name, [(1, 1, 1, 1), np.int32([14, 1333])], [(1, 14, 1333, 1)], kind, **options)
    model.subgraphs[0].tensors[0].shapeSignature = [1, -1, -1, 1]
    random = Random(0)
    images = [[floats(1, height, random.randint(1, 2000), 1)] for height in range(1, 70)]
    assert_agrees(pack(model, tmp_path / "resize.tflite"), *images, tolerance=1e-6)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_sixteen_bit_images_are_placed_in_fixed_point(options, tmp_path):
    x, y = Tensor((1, 300, 33, 1), "int16", 0.1), Tensor((1, 77, 257, 1), "int16", 0.1)
    model = single_operator("RESIZE_BILINEAR", [x, np.int32([77, 257])], [y], "ResizeBilinear", **options)
    inputs = draw_inputs(path := pack(model, tmp_path / "resize.tflite"))
    np.testing.assert_allclose(
        ingot.compile(path)(*inputs), Reference(path)(inputs)[0].astype(int), rtol=0, atol=1
    )
