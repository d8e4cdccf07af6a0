"""Libraries for AArch64, on emulated processors that have no more than each target promises."""

import ingot
import numpy as np
import pytest

from tests.backend.standalone.aarch64 import BF16, DOTPROD, I8MM, PLAIN
from tests.helpers import quantizable
from tests.helpers.libraries import Library
from tests.helpers.quantizable import network, normal, relative_error


def encoder():
    """Odd sizes leave a rest of every loop, and the last product has one row."""
    return network(
        """encoder (float[11, 70] x) => (float[11, 37] y, float[1, 50] head) {
            queries = MatMul(x, w1)
            turned = Transpose(queries)
            scores = MatMul(queries, turned)
            weights = Softmax(scores)
            mixed = MatMul(weights, x)
            normal = LayerNormalization(mixed, gain)
            y = MatMul(normal, w2)
            mean = ReduceMean(normal, first)
            head = MatMul(mean, w3)
        }""",
        w1=normal(70, 22) / 30,
        gain=np.ones(70, np.float32),
        w2=(70, 37),
        first=np.array([0]),
        w3=(70, 50),
    )


def assert_close(actual, expected, tolerance):
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        assert relative_error(actual[name], array) < tolerance, name


@pytest.mark.parametrize("precision", ["f32", "w8", "w4"])
def test_products_of_floats(tmp_path, precision):
    source = encoder() if precision == "f32" else ingot.quantize(encoder(), precision, by_layer=False).program
    Library(source, tmp_path, target=PLAIN).assert_agrees({"x": normal(11, 70)})


def test_bf16(tmp_path):
    library, feeds = Library(encoder(), tmp_path, target=BF16, precision="bf16"), {"x": normal(11, 70)}
    assert_close(library.run(feeds), library.reference.run(feeds), 2**-7)
    with pytest.raises(ingot.Error, match="needs a processor with bf16, which the target aarch64 lacks"):
        ingot.export_library(encoder(), tmp_path, "net", target=PLAIN, precision="bf16")


@pytest.fixture(scope="module")
def int8():
    """A program, its input, and its outputs on this machine."""
    feeds = quantizable.images(1, seed=1)
    program, _ = ingot.quantize(
        quantizable.residual_network(), "int8", [quantizable.images()], by_layer=False
    )
    return program, feeds, ingot.compile(program, shapes={"x": feeds["x"].shape}).run(feeds)


@pytest.mark.parametrize("target", [PLAIN, DOTPROD, I8MM])
def test_int8_gives_the_numbers_of_x86(tmp_path, int8, target):
    program, feeds, native = int8
    library = Library(program, tmp_path, target=target, shapes={"x": feeds["x"].shape})
    actual = library.run(feeds)
    np.testing.assert_array_equal(actual["y"], native["y"])
    # The interpreter sums in floats, which moves a few quantized values that lie next to a tie.
    assert_close(actual, library.reference.run(feeds), 2e-3)
