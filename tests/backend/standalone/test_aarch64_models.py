"""Real models as libraries for AArch64, under an emulator, against their modules on this machine."""

from functools import cache

import ingot
import numpy as np
import pytest

from bench.models import inputs
from bench.models.catalog import MODELS
from tests.backend.standalone.aarch64 import DOTPROD, I8MM, PLAIN
from tests.helpers.libraries import Library
from tests.helpers.quantizable import relative_error

pytestmark = pytest.mark.long

DRAW = {
    "resnet18": lambda seed: inputs.images(seed=seed),
    "minilm": lambda seed: inputs.sentence_pairs(length=17, seed=seed),
}


def shapes_of(name):
    return {port: array.shape for port, array in DRAW[name](0).items()}


@cache
def program_of(name, precision):
    if precision == "f32":
        return MODELS[name].path()
    calibration = [DRAW[name](seed) for seed in range(1, 9)]
    return ingot.quantize(MODELS[name].path(), precision, calibration, by_layer=False).program


@cache
def native(name, precision):
    return ingot.compile(program_of(name, precision), shapes=shapes_of(name)).run(DRAW[name](0))


def emulated(name, precision, target, folder):
    library = Library(program_of(name, precision), folder, target=target, shapes=shapes_of(name))
    outputs = library.run(DRAW[name](0), memory_bytes=64 << 20)
    error = worst_error(outputs, native(name, precision))
    print(f"\n{name} in {precision} on {target}: {error:.2g} from this machine", end=" ")
    return outputs


def worst_error(actual, expected):
    return max(relative_error(actual[port], array) for port, array in expected.items())


@pytest.mark.parametrize("name", DRAW)
def test_f32_agrees(tmp_path, name):
    assert worst_error(emulated(name, "f32", PLAIN, tmp_path), native(name, "f32")) < 1e-5


@pytest.mark.parametrize("target", [PLAIN, DOTPROD, I8MM])
def test_resnet_in_int8_gives_the_same_numbers(tmp_path, target):
    for port, array in emulated("resnet18", "int8", target, tmp_path).items():
        np.testing.assert_array_equal(array, native("resnet18", "int8")[port])


@pytest.mark.parametrize("target", [PLAIN, DOTPROD, I8MM])
def test_minilm_in_int8_agrees(tmp_path, target):
    """Norms and softmax stay float, and their last bits move quantized values by whole steps."""
    outputs, floats = emulated("minilm", "int8", target, tmp_path), native("minilm", "f32")
    here, there = worst_error(native("minilm", "int8"), floats), worst_error(outputs, floats)
    print(f"and {there:.2g} from f32, where this machine is {here:.2g}", end=" ")
    assert worst_error(outputs, native("minilm", "int8")) < here
    assert there < 1.2 * here
