"""The logic of bench/, on made-up times. Nothing here depends on how fast anything is."""

import sys
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from small_models import IDS, X, pick

import chart
import latency
import timing
from bandwidth import Reader
from catalog import HELD_OUT, MAIN, for_batch
from comparison import UnfitError, check_agreement, check_variation
from decoding import weight_bytes
from engines import load_ingot
from report import figure
from results import Record, Result
from worker import Worker, WorkerError


def result(model, ingot, onnxruntime, openvino, threads=1):
    rounds = {"ingot": ingot, "onnxruntime": onnxruntime, "openvino": openvino}
    return Result(model, threads, rounds, 1e-6, {"compile seconds": 1.0})


def test_a_speedup_is_over_the_faster_peer_and_ignores_drift():
    assert latency.speedup(result("a", [1, 10, 100], [3, 30, 300], [2, 90, 200])) == 2


def test_rivals_take_it_in_turn_to_go_first(monkeypatch):
    monkeypatch.setattr(timing, "PAUSE_SECONDS", 0)
    clock = iter(range(9))
    times = timing.take_turns(dict.fromkeys("abc", clock.__next__), rounds=3)
    assert times == {"a": [0, 5, 7], "b": [1, 3, 8], "c": [2, 4, 6]}


def test_a_report_from_saved_results_says_which_goals_are_met(tmp_path):
    record = Record({"cpu": "any"}, [result("a", [1], [8], [9]), result("b", [2], [3], [1])])
    record.save(tmp_path / "main.json")
    assert Record.load(tmp_path / "main.json") == record
    text = latency.report(record.results, mean_goal=1.3, least_goal=1.0)
    assert "geometric mean of at least 1.3, threads: 1: 2.000, met" in text
    assert "minimum of at least 1.0, threads: 1: 0.500, MISSED" in text


@pytest.mark.parametrize("wrong", [[1, 1.001], [1, np.nan], [1]])
def test_engines_that_disagree_are_not_timed(wrong):
    right = {"y": np.ones(2)}
    assert check_agreement({"ingot": right, "peer": right}) == 0
    with pytest.raises(UnfitError, match="ingot and second differ"):
        check_agreement({"ingot": right, "first": right, "second": {"y": np.array(wrong, float)}})


def test_outputs_must_vary():
    check_variation({"y": np.ones(2)}, {"y": np.array([1.0, 2.0])})
    with pytest.raises(UnfitError, match="do not vary"):
        check_variation({"y": np.ones(2)}, {"y": np.array([1, 1.001])})


@pytest.mark.parametrize("name", [*MAIN, *HELD_OUT])
def test_each_timed_model_has_inputs_for_a_batch(name):
    one, eight = for_batch(name, 1).timed_inputs(), for_batch(name, 8).timed_inputs(8)
    assert {key: array.size for key, array in eight.items()} == {key: 8 * one[key].size for key in one}


def test_a_worker_runs_a_model_and_survives_an_error(tmp_path):
    path, inputs = tmp_path / "pick.onnx", {"x": X, "ids": IDS}
    onnx.save(pick(), path)
    with Worker(sys.executable, {}) as worker:
        with pytest.raises(WorkerError, match=r"cannot load: .*absent\.onnx"):
            worker.load(load_ingot, tmp_path / "absent.onnx", {}, 1)
        worker.load(load_ingot, path, {}, 1)
        assert (
            check_agreement({"here": load_ingot(path, {}, 1).run(inputs), "there": worker.run(inputs)}) == 0
        )
        worker.process.kill()
        with pytest.raises(WorkerError, match="cannot run: it ended with status -9"):
            worker.run(inputs)


def test_a_table_that_is_only_gathered_from_is_not_counted_as_read():
    weights = [
        numpy_helper.from_array(np.ones((rows, 4), "f"), name) for name, rows in (("t", 100), ("w", 4))
    ]
    nodes = [helper.make_node("Gather", ["t", "ids"], ["x"]), helper.make_node("MatMul", ["x", "w"], ["y"])]
    assert weight_bytes(helper.make_graph(nodes, "step", [], [], weights)) == 64


def test_the_bare_read_reads_every_word_once():
    reader = Reader(64 * 2 * 1003, threads=2)
    reader.time()
    reader.shares[1][-1] += 1
    with pytest.raises(AssertionError):
        reader.time()


def test_the_chart_labels_each_bar():
    results = [
        result("a<b", [1], [8], [9]),
        result("c", [2], [3], [1]),
        result("c", [1], [3], [4], threads=2),
    ]
    words = {element.text for element in ElementTree.fromstring(chart.draw(results))}
    assert {"a<b", "8.00", "0.50", "2.00", "3.00", "1 thread", "2 threads"} <= words


def test_figures_keep_three_digits():
    assert list(map(figure, [0.002041, 8.372, 30.94, 2674.2])) == ["0.00204", "8.37", "30.9", "2674"]
