"""A model that is spread over the emulated CUDA device and the CPU. test_launch.py runs this."""

from concurrent.futures import ThreadPoolExecutor

import ingot
import pytest

from tests.helpers import small_models
from tests.helpers.onnx_models import assert_same


def test_parts_on_cuda_agree_under_several_callers():
    devices = [ingot.Device("cuda", number=0), ingot.Device("cpu")]
    model = ingot.compile(small_models.layers(), devices=devices, pins={"conv": 1, "matmul": 0, "concat": 1})
    whole = ingot.compile(small_models.layers())
    feeds = [small_models.layers_inputs(1 + run % 3) for run in range(9)]
    with ThreadPoolExecutor(3) as pool:
        for feed, outputs in zip(feeds, pool.map(lambda feed: model(*feed), feeds), strict=True):
            for actual, expected in zip(outputs, whole(*feed), strict=True):
                assert_same(actual, expected)


def test_a_device_that_is_not_there_is_named():
    model = ingot.compile(small_models.pick(), devices=[ingot.Device("cuda", number=1)])
    with pytest.raises(ingot.Error, match="cuda device number 1, which this machine lacks"):
        _ = model.devices
