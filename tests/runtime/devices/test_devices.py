"""Running, storing and showing a model that is spread over devices, plug-ins among them."""

import json
import multiprocessing
import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import onnx
import pytest

from tests.helpers import small_models
from tests.helpers.command import error_of, output_of
from tests.helpers.onnx_models import assert_same
from tests.helpers.partitions import ONE_CORE, cut_of, summary_of
from tests.helpers.paths import TESTS
from tests.helpers.quantizable import normal

STORED = TESTS / "runtime/stored/version2-devices.ingot"
SQUARES = ingot.parse("""ingot 1
function main(x: f32[n, 3, 5]) {
  square = multiply(x, x)
  sum = add(square, x)
  y = relu(sum)
  return y
}""")
EVERYTHING = {"multiply": 0, "add": 0, "relu": 0}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def squares(x):
    return np.maximum(x * x + x, 0)


@pytest.fixture(scope="module")
def mixed():
    devices = [ingot.Device("opencl", 2**20), ONE_CORE]
    return ingot.compile(small_models.layers(), devices=devices, pins={"conv": 1, "matmul": 0, "concat": 1})


def test_many_callers_share_a_gpu_and_a_cpu(mixed):
    whole = ingot.compile(small_models.layers())
    feeds = [small_models.layers_inputs(1 + run % 3) for run in range(24)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda feed: mixed(*feed), feeds))
    for feed, outputs in zip(feeds, results, strict=True):
        for actual, expected in zip(outputs, whole(*feed), strict=True):
            assert_same(actual, expected)
    assert all(status.runs == 24 * len(status.parts) > 0 for status in mixed.devices)


def test_it_is_one_file(mixed):
    mixed.save("mixed.ingot")
    loaded = ingot.load("mixed.ingot")
    assert [status.device for status in loaded.devices] == [ingot.Device("opencl", 2**20), ONE_CORE]
    feed = small_models.layers_inputs(2)
    np.testing.assert_array_equal(loaded(*feed)[0], mixed(*feed)[0])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="its code is for x86-64")
def test_the_stored_file_runs():
    model = ingot.load(STORED)
    assert [status.parts for status in model.devices] == [[0], [1]]
    assert_same(model(np.array([[0, 0], [0, 1], [1, 0], [1, 1]], "f")), np.array([0, 1, 1, 0], "f"))


def test_a_failed_check_reaches_the_caller_and_spoils_nothing():
    model = ingot.compile(small_models.pick(), devices=[ONE_CORE] * 2, pins={"add": 0, "gather": 1})
    x = normal(2, 3)
    with pytest.raises(ingot.Error, match="an index is out of range"):
        model(x, np.array([0, 3]))
    with pytest.raises(ingot.Error, match=r'input "x" has shape \[3\]'):
        model(x[0], np.array([0, 1]))
    assert_same(model(x, np.array([2, 0]))[1], x[:, [2, 0]])


def test_inputs_that_need_more_than_the_limit_are_refused():
    model = ingot.compile(small_models.layers(), devices=[ingot.Device("cpu", 2**20)])
    with pytest.raises(ingot.Error, match=r"need \d+ bytes on device 0 \(cpu\), whose limit is 1048576"):
        model(*small_models.layers_inputs(200))
    assert model(*small_models.layers_inputs(1))[0].shape == (1, 4)


def test_a_forked_child_is_told_to_load_again(mixed):
    def run():
        with pytest.raises(ingot.Error, match="does not survive a fork"):
            mixed(*small_models.layers_inputs(1))

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_plug_in_may_run_a_model_alone():
    model = ingot.compile(SQUARES, devices=[ingot.Device("toy")])
    for rows in (2, 0):
        assert_same(model(normal(rows, 3, 5)), squares(normal(rows, 3, 5)))
    assert model.devices[0].counters == {"runs": 2}


def test_layouts_change_only_at_borders():
    devices = [ingot.Device("toy:blocked"), ingot.Device("toy:reversed"), ONE_CORE]
    model = ingot.compile(SQUARES, devices=devices, pins={**EVERYTHING, "relu": 1})
    assert cut_of(model) == [([2], []), ([0], ["add", "multiply"]), ([2], []), ([1], ["relu"]), ([2], [])]
    blocked, reversed_ = "f32[n, 1, 2, 4, 4]", "f32[5, 3, n]"
    types = [part["inputs"][0]["type"] for part in summary_of(model)["parts"]]
    assert types == ["f32[n, 3, 5]", blocked, blocked, reversed_, reversed_]
    assert_same(model(normal(2, 3, 5)), squares(normal(2, 3, 5)))


@pytest.mark.parametrize(
    ("target", "message"),
    [("toy:blocked", "or change its layout; add a cpu"), ("toy:wrong", r"asks for the order \[7\]")],
)
def test_a_layout_that_cannot_be_had_is_refused(target, message):
    with pytest.raises(ingot.Error, match=message):
        ingot.compile(SQUARES, devices=[ingot.Device(target)])


def test_a_replica_takes_over_from_a_faulty_device():
    x = normal(1, 3, 5)
    faulty = ingot.Device("toy", number=2)
    model = ingot.compile(SQUARES, devices=[faulty, ingot.Device("toy")])
    for _ in range(6):
        assert_same(model(x), squares(x))
    assert [(status.runs, status.faults) for status in model.devices] == [(3, 3), (3, 0)]

    alone = ingot.compile(SQUARES, devices=[faulty])
    alone(x)
    with pytest.raises(ingot.Error, match="toy: a fault was injected"):
        alone(x)
    assert_same(alone(x), squares(x))


def test_a_missing_driver_or_device_is_named():
    ingot.compile(SQUARES, devices=[ingot.Device("toy")]).save("toy.ingot")
    script = "import ingot; ingot.load('toy.ingot')"
    environment = {**os.environ, "INGOT_PLUGIN_PATH": ""}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "libingot-driver-toy.so" in result.stderr
    with pytest.raises(ingot.Error, match="for opencl device number 99, which this machine lacks"):
        ingot.compile(SQUARES, devices=[ingot.Device("opencl", number=99)])(normal(1, 3, 5))


def test_a_decoder_carries_its_state():
    devices = {"devices": [ONE_CORE] * 2, "pins": {"concat": 0, "matmul": 1}}
    models = [ingot.compile(small_models.attention(), **options) for options in (devices, {})]
    decoders = [model.stateful({"present": "past"}) for model in models]
    for step in range(3):
        feed = {"x": normal(1, 1, 5, seed=step), "total": np.array([1]), "index": np.array(0)}
        assert_same(*(decoder.run(feed)["y"] for decoder in decoders))


def test_the_command_shows_draws_and_times_the_cut():
    model = small_models.pick()
    model.graph.node[1].name = 'pick"\n<b>'
    onnx.save(model, "pick.onnx")
    flags = "--device toy,memory=16MiB --device cpu,threads=1 --pin add=0 --typical batch=4"
    output_of(f"compile pick.onnx {flags} -o pick.ingot")
    text = output_of("show pick.ingot")
    assert "toy, holds 1.0 kB of 16.8 MB" in text
    assert "on device 0, 1.0 kB: 1 add" in text
    drawing = output_of("show pick.ingot --dot")
    assert drawing == output_of(f"show pick.onnx {flags} --dot")
    assert 'part0 -> outputs [label="twice"]' in drawing
    assert r"\"pick\\\"\\n<b>\"" in drawing
    report = json.loads(output_of("bench pick.ingot --runs 2 --warmup 0 --json"))
    assert report["devices"][0]["counters"] == {"runs": 2}


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("show m.graph --device cpu,memory=16Q", 2, "unit not recognized"),
        ("show m.graph --device cpu,cores=2", 2, "is not like opencl,memory=16M"),
        ("show m.graph --device cpu --target cpu", 2, "excludes"),
        ("show m.graph --pin add=0", 2, "requires --device"),
        ("show m.graph --device cpu --stage fused", 1, "this works on one target"),
        ("profile m.graph --device cpu", 1, "this works on one target"),
        ("compile m.graph --device cpu --emit static -o out", 1, "this works on one target"),
    ],
)
def test_wrong_flags_are_refused(line, status, message):
    SQUARES.save("m.graph")
    assert message in error_of(line, status)
