import json
import signal
import subprocess
from pathlib import Path

import ingot
import numpy as np
import onnx
import pytest

from tests.helpers.command import COMMAND, error_of, execute, output_of
from tests.helpers.small_models import convolution, model_of, pick, with_weights

NEWER = '{"ingot_tuning_version": 2}'
SUBJECT = "matmul(f32[48, 96], f32[96, 96]) -> f32[48, 96]"
CONVOLUTION = (
    "conv(f32[1, 24, 24, 64], f32[3, 3, 64, 64], "
    "strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1], groups = 1) -> f32[1, 24, 24, 64]"
)
BF16 = "x86-64-v4+avx512bf16"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("INGOT_TUNING")
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    onnx.save(pick(), "pick.onnx")
    dense = model_of("dense (float[48, 96] x) => (float[48, 96] y) { y = MatMul(x, w) }")
    onnx.save(with_weights(dense, w=(96, 96)), "dense.onnx")


def tune(arguments):
    result = execute(f"tune {arguments} --json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr


def record(processors, file="tuning.json"):
    Path(file).write_text(json.dumps({"ingot_tuning_version": 1, "processors": processors}))


def test_later_compiles_follow_the_records_despite_the_cache(monkeypatch):
    def compiled(arguments=""):
        output_of(f"compile dense.onnx --target x86-64-v3 -o dense.ingot {arguments}")
        return Path("dense.ingot").read_bytes()

    def compiled_in_python(**options):
        ingot.compile("dense.onnx", "x86-64-v3", **options).save("dense.ingot")
        return Path("dense.ingot").read_bytes()

    def compiled_with(answer, file):
        record({"x86-64-v3": {SUBJECT: {"algorithm": answer}}}, file)
        return compiled(f"--tuning {file}")

    monkeypatch.delenv("INGOT_CACHE")
    untuned = compiled()
    modules = (compiled_with(f"direct, {columns} columns", "tuning.json") for columns in [16, 24, 32, 8])
    tuned = next(module for module in modules if module != untuned)
    assert compiled() == compiled_in_python() == tuned
    assert compiled("--no-tuning") == compiled_in_python(tuning=False) == untuned
    assert compiled_with("one of another release", "other.json") == untuned
    assert compiled_in_python(tuning="other.json") == untuned
    show = "show dense.onnx --target x86-64-v3 --stage fused"
    assert output_of(show) != output_of(f"{show} --no-tuning")


def test_a_search_tries_every_answer_and_keeps_other_records():
    earlier = {"another processor": {SUBJECT: {"blocks": "any"}}}
    record(earlier)
    report, progress = tune("dense.onnx --threads 1 --seconds 1000")
    assert report["tried"] == report["alternatives"] > 1
    assert "algorithm, round 1 of" in progress
    assert "blocks, round 1 of" in progress
    processors = json.loads(Path("tuning.json").read_text())["processors"]
    assert processors.pop("another processor") == earlier["another processor"]
    assert list(processors.values()) == ([report["stored"]] if report["stored"] else [])

    x = np.random.default_rng(0).random((48, 96), np.float32)
    np.testing.assert_allclose(
        ingot.compile("dense.onnx")(x), ingot.compile("dense.onnx", "interpreter")(x), rtol=1e-4
    )


def test_each_precision_follows_only_its_own_records():
    onnx.save(convolution(), "conv.onnx")

    def is_winograd(precision):
        return "winograd" in output_of(
            f"show conv.onnx --target {BF16} --precision {precision} --stage fused"
        )

    for tuned, other, name in [("f32", "bf16", BF16), ("bf16", "f32", f"{BF16} in bf16")]:
        record({})
        untuned = is_winograd(other)
        for algorithm in ["direct, 64 columns", "winograd 4x4, 64 columns"]:
            record({name: {CONVOLUTION: {"algorithm": algorithm}}})
            assert is_winograd(tuned) == algorithm.startswith("winograd")
            assert is_winograd(other) == untuned


@pytest.mark.skipif("avx512_bf16" not in Path("/proc/cpuinfo").read_text(), reason="this CPU has no bf16")
def test_tuning_in_bf16_times_that_precision_and_keeps_the_records_of_f32():
    earlier = {SUBJECT: {"algorithm": "any"}}
    record({BF16: earlier})
    report, _ = tune(f"dense.onnx --target {BF16} --precision bf16 --threads 1 --seconds 1000")
    assert report["tried"] == report["alternatives"] > 1
    assert all(subject.startswith("matmul(bf16[") for subject in report["stored"])
    processors = json.loads(Path("tuning.json").read_text())["processors"]
    assert processors == {BF16: earlier} | ({f"{BF16} in bf16": report["stored"]} if report["stored"] else {})

    # A direct convolution is a second subject once its operands are rounded, which they are only in bf16.
    onnx.save(convolution(), "conv.onnx")
    record({f"{BF16} in bf16": {CONVOLUTION: {"algorithm": "direct, 64 columns"}}})
    line = [COMMAND, "tune", "conv.onnx", "--target", BF16, "--precision", "bf16", "--seconds", "1000"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        first_round = process.stderr.readline()
        process.kill()
    assert " of 2 subjects" in first_round


def test_tuning_makes_up_inputs_of_the_typical_sizes_and_records_those():
    rows = model_of("rows (float[n, 96] x) => (float[n, 96] y) { y = MatMul(x, w) }")
    onnx.save(with_weights(rows, w=(96, 96)), "rows.onnx")
    report, _ = tune("rows.onnx --typical n=40 --threads 1 --seconds 1000")
    assert report["inputs"][0]["shape"] == [40, 96]
    assert report["tried"] == report["alternatives"] > 1
    assert all(key.endswith(" at n = 40") for key in report["stored"])


def test_no_round_starts_without_a_budget():
    report, _ = tune("dense.onnx --seconds 0")
    assert (report["tried"], report["stored"]) == (0, {})
    assert report["alternatives"] > 0


def test_an_interrupt_ends_the_search_with_a_report():
    onnx.save(convolution(), "conv.onnx")
    line = [COMMAND, "tune", "conv.onnx", "--seconds", "1000", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert "round 1" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate()[0])
    assert process.returncode == 0
    assert 0 < report["tried"] < report["alternatives"]
    assert Path("tuning.json").exists() == bool(report["stored"])


def test_a_model_without_choices_stores_nothing():
    report, progress = tune("pick.onnx")
    assert (report["alternatives"], report["speedup"], report["stored"]) == (0, 1, {})
    assert progress == "comparing whole models\n"
    assert "stored     nothing" in execute("tune pick.onnx --tuning new/records.json").stdout
    assert not list(Path().rglob("*.json"))


def test_where_the_records_are(monkeypatch, tmp_path):
    assert tune("pick.onnx")[0]["file"] == str(tmp_path / "tuning.json")
    monkeypatch.delenv("INGOT_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert tune("pick.onnx")[0]["file"] == str(tmp_path / "ingot/tuning.json")
    monkeypatch.setenv("INGOT_TUNING", "mine.json")
    assert tune("pick.onnx")[0]["file"] == "mine.json"
    monkeypatch.setenv("INGOT_TUNING", "0")
    assert tune("pick.onnx --tuning other.json")[0]["file"] == "other.json"
    assert "name a file with --tuning" in error_of("tune pick.onnx")


@pytest.mark.parametrize(
    ("text", "message"), [(NEWER, "of version 2"), ("{", "not a file of tuning records")]
)
def test_unreadable_records_are_an_error_and_are_kept(text, message):
    Path("tuning.json").write_text(text)
    for command in ["tune", "profile", "bench", "show --stage fused"]:
        assert message in error_of(f"{command} pick.onnx")
    with pytest.raises(ingot.Error, match=message):
        ingot.compile("pick.onnx")
    assert Path("tuning.json").read_text() == text

    output_of("show pick.onnx --no-tuning")
    ingot.compile("pick.onnx", tuning=False)
    ingot.compile("pick.onnx", "interpreter")


def test_a_named_file_must_exist_and_may_be_empty():
    assert "no tuning records at absent.json" in error_of("show pick.onnx --tuning absent.json")
    with pytest.raises(ingot.Error, match="no tuning records at absent"):
        ingot.compile("pick.onnx", tuning="absent.json")
    Path("empty.json").touch()
    ingot.compile("pick.onnx", tuning=Path("empty.json"))


def test_a_place_that_cannot_be_written_is_refused_before_the_search():
    assert "cannot write pick.onnx/records.json" in error_of("tune pick.onnx --tuning pick.onnx/records.json")
    assert "not a file of tuning records" in error_of("tune pick.onnx --tuning pick.onnx")
