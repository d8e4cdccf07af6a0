"""A sum is accurate at any length, along any axis, and on every target."""

import os
import subprocess
import sys
from fractions import Fraction

import ingot
import numpy as np
import pytest

from tests.helpers.gpu import EMULATOR
from tests.helpers.onnx_models import TARGETS, Case, Weight, parse
from tests.helpers.paths import ROOT
from tests.ir.ops import summations
from tests.ir.ops.summations import SUMS, page


@pytest.mark.parametrize("name", SUMS)
@pytest.mark.parametrize(
    ("target", "form"), [("interpreter", "fixed"), ("cpu", "fixed"), ("cpu", "symbolic")]
)
def test_a_long_sum_is_accurate(name, target, form):
    assert SUMS[name].error(target, form) <= SUMS[name].tolerance


@pytest.mark.parametrize("name", ["outer axis", "inner axis", "running sum", "scatter", "product"])
def test_a_long_sum_is_accurate_in_opencl(name):
    assert SUMS[name].error("opencl", "fixed") <= SUMS[name].tolerance


def test_long_sums_are_accurate_in_cuda():
    names = ["outer axis", "inner axis", "wide pool", "product"]
    subprocess.run(
        [sys.executable, "-m", summations.__name__, "cuda", *names],
        cwd=ROOT,
        env=os.environ | EMULATOR,
        check=True,
    )


def test_instance_norm_after_a_convolution_at_1080p():
    """The convolution leaves the image channels-last, so the norm sums along its outer axes."""
    x, w = page(1, 1, 1080, 1920), np.float32([1, -2]).reshape(2, 1, 1, 1)
    model = parse(
        """g (float[1, 1, 1080, 1920] x) => (y) <float[2] gain = {1, 1}, float[2] bias = {0, 0}> {
            features = Conv(x, w)
            y = InstanceNormalization(features, gain, bias)
        }""",
        w=w,
    )
    exact = summations.normalized(x.astype(np.float64) * w.reshape(2, 1, 1), (2, 3))
    assert np.abs(ingot.compile(model)(x) - exact).max() <= summations.REDUCTION * np.abs(exact).max()


def test_the_deepest_product_that_has_one_accumulator():
    """This is the worst case that docs/reference/numerics.md quotes. Each column sums 8,192 equal terms."""
    x, w = np.ones((7, 8192), np.float32), np.tile(np.linspace(1, 2, 64, dtype=np.float32), (8192, 1))
    model, _ = Case("MatMul", x, Weight(w)).build()
    np.testing.assert_allclose(ingot.compile(model)(x), x @ w.astype(np.float64), rtol=1.3e-4)


def test_each_term_counts_once_at_every_length():
    """Sums of small integers are exact, so they show a block that is dropped or repeated."""
    program = ingot.parse("""ingot 1
        fn main(x: f32[m, n], y: f32[n, 21]) {
          (sum(x, axis = 1), sum(y, axis = 0), sum(x), cumulative_sum(y, axis = 0), x @ y)
        }""")
    models = [ingot.compile(program, threads=threads) for threads in (1, 3)]
    random = np.random.default_rng(0)
    for length in [edge + step for edge in (1, 64, 128, 1024, 2048, 9216) for step in (-1, 0, 1)]:
        x = random.integers(-3, 4, (random.choice([1, 2, 13, 70]), length)).astype(np.float32)
        y = random.integers(-3, 4, (length, 21)).astype(np.float32)
        for model in models:
            for actual, exact in zip(
                model(x, y), [x.sum(1), y.sum(0), x.sum(), y.cumsum(0), x @ y], strict=True
            ):
                np.testing.assert_array_equal(actual, exact)


@pytest.mark.parametrize("target", TARGETS)
def test_infinities_survive_the_carries(target):
    x = page(10_000, 5)
    x[3, 1], x[3, 2], x[5000, 2], x[3, 3], x[:2, 4] = -np.inf, np.inf, -np.inf, np.nan, 3e38
    expected = [x[:, 0].sum(dtype=np.float64), -np.inf, np.nan, np.nan, np.inf]
    for case in Case("ReduceSum", x, (0,)), Case("MatMul", np.ones((1, 10_000), np.float32), x):
        model, feed = case.build()
        actual = ingot.compile(model, target=target).run(feed)["y0"]
        np.testing.assert_allclose(actual, [expected], rtol=summations.PRODUCT)


LONG_SCATTER = """ingot 1
    fn main(x: f32[3, n, 5], i: i64[3, m, 5], u: f32[3, m, 5]) { scatter_sum(x, i, u, axis = 1) }"""


@pytest.mark.parametrize("target", [*TARGETS, "opencl"])
def test_a_long_scatter_along_a_middle_axis(target):
    x, updates = page(3, 4, 5), page(3, 5000, 5)
    updates[0, 7, 0], updates[1, 7, 1] = np.inf, np.nan
    positions = np.random.default_rng(0).integers(-4, 4, updates.shape)
    exact = x.astype(np.float64)
    np.add.at(exact, (np.arange(3)[:, None, None], positions, np.arange(5)), updates)
    actual = ingot.compile(ingot.parse(LONG_SCATTER), target=target)(x, positions, updates)
    np.testing.assert_allclose(actual, exact, rtol=2e-7)


def test_a_long_scatter_suits_a_device_without_f64():
    assert "f64" not in str(ingot.parse(LONG_SCATTER))


def test_a_long_scatter_has_the_gradient_of_a_short_one():
    program = ingot.parse("""ingot 1
        fn main(x: f32[4], i: i64[m], u: f32[m], w: f32[4]) { sum(scatter_sum(x, i, u, axis = 0) * w) }""")
    positions, weights = np.array([3, 0, 3, -2]), np.float32([1, 2, 3, 4])
    *_, to_x, to_updates = ingot.compile(ingot.grad(program, ["x", "u"]))(
        page(4), positions, page(4), weights
    )
    np.testing.assert_array_equal(to_x, weights)
    np.testing.assert_array_equal(to_updates, weights[positions])


def test_a_running_sum_of_positive_terms_never_falls():
    x = np.exp(np.random.default_rng(0).normal(0, 8, 50_000)).astype(np.float32)
    model, _ = Case("CumSum", x, Weight(np.array(0))).build()
    assert (np.diff(ingot.compile(model)(x)) >= 0).all()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
def test_the_mean_of_integers_is_exact_where_their_sum_overflows(dtype, target):
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    ranges = [(limits.min, limits.max), (limits.max - 1, limits.max), (limits.min, limits.min + 1)]
    ranges.append((max(limits.min, -20), 20))
    x = np.concatenate([random.integers(*ends, (30, 7), dtype, endpoint=True) for ends in ranges])
    model, _ = Case("ReduceMean", x, (1,), keepdims=0).build("symbolic")
    assert ingot.compile(model, target=target)(x).tolist() == [
        int(Fraction(sum(row), 7)) for row in x.tolist()
    ]


@pytest.mark.parametrize("form", ["fixed", "symbolic"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((2, 131, 2100), 1), ((200, 3, 7), 0), ((7, 193), 1), ((2, 3, 5), 2), ((130, 4096), 0)],
)
def test_a_running_sum_takes_each_term_once_in_every_loop_order(shape, axis, form):
    x = np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32)
    model, _ = Case("CumSum", x, Weight(np.array(axis))).build(form)
    np.testing.assert_array_equal(ingot.compile(model)(x), x.cumsum(axis))
