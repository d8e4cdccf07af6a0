"""A model under threads, forks, errors at run time and passes that are left out."""

import multiprocessing
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers.paths import ROOT
from tests.helpers.small_models import layers, layers_inputs, model_of

BATCHES = range(1, 9)


@pytest.fixture(scope="module")
def answers():
    reference = ingot.compile(layers(), "interpreter")
    return {batch: reference(*layers_inputs(batch)) for batch in BATCHES}


@pytest.fixture(scope="module")
def model():
    return ingot.compile(layers(), threads=3)


def expect_answer(model, answers, batch):
    for actual, expected in zip(model(*layers_inputs(batch)), answers[batch], strict=True):
        assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)


def optional_passes():
    with pytest.raises(ingot.Error) as refusal:
        ingot.compile(layers(), disable="?")
    return str(refusal.value).split("these can: ")[1].split(", ")


@pytest.mark.parametrize("name", optional_passes())
def test_a_pass_may_be_left_out(answers, name):
    expect_answer(ingot.compile(layers(), disable=name), answers, 3)


def test_the_manual_lists_the_passes():
    manual = (ROOT / "docs/reference/options.md").read_text()
    assert re.findall(r"^\| `([a-z-]+)` \|", manual.split("## Passes")[1], re.MULTILINE) == optional_passes()


def test_eight_threads_at_once(model, answers):
    together = threading.Barrier(len(BATCHES))

    def work(first):
        together.wait()
        for iteration in range(30):
            expect_answer(model, answers, BATCHES[(first + iteration) % len(BATCHES)])

    with ThreadPoolExecutor(len(BATCHES)) as pool:
        list(pool.map(work, BATCHES))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_of_fork_runs_and_compiles_while_the_parent_runs(model, answers):
    def child():
        expect_answer(model, answers, 8)
        expect_answer(ingot.compile(layers(), threads=2), answers, 8)

    def keep_running():
        while not done.is_set():
            expect_answer(model, answers, 8)

    done = threading.Event()
    expect_answer(model, answers, 8)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(keep_running)
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        done.set()
        running.result()
    process.join(120)
    assert process.exitcode == 0


FAULTS = {
    "index": ("y = Gather(x, k)", [2], "out of range", [1], [7]),
    "negative index": ("y = Gather(x, k)", [-3], "out of range", [-2], [6]),
    "quotient": ("y = Div(x, k)", [0], "divided by zero", [2], [3, 3]),
    "output": ("y = Tile(x, k)", [2**38], "out of memory", [2], [6, 7, 6, 7]),
}


@pytest.mark.parametrize("target", ["cpu", "interpreter"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_input_is_an_error_and_the_model_goes_on(target, fault):
    body, bad, message, good, answer = FAULTS[fault]
    model = ingot.compile(model_of(f"fault (int64[2] x, int64[1] k) => (int64[n] y) {{ {body} }}"), target)
    for _ in range(2):
        with pytest.raises(ingot.Error, match=message):
            model([6, 7], bad)
        assert_array_equal(model([6, 7], good), answer)


@pytest.mark.parametrize("target", ["cpu", "interpreter"])
@pytest.mark.parametrize("side", [2**24, 2**39])
def test_a_huge_shape_from_data_or_from_dims_is_an_error(target, side):
    """The larger side overflows the size."""
    from_data = "from_data (int64[2] shape) => (float[a, b] y) { y = ConstantOfShape(shape) }"
    from_dims = "from_dims (float[a, k] x) => (float[a, a] y) { t = Transpose(x)  y = MatMul(x, t) }"
    for text, make in [(from_data, lambda n: [n, n]), (from_dims, lambda n: np.zeros((n, 0), np.float32))]:
        model = ingot.compile(model_of(text), target)
        with pytest.raises(ingot.Error, match=r"out of memory|overflows"):
            model(make(side))
        assert_array_equal(model(make(2)), np.zeros((2, 2)))


def test_python_exits_while_a_daemon_thread_runs_a_model():
    script = """
import ingot, numpy, threading
model = ingot.compile(ingot.parse("ingot 1\\nfn main(x: f32[n]) { x + x }"), threads=1)
has_run = threading.Event()

def run_for_ever():
    while True:
        model(numpy.ones(100_000, "float32"))
        has_run.set()

threading.Thread(target=run_for_ever, daemon=True).start()
has_run.wait()
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
