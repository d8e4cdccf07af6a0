"""The networks that `./dev check tflite` converts with TensorFlow, against LiteRT's reference kernels."""

import re

import numpy as np
import pytest

from bench.models.catalog import FOLDER
from tests.helpers.command import output_of
from tests.helpers.tflite_models import (
    Reference,
    assert_agrees,
    assert_within_one_step,
    draw_inputs,
    layer_differences,
    pack,
    unpack,
    with_float_weights,
)

pytestmark = pytest.mark.long


@pytest.mark.parametrize("name", ["encoder", "lstm", "lstm_keras3", "mobilenetv2"])
def test_float_network_agrees(name):
    path = FOLDER / f"{name}.tflite"
    inputs = [draw_inputs(path, seed) for seed in (1, 2)]
    [first], [second] = map(Reference(path), inputs)
    assert np.abs(first - second).max() > 0.05 * np.abs(first).max()
    assert_agrees(path, *inputs, tolerance=1e-4)


def test_dynamic_range_network_agrees(tmp_path):
    path = FOLDER / "lstm.hybrid.tflite"
    floats = pack(with_float_weights(unpack(path)), tmp_path / "floats.tflite")
    assert_agrees(path, reference=floats, tolerance=1e-4)


@pytest.mark.parametrize("name", ["encoder", "lstm", "mobilenetv2"])
def test_each_integer_layer_is_within_one_step(name, tmp_path):
    differences = layer_differences(FOLDER / f"{name}.int8.tflite", tmp_path)
    for kind, counts in differences.items():
        print(f"\n{name}, {kind}: {counts.total() - counts[0]} of {counts.total()} values differ", end="")
    assert_within_one_step(differences)


def test_integer_mobilenet_keeps_to_integers():
    fused = output_of(f"show {FOLDER}/mobilenetv2.int8.tflite --stage fused")
    assert all("widens = true" in product for product in re.findall(r"= (?:conv|matmul)\b.*", fused))
    stored = re.findall(r"^  \S+: (\w+)\[.* = fused", fused, re.MULTILINE)
    assert len(stored) > 10
    assert "f32" not in stored[:-1]
