"""The logic of bench/, on made-up times. Nothing here depends on how fast anything is."""

import subprocess
import sys
from xml.etree import ElementTree

import ingot
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from PIL import Image

from bench import ROOT, chart, timing
from bench.comparison import UnfitError, check_agreement, check_variation, check_within, quantized_bound
from bench.engines.quantizers import split_gemms
from bench.engines.sessions import load_ingot
from bench.engines.worker import Worker, WorkerError
from bench.models import samples
from bench.models.catalog import HELD_OUT, MAIN, for_batch
from bench.models.operators import CASES
from bench.report import figure
from bench.results import Record, Result
from bench.suites import accuracy, int8, latency, operators, serving, startup
from bench.suites.bandwidth import Reader
from bench.suites.decoding import weight_bytes
from tests.helpers.small_models import IDS, X, pick


def result(model, ingot, onnxruntime, openvino, threads=1):
    rounds = {"ingot": ingot, "onnxruntime": onnxruntime, "openvino": openvino}
    return Result(model, threads, rounds, 1e-6, {"compile seconds": 1.0})


def test_a_speedup_is_over_the_faster_peer_and_ignores_drift():
    assert latency.speedup(result("a", [1, 10, 100], [3, 30, 300], [2, 90, 200])) == 2


def test_a_different_rival_goes_first_in_each_round():
    clock = iter(range(9))
    times = timing.time_in_rounds(dict.fromkeys("abc", clock.__next__), rounds=3, pause=0)
    assert times == {"a": [0, 5, 7], "b": [1, 3, 8], "c": [2, 4, 6]}


def test_a_report_from_saved_results_says_which_goals_are_met(tmp_path):
    record = Record({"cpu": "any"}, [result("a", [1], [8], [9]), result("b", [2], [3], [1])])
    record.save(tmp_path / "main.json")
    assert Record.load(tmp_path / "main.json") == record
    text = latency.report(record.results, mean_goal=1.3, least_goal=1.0)
    assert "geometric mean of at least 1.3, threads: 1: 2.000, met" in text
    assert "minimum of at least 1.0, threads: 1: 0.500, MISSED" in text


def test_serving_is_judged_against_the_best_arrangement_and_against_one_device():
    def served(model, times):
        scores = {label: {"p50": 1, "p99": 2} for label in times}
        return Result(model, 2, {label: [time] for label, time in times.items()}, scores=scores)

    peers = served("a", {"ingot": 10, "ingot: batches": 8, "onnxruntime: slow": 20, "onnxruntime: fast": 10})
    devices = served("b", {serving.ONE: 16, serving.PIPELINE: 10, serving.REPLICAS: 8})
    text = serving.report([peers, devices])
    assert "at least 1.15: 1.250, met" in text
    assert "at least 1.7: 1.600, MISSED" in text


def test_operators_are_listed_slowest_first_without_the_cost_of_a_call():
    def timed(name, ours, theirs):
        rounds = {
            "ingot 1": ours[:1],
            "ingot 10": ours[1:],
            "onnxruntime 1": theirs[:1],
            "onnxruntime 10": theirs[1:],
        }
        return Result(name, 1, rounds, figures={"ingot": 1, "onnxruntime": 2})

    text = operators.report([timed("linear", [2, 11], [6, 42]), timed("quadratic", [2, 101], [6, 42])])
    assert text.index("quadratic") < text.index("linear")
    assert "threads: 1: 2.25, met" in text
    assert "none under 0.8 of 2 cases, threads: 1: quadratic, MISSED" in text
    assert "none that grows too fast of 2 cases, threads: 1: quadratic, MISSED" in text


def test_each_operator_case_is_a_model_that_ingot_reads():
    assert len(CASES) >= 150
    for name, case in CASES.items():
        model, inputs = case.build(name.partition("/")[2], 1)
        assert [port.name for port in ingot.compile(model, "interpreter").inputs] == list(inputs), name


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


def test_quantization_must_change_an_answer_less_than_another_input_does():
    bound = quantized_bound({"y": np.array([3.0, 4.0])}, {"y": np.array([3.0, 5.0])})
    assert bound == pytest.approx(0.1)
    check_within("ingot", 0.09, bound)
    with pytest.raises(UnfitError, match=r"ingot differs from float32 by 0\.11"):
        check_within("ingot", 0.11, bound)


def test_int8_is_judged_by_the_fastest_form_of_a_peer_and_the_smaller_float_size():
    times = {
        "ingot": 2,
        int8.FLOAT: 3,
        int8.ARRIVED: 1,
        "onnxruntime, static": 5,
        "openvino, a": 6,
        "openvino, b": 4,
    }
    sizes = {"int8 module": 35, "f32 module": 200, "f32 ONNX file": 100}
    scores = {rival: {"error": 0.1} for rival in times}
    text = int8.report([Result("a", 1, {rival: [ms] for rival, ms in times.items()}, 0.1, sizes, {}, scores)])
    assert "geometric mean of at least 1.05, threads: 1: 2.000, met" in text
    assert "threads: 1: 1.50, MISSED" in text
    assert "modules under 30% of f32: 35.0%, MISSED" in text


def test_accuracy_is_judged_against_the_peers_best_setting_of_the_same_precision():
    perplexities = {"f32": 30, "w8: ingot": 31, "w8: onnxruntime, a": 32}
    perplexities |= {"w4: ingot": 40, "w4: onnxruntime, a": 39, "w4: onnxruntime, b": 50}
    scores = {rival: {"perplexity": value} for rival, value in perplexities.items()}
    text = accuracy.report(
        [
            Result(
                "gpt2",
                1,
                figures={"samples": 64, "calibration samples": 32, "pretrained": True},
                scores=scores,
            )
        ]
    )
    assert "gpt2: 64 passages" in text
    assert "w8: ingot: perplexity no worse than onnxruntime's 32.00: 31.00, met" in text
    assert "w4: ingot: perplexity no worse than onnxruntime's 39.00: 40.00, MISSED" in text


def test_a_guess_among_equals_has_their_number_as_its_perplexity():
    inputs = {"input_ids": np.array([[0, 1, 2]])}
    logits = np.array([[[-99, 0, 0, -99], [0, -99, 0, -99], [9, 0, 0, 0]]], "f")
    surprises = accuracy.surprise(lambda _: {"logits": logits}, inputs)
    assert accuracy.judge_predictions(surprises, surprises)["perplexity"] == pytest.approx(2)


def test_no_source_both_calibrates_and_evaluates():
    calibration, evaluation = samples.set_apart(range(100))
    assert len(calibration) == samples.CALIBRATION_SAMPLES
    assert sorted(calibration + evaluation) == list(range(100))
    picture = Image.radial_gradient("L")
    other = Image.linear_gradient("L")
    assert list(samples.distinct([picture, picture.resize((100, 100)), other])) == [picture, other]


def test_splitting_gemms_changes_no_result():
    weights = [
        numpy_helper.from_array(np.arange(4.0).reshape(2, 2), "w"),
        numpy_helper.from_array(np.ones(2), "b"),
    ]
    nodes = [
        helper.make_node("Gemm", ["w", "w", "b"], ["x"], alpha=1.0),
        helper.make_node("Gemm", ["x", "w", "b"], ["y"], transB=1),
    ]
    graph = helper.make_graph(nodes, "two", [], [helper.make_empty_tensor_value_info("y")], weights)
    before = ReferenceEvaluator(helper.make_model(graph)).run(None, {})
    split_gemms(graph)
    assert [node.op_type for node in graph.node] == ["MatMul", "Add", "Gemm"]
    np.testing.assert_array_equal(ReferenceEvaluator(helper.make_model(graph)).run(None, {}), before)


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_warm_start_of_any_engine_follows_freeing_more_than_the_largest_needs(monkeypatch, is_warm):
    events = []
    monkeypatch.setattr(timing.time, "sleep", lambda _: events.append("pause"))
    monkeypatch.setattr(startup, "touch_and_free", events.append)
    monkeypatch.setattr(startup.Starter, "start", lambda self, _: (events.append(self.engine) or 1.0, {}))
    starters = {
        name: startup.Starter(name, ROOT, 1, [peak]) for name, peak in [("small", 30), ("large", 400)]
    }
    assert startup.time_starts(starters, {}, 1, is_warm) == {"small": [1.0], "large": [1.0]}
    freed = [800] if is_warm else []
    assert events == ["pause", *freed, "small", "pause", *freed, "large"]


def test_touched_memory_is_resident_and_then_free():
    script = """from bench.suites.startup import touch_and_free
touch_and_free(300)
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
print(int(status["VmHWM"].split()[0]) - int(status["VmRSS"].split()[0]))"""
    kibibytes = int(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))
    assert kibibytes * 1024 > 290e6
