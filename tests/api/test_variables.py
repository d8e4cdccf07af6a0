"""Variables, in every way that a model can run."""

import copy
import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import platforms
from tests.helpers.command import output_of
from tests.helpers.paths import TESTS

SOURCE = TESTS / "runtime/stored/version3.graph"
FIRST = {"total": [100, 200], "calls": [5, 5, 5]}

# A linear recurrence, whose state has a row for each item of the batch.
CELL = """ingot 1
function main(x: f32[batch, 32], h: f32[batch, 32]) {
  variable h = f32[] {0}
  w = constant(value = f32[32, 32] {WEIGHTS})
  sum = add(x, h)
  y = matmul(sum, w)
  return y, h.next = sum
}""".replace("WEIGHTS", ", ".join(map(str, np.eye(32).ravel())))


def raises(text):
    return pytest.raises(ingot.Error, match=re.escape(text))


def state_of(model):
    return {name: value.tolist() for name, value in model.state.items()}


@pytest.fixture(scope="module", params=["interpreter", "cpu", "opencl", "devices", "loaded", "text"])
def compiled(request, tmp_path_factory):
    if request.param == "devices":
        return ingot.compile(
            SOURCE, devices=[ingot.Device("cpu"), ingot.Device("opencl")], pins={"gather": 1}
        )
    if request.param == "text":
        return ingot.compile(ingot.parse(str(ingot.read(SOURCE))))
    if request.param == "loaded":
        used, path = ingot.compile(SOURCE), tmp_path_factory.mktemp("v") / "m.ingot"
        used(0)
        used.save(path)
        loaded = ingot.load(path)
        assert state_of(loaded) == FIRST
        return loaded
    return ingot.compile(SOURCE, request.param)


@pytest.fixture
def model(compiled):
    compiled.reset()
    return compiled


def test_state_lasts_until_a_reset(model):
    assert [repr(port) for port in model.inputs + model.outputs] == ["index: int64[]", "sum: float32[2]"]
    assert [repr(port) for port in model.variables] == ["total: float32[2]", "calls: int8[3]"]
    for _ in range(2):
        assert state_of(model) == FIRST
        first = model(0)
        assert first.tolist() == [101, 202]
        first[:] = model.state["total"][:] = 0
        assert model.run({"index": 2})["sum"].tolist() == [106, 208]
        assert state_of(model) == {"total": [106, 208], "calls": [7, 7, 7]}
        model.reset()


def test_reset_takes_copies_of_an_earlier_state(model):
    total = np.array([1.0, 2.0], np.float32)
    model(0)
    model.reset({"total": total})
    total[:] = 0
    assert (model(1).tolist(), state_of(model)["calls"]) == ([4, 6], [6, 6, 6])


def test_a_failure_leaves_the_state(model):
    model(0)
    for action, message in [
        (lambda: model(3), "range"),
        (lambda: model(), 'got 0 inputs; the model takes 1: "index"'),
        (lambda: model.run({"index": 0, "total": [0.0, 0.0]}), 'has no input "total"'),
        (lambda: model.reset({"index": 0}), 'the state has no "index"; it has "total", "calls"'),
        (lambda: model.reset({"total": np.zeros(3)}), '"total" has shape [3]'),
        (lambda: model.reset([1]), "reset takes a dict"),
    ]:
        with raises(message):
            action()
    assert state_of(model) == {"total": [101, 202], "calls": [6, 6, 6]}


def test_threads_take_turns_and_streams_are_apart(model):
    model(0)
    stream = model.stateful()
    with ThreadPoolExecutor(4) as pool:
        assert sorted(total[0] for total in pool.map(model, [0] * 100)) == list(range(102, 202))
    assert stream.run({"index": 1})["sum"].tolist() == [103, 204]
    assert stream.run({"index": 1, "total": [0.0, 0.0]})["sum"].tolist() == [3, 4]
    assert state_of(model)["total"] == [201, 402]
    stream.reset()
    assert state_of(stream) == FIRST


def test_a_pickle_goes_on_from_the_same_state():
    model = ingot.compile(SOURCE)
    model(0)
    for twin in [pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]:
        assert twin(0).tolist() == [102, 204]
        twin.reset()
        assert state_of(twin) == FIRST
    assert model(1).tolist() == [104, 206]


@pytest.mark.parametrize("dtype", ["i32", "i64", "f32"])
def test_a_python_integer_fills_a_variable(dtype):
    text = f"ingot 1 function main(v: {dtype}[2]) {{ y = negate(v) return y = v, v.next = y }}"
    model = ingot.compile(ingot.parse(text).with_variables({"v": 3}), "interpreter")
    assert [model().tolist(), model().tolist()] == [[3, 3], [-3, -3]]


def test_a_large_initial_value_is_stored_with_the_weights_and_a_uniform_one_once(tmp_path):
    text = "ingot 1 function main(v: f32[100000]) { y = negate(v) return y = v, v.next = y }"
    values = np.arange(100_000, dtype=np.float32)
    ingot.parse(text).with_variables({"v": values}).save(tmp_path / "m.graph")
    model = ingot.compile(tmp_path / "m.graph")
    assert (tmp_path / "m.graph").stat().st_size < 1000
    assert_allclose([model(), model(), model()], [values, -values, values], rtol=0)
    ingot.compile(ingot.parse(text).with_variables({"v": np.full(100_000, 3.0)})).save(tmp_path / "m.ingot")
    assert (tmp_path / "m.ingot").stat().st_size < 100_000
    assert (ingot.load(tmp_path / "m.ingot")() == 3).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("variable h", "variable g", 'the variable "g" needs an input "g" and an output "g.next"'),
        ("f32[] {0}", "i32[] {0}", 'the variable "h" is f32[batch, 32], and its initial value is i32[]'),
        ("f32[] {0}", "f32[1, 3] {0}", "its initial value is f32[1, 3]"),
        ("h.next = sum", "h.next = w", 'the variable "h" is f32[2, 32], and its next value is f32[32, 32]'),
        ("  w =", "  variable h = f32[] {1} w =", 'two variables are named "h"'),
    ],
)
def test_a_bad_variable_is_named(old, new, message):
    with raises(message):
        ingot.compile(ingot.parse(CELL.replace(old, new)), dims={"batch": 2})


def test_a_host_leaves_the_state_to_each_client():
    model, x = ingot.compile(ingot.parse(CELL)), np.ones((1, 32), np.float32)
    with ingot.Host(1) as host:
        host.add("cell", model, ingot.Batching(2, 3600))
        with raises('variable "h" is missing; a host keeps no state'):
            host.submit("cell", {"x": x})
        states = [0 * x, 10 * x]
        for _ in range(3):
            futures = [host.submit("cell", {"x": x, "h": h}) for h in states]
            states = [future.result()["h.next"] for future in futures]
        assert ([h[0, 0] for h in states], host.counters().runs) == ([3, 13], 3)
    assert model.state == {}


def test_the_command_takes_and_gives_the_state(tmp_path):
    shown = json.loads(output_of(f"show {SOURCE} --json"))
    names = {side: [port["name"] for port in shown[side]] for side in ("inputs", "outputs", "variables")}
    assert names == {"inputs": ["index"], "outputs": ["sum"], "variables": ["total", "calls"]}
    np.save(tmp_path / "index.npy", 1)
    np.save(tmp_path / "total.npy", np.float32([1, 1]))
    output_of(f"run {SOURCE} -i {tmp_path}/index.npy -i total={tmp_path}/total.npy -o {tmp_path}/y.npz")
    results = {name: value.tolist() for name, value in np.load(tmp_path / "y.npz").items()}
    assert results == {"sum": [4, 5], "total.next": [4, 5], "calls.next": [6, 6, 6]}
    assert "agrees" in output_of(f"check {SOURCE}")


def test_calibration_runs_its_samples_as_one_stream():
    """The state grows to 20 times any input, which ranges from single calls would clip."""
    x = np.ones((1, 32), np.float32)
    samples = [{"x": x}] * 20 + [{"x": np.ones((2, 32), np.float32)}]
    quantized = ingot.quantize(ingot.parse(CELL), "int8", samples)
    assert "quantize(" in str(quantized.program)
    model = ingot.compile(quantized.program)
    assert_allclose([model(x)[0, 0] for _ in range(20)], range(1, 21), atol=0.1)


def test_a_gradient_keeps_the_variables():
    text = """ingot 1 function main(x: f32[], h: f32[]) {
      variable h = f32[] {3}
      y = multiply(x, h)
      return y, h.next = y
    }"""
    model = ingot.compile(ingot.grad(ingot.parse(text), wrt=["x"]))
    assert [model(2.0), model(2.0)] == [(6, 3), (12, 6)]


def test_a_training_step_takes_the_state_and_the_trained_program_keeps_it():
    text = """ingot 1 function main(w: f32[1], h: f32[1]) {
      variable h = f32[1] {3}
      y = multiply(w, h)
      return y, h.next = y
    }"""
    trainer = ingot.Trainer(
        ingot.parse(text).with_weights({"w": [2.5]}), loss="mean_squared_error", optimizer=ingot.SGD(0.1)
    )
    with raises('"h" is missing'):
        trainer.step({}, [0.0])
    assert trainer.step({"h": [1.0]}, [0.0]) == 6.25
    model = ingot.compile(trainer.program())
    assert_allclose([model(), model()], [[6], [12]])


DRIVER = """
#include "net.h"

void test_write(const void* data, size_t bytes);

static char workspace[NET_WORKSPACE_BYTES] __attribute__((aligned(64)));
static net_state streams[2];

static void step(net_state* state, int64_t index) {
  float row[4] = {0, 0, 0, 0};
  row[0] = (float)net_run(state, &index, row + 1, workspace);
  row[1] = state == 0 ? 0 : state->total[0];
  row[2] = state == 0 ? 0 : state->total[1];
  row[3] = state == 0 ? 0 : state->calls[2];
  test_write(row, sizeof row);
}

int test_main(void) {
  net_init(&streams[0]);
  net_init(&streams[1]);
  step(&streams[0], 0);
  step(&streams[1], 2);
  step(&streams[0], 3);
  step(&streams[0], 1);
  net_init(&streams[0]);
  step(&streams[0], 1);
  step(0, 1);
  return net_workspace_bytes(1) != NET_WORKSPACE_BYTES;
}
"""


@pytest.mark.parametrize("target", ["cpu", "wasm32", "cortex-m4"])
def test_a_library_works_on_the_callers_state(target, tmp_path):
    files = ingot.export_library(SOURCE, tmp_path, "net", target=target)
    (tmp_path / "driver.c").write_text(DRIVER)
    rows = np.frombuffer(platforms.run(target, [tmp_path / "driver.c"], files[-1:], tmp_path), np.float32)
    expected = [
        [0, 101, 202, 6],
        [0, 105, 206, 6],
        [4, 101, 202, 6],
        [0, 104, 206, 7],
        [0, 103, 204, 6],
        [1, 0, 0, 0],
    ]
    assert rows.reshape(-1, 4).tolist() == expected


def test_a_librarys_example_initializes_its_state(tmp_path):
    files = ingot.export_library(SOURCE, tmp_path, "net")
    platforms.output_of(
        ["clang", "-std=c99", "-Wall", "-Werror", tmp_path / "main.c", files[-1], "-o", tmp_path / "main"]
    )
    assert platforms.output_of([tmp_path / "main"]) == b"sum: 101 202\n"


def test_a_library_needs_state_of_a_fixed_size(tmp_path):
    with raises('state has a fixed size, and the variable "h" is f32[batch, 32]'):
        ingot.export_library(ingot.parse(CELL), tmp_path)
    ingot.export_library(ingot.parse(CELL), tmp_path, dims={"batch": 2})
    assert "float h[64];" in (tmp_path / "model.h").read_text()


@pytest.mark.parametrize("target", ["interpreter", "cpu", "opencl"])
def test_a_cache_that_is_broadcast_keeps_growing(target):
    program = ingot.parse("""ingot 1
    function main(x: f32[batch, n], past: f32[batch, m]) {
      y = concat(past, x, axis = 1)
      return present = y
    }
    function main.general(x: f32[batch, n], past: f32[rows, m]) {
      wide = broadcast(past, shape = [batch, m])
      y = concat(wide, x, axis = 1)
      return present = y
    }""")
    stream = ingot.compile(program, target=target).stateful({"present": "past"})
    for x in ([[1, 2]], [[3], [4]], [[5], [6]]):
        stream.run({"x": np.float32(x)})
    assert state_of(stream) == {"past": [[1, 2, 3, 5], [1, 2, 4, 6]]}
