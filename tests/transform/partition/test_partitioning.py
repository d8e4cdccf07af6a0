"""How a model is cut for its devices. Whatever the cut, it must give what it gives whole."""

import contextlib
import os
import re
from dataclasses import replace

import ingot
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers import small_models
from tests.helpers.onnx_models import assert_same
from tests.helpers.partitions import ONE_CORE, cut_of, summary_of
from tests.helpers.quantizable import images, network, normal, residual_network
from tests.helpers.random_graphs import RandomGraph

TWO_CORES = [ONE_CORE, ONE_CORE]
MATRIX_BYTES = 256 * 256 * 4


def tower(layers=6):
    steps = "\n".join(f"p{i} = MatMul(x{i}, w{i})\nx{i + 1} = Tanh(p{i})" for i in range(layers))
    weights = {f"w{i}": (256, 256) for i in range(layers)}
    return network(f"tower (float[n, 256] x0) => (float[n, 256] x{layers}) {{ {steps} }}", **weights)


def assert_agrees(model, source, *feeds):
    whole = ingot.compile(source, "interpreter")
    for feed in feeds:
        for actual, expected in zip(model.run(feed).values(), whole.run(feed).values(), strict=True):
            assert_same(actual, expected)


@pytest.mark.parametrize("seed", range(12 * int(os.environ.get("INGOT_TRIALS", 1))))
def test_any_cut_of_a_random_graph_agrees(seed):
    graph = RandomGraph(seed)
    devices = [*TWO_CORES, ingot.Device("toy:blocked"), ingot.Device("toy:reversed")]
    parts = summary_of(ingot.compile(graph.model, devices=devices[:1]))["parts"]
    pins = {name: graph.between(0, 1) for part in parts for name in part["operators"]}
    for name in sorted({"add", "multiply", "relu"} & set(pins)):
        with contextlib.suppress(ingot.Error):  # a toy cannot broadcast
            ingot.compile(graph.model, devices=devices, pins={name: 2})
            pins[name] = graph.between(2, 3)
    model = ingot.compile(graph.model, devices=devices, pins=pins)
    for feed, expected in zip(graph.feeds, graph.reference(graph.model), strict=True):
        for actual, wanted in zip(model.run(feed).values(), expected, strict=True):
            assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4, strict=True)


def test_memory_forces_as_few_cuts_as_it_can():
    device = replace(ONE_CORE, memory=int(2.5 * MATRIX_BYTES))
    model = ingot.compile(tower(), devices=[device] * 3)
    parts = summary_of(model)["parts"]
    assert [part["operators"] for part in parts] == [{"matmul": 2, "tanh": 2}] * 3
    assert sorted(part["devices"] for part in parts) == [[0], [1], [2]]
    assert_agrees(model, tower(), {"x0": normal(1, 256)}, {"x0": normal(5, 256)})
    assert all(2 * MATRIX_BYTES <= status.memory_bytes <= device.memory for status in model.devices)


def test_stages_are_balanced_where_memory_leaves_the_choice():
    device = replace(ONE_CORE, memory=int(5.5 * MATRIX_BYTES))
    model = ingot.compile(tower(), devices=[device] * 2, typical_dims={"n": 32})
    assert [part["operators"]["matmul"] for part in summary_of(model)["parts"]] == [3, 3]


def test_spare_devices_hold_replicas():
    assert cut_of(ingot.compile(tower(2), devices=TWO_CORES)) == [([0, 1], ["matmul", "tanh"])]
    small = replace(ONE_CORE, memory=1000)
    assert cut_of(ingot.compile(tower(2), devices=[small, ONE_CORE])) == [([1], ["matmul", "tanh"])]


def test_sizes_are_for_the_threads_that_an_idle_device_leaves_to_the_others():
    source = ingot.parse("""ingot 1 function main(x: f32[1, 56, 56, 64], w: f32[3, 3, 64, 64]) {
        y = conv(x, w, strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1])
        return y }""")
    model = ingot.compile(source, devices=[ingot.Device("cpu"), ingot.Device("cpu", memory=1000)], threads=4)
    half, whole = (ingot.compile(source, devices=[ingot.Device("cpu")], threads=count) for count in (2, 4))
    assert model.threads == 4
    sizes = [summary_of(each)["workspace_bytes"] for each in (model, whole, half)]
    assert sizes[0] == sizes[1] > sizes[2]


def test_a_model_that_cannot_fit_is_refused_with_the_sizes():
    devices = [ingot.Device("cpu", 600_000), ingot.Device("opencl", 700_000)]
    sizes = rf"it has {6 * MATRIX_BYTES} bytes of weights.*\(cpu\) has 600000, device 1 \(opencl\) has 700000"
    with pytest.raises(ingot.Error, match=f"does not fit its devices: {sizes}"):
        ingot.compile(tower(), devices=devices)


def test_sizes_that_only_compiling_shows_are_kept_to():
    """The estimate counts the one matrix once, and each part that uses it holds it."""
    steps = "a = MatMul(x, w)\n b = Tanh(a)\n c = MatMul(b, v)\n d = Tanh(c)\n y = MatMul(d, w)"
    model = network(f"tied (float[1, 256] x) => (float[1, 256] y) {{ {steps} }}", w=(256, 256), v=(256, 256))
    device = replace(ONE_CORE, memory=int(1.5 * MATRIX_BYTES))
    with pytest.raises(ingot.Error, match=r"in the last cut that was tried, device . \(cpu\) would hold \d+"):
        ingot.compile(model, devices=[device] * 2, pins={"a": 0, "c": 1, "y": 0})


def test_a_node_s_pin_overrules_its_operator_s():
    model = ingot.compile(tower(3), devices=TWO_CORES, pins={"matmul": 0, "p1": 1})
    homes = {name: part["devices"] for part in summary_of(model)["parts"] for name in part["origins"]}
    assert [homes[name] for name in ("p0", "p1", "p2")] == [[0], [1], [0]]


@pytest.mark.parametrize("node", ["a", "z"])
def test_a_node_s_pin_settles_its_operators_conflict_whatever_its_name(node):
    # The references tie these nodes into one unit. Pins are visited in the order of their names.
    program = ingot.parse(f"""ingot 1
function main(x: f32[4]) {{
  cell = reference(x, content = f32[4])
  a = exp(x) from ["{node}"]
  b = tanh(a)
  write(cell, b)
  y = read(cell)
  return y
}}""")
    options = {"devices": TWO_CORES, "disable": ["evaluate"]}
    model = ingot.compile(program, pins={"exp": 0, "tanh": 1, node: 1}, **options)
    assert [part["devices"] for part in summary_of(model)["parts"]] == [[1]]
    with pytest.raises(ingot.Error, match='"exp" and "tanh" are pinned to different devices'):
        ingot.compile(program, pins={"exp": 0, "tanh": 1}, **options)


def test_integers_are_the_same_however_they_are_cut():
    options = {"precision": "int8", "calibration": [images()]}
    quantized = ingot.quantize(residual_network(), **options).program
    model = ingot.compile(quantized, devices=TWO_CORES, pins={"conv": 0, "requantize": 1})
    assert len(cut_of(model)) > 6
    assert_array_equal(model.run(images(3))["y"], ingot.compile(quantized).run(images(3))["y"])


@pytest.mark.parametrize("precision", ["w8", "w4"])
def test_weights_stay_quantized(precision):
    whole = ingot.compile(tower(2), precision=precision)
    model = ingot.compile(tower(2), precision=precision, devices=TWO_CORES, pins={"p0": 0, "p1": 1})
    assert summary_of(model)["weight_bytes"] == summary_of(whole)["weight_bytes"]
    assert_array_equal(model(normal(3, 256)), whole(normal(3, 256)))


def test_dims_that_are_formulas_cross():
    model = ingot.compile(small_models.attention(), devices=TWO_CORES, pins={"concat": 0, "matmul": 1})
    feeds = [
        {"x": normal(2, new, 5), "past": normal(2, old, 5), "total": np.array([3]), "index": np.array(0)}
        for new, old in ((3, 0), (1, 4))
    ]
    assert_agrees(model, small_models.attention(), *feeds)


def test_dims_that_depend_on_data_cross():
    source = small_models.model_of("""
    found (float[n] x) => (float[k] y, int64[1] count) {
        places = NonZero(x)
        flat = Constant<value = int64[1] {-1}>()
        row = Reshape(places, flat)
        chosen = Gather(x, row)
        y = Exp(chosen)
        count = Shape(y)
    }""")
    model = ingot.compile(source, devices=TWO_CORES, pins={"gather": 0, "exp": 1})
    assert_agrees(model, source, *({"x": np.array(x, "f")} for x in ([1, 0, 2], [0, 0], [])))


def test_requirements_are_checked():
    program = ingot.parse("""ingot 1
    function main(x: f32[n], k: i64[]) {
      require n % 2 == 0, "n is odd"
      read_dim(k, symbol = count)
      require count <= n, "count is too large"
      a = exp(x)
      y = tanh(a)
      return y
    }""")
    model = ingot.compile(program, devices=TWO_CORES, pins={"exp": 0, "tanh": 0, "read_dim": 1})
    assert_allclose(model(np.zeros(2, "f"), 2), np.tanh([1, 1]), rtol=1e-6)
    for size, count, message in ((3, 1, "n is odd"), (2, 3, "count is too large")):
        with pytest.raises(ingot.Error, match=message):
            model(np.zeros(size, "f"), count)


def test_objects_stay_together_and_on_a_cpu():
    program = ingot.parse("""ingot 1
    fn count(n: i64[]) -> List<i64[]> { if n == 0 { Nil } else { Cons(n, count(n - 1)) } }
    fn main(x: f32[4], n: i64[]) {
      let scaled = exp(x);
      tanh(List.fold(fn(total, item) => total * scaled, x, count(n)))
    }""")
    model = ingot.compile(program, devices=[ingot.Device("opencl"), ONE_CORE], pins={"tanh": 0})
    assert [devices for devices, operators in cut_of(model) if "call" in operators] == [[1]]
    assert_agrees(model, program, {"x": normal(4), "n": np.array(3)})
    with pytest.raises(ingot.Error, match=r"none of the devices runs .*; add a cpu to them"):
        ingot.compile(program, devices=[ingot.Device("opencl")])


def test_outputs_may_be_inputs_constants_and_each_other():
    program = ingot.parse("""ingot 1
    function main(x: f32[n]) {
      c = constant(value = f32[2] {1, 2})
      y = relu(x)
      return same = x, c, y, again = y
    }""")
    model = ingot.compile(program, devices=[ingot.Device("toy"), ONE_CORE], pins={"relu": 0})
    assert_agrees(model, program, {"x": normal(3)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pins": {"p9": 0}}, '"p9" is pinned, but no node or operator of that name is left'),
        ({"pins": {"p0": 2}}, '"p0" is pinned to device 2, and the devices go from 0 to 1'),
        ({"pins": {"p0": 1}}, '"p0" is pinned to device 1 (toy), which does not run it'),
        ({"typical_dims": {"m": 1}}, 'no symbolic dim "m"; it has "n"'),
        ({"target": "opencl"}, 'give the target "opencl" or devices, but not both'),
        ({"disable": ["nothing"]}, 'no pass "nothing" can be disabled'),
        ({"devices": [], "pins": {"p0": 0}}, "are for a model that is spread over devices"),
        ({"devices": [ONE_CORE] * 17}, "at most 16 devices, and 17 are given"),
        ({"devices": [ingot.Device("cpu", 0)]}, 'the memory of "cpu" cannot be 0 bytes'),
        ({"devices": [ingot.Device("cpu", number=1)]}, '"cpu" is a CPU, and has no number'),
        ({"devices": [ingot.Device("opencl", threads=1)]}, '"opencl" is not a CPU, so it has no threads'),
        ({"devices": [ingot.Device("interpreter")]}, "the interpreter cannot be a device"),
        ({"devices": [ingot.Device("npu")]}, '"npu" is not a built-in target, and its plug-in does not'),
        ({"devices": [ingot.Device("../toy")]}, "has only lower-case letters"),
        ({"devices": [ingot.Device("toy")]}, 'none of the devices runs matmul (from "p0")'),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ingot.Error, match=re.escape(message)):
        ingot.compile(tower(1), **{"devices": [ONE_CORE, ingot.Device("toy")], **options})


@pytest.mark.parametrize(
    ("device", "message"),
    [("cpu", "a device is an ingot.Device, not 'cpu'"), (ingot.Device("cpu", "1G"), "bytes, not '1G'")],
)
def test_a_device_of_the_wrong_type_is_refused(device, message):
    with pytest.raises(TypeError, match=message):
        ingot.compile(tower(1), devices=[device])
