import json
from pathlib import Path

import ingot
import onnx
import pytest
from command import error_of, execute, output_of
from small_models import pick

NEWER = '{"ingot_tuning_version": 2}'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("INGOT_TUNING")
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    onnx.save(pick(), "pick.onnx")


def tune(arguments):
    result = execute(f"tune {arguments} --json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr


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
