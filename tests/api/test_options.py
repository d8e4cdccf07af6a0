"""The one table of options, as Python, the command, the trainer and the compile cache see it."""

import inspect
import json
import pickle
import re
from pathlib import Path

import ingot
import numpy as np
import pytest
from ingot import onnx_backend
from ingot._options import OPTIONS

from tests.helpers.command import error_of, output_of
from tests.helpers.small_models import pick

X = np.arange(8, dtype=np.float32).reshape(2, 4) / 7
LAYER = ingot.parse(
    "ingot 1 function main(x: f32[n, 4], w: f32[4, 4]) { t = tanh(x)  y = matmul(t, w)  return y }"
).with_weights({"w": np.arange(16, dtype=np.float32).reshape(4, 4) / 13})
# For each option that changes the code: a value in Python, and the same value as flags.
CODE_OPTIONS = {
    "target": ("x86-64-v2", "--target x86-64-v2"),
    "shapes": ({"x": [2, 4]}, "--shape x=2x4"),
    "dims": ({"n": 2}, "--dim n=2"),
    "disable": (["fuse", "pack"], "--disable pack,fuse"),
    "typical_dims": ({"n": 2}, "--typical n=2"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LAYER.save("layer.graph")
    return tmp_path


def trainer(**options):
    return ingot.Trainer(LAYER, ingot.SGD(0.1), "mean_squared_error", **options)


def stored_settings(saved):
    saved.save("run.checkpoint")
    with Path("run.checkpoint").open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        begin, end = header["ingot.checkpoint"]["data_offsets"]
        return json.loads(file.read()[begin:end])


def test_compile_keeps_its_positional_order_and_lists_every_option():
    parameters = inspect.signature(ingot.compile).parameters
    positional = [name for name, each in parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    assert positional == ["source", "target", "shapes", "precision", "calibration", "threads"]
    assert parameters.keys() == {"source", *OPTIONS}
    assert (parameters["dims"].annotation, parameters["dims"].default) == ("Mapping[str, int] | None", None)
    assert (parameters["cache"].annotation, parameters["cache"].default) == ("bool", True)
    assert "dims: Fix a symbolic dim" in ingot.compile.__doc__
    assert ingot.compile(LAYER, "interpreter", {"x": (2, 4)}, "f32", None, 1).inputs[0].shape == (2, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ingot.compile(LAYER, dim={}), "keyword argument 'dim'. Did you mean 'dims'?"),
        (lambda: ingot.compile(LAYER, dims={"n": "2"}), "dims takes Mapping[str, int], not {'n': '2'}"),
        (lambda: ingot.compile(LAYER, cache="no"), "cache takes bool, not 'no'"),
        (lambda: ingot.export_library(LAYER, "out", seed=1), "'seed'. That option of ingot.compile does not"),
        (lambda: trainer(calibration=[]), "'calibration'. That option of ingot.compile does not"),
        (lambda: ingot.Trainer.load("absent", seed=1), "'seed'. That option of ingot.compile does not"),
    ],
)
def test_a_wrong_keyword_is_named(call, message):
    with pytest.raises(TypeError, match=re.escape(message)):
        call()


def test_a_flag_and_its_keyword_give_one_cache_entry_of_their_own(folder, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE", "1")
    monkeypatch.setenv("INGOT_CACHE_DIR", str(folder / "cache"))
    ingot.compile("layer.graph")
    for count, (name, (value, flags)) in enumerate(CODE_OPTIONS.items(), start=2):
        ingot.compile("layer.graph", **{name: value})
        output_of(f"compile layer.graph -o layer.ingot {flags}")
        assert len(list((folder / "cache").iterdir())) == count


def test_a_checkpoint_stores_the_options_that_change_the_code():
    values = {name: value for name, (value, _) in CODE_OPTIONS.items()}
    settings = stored_settings(trainer(**values, threads=1, tuning=False))
    assert settings.keys() & OPTIONS.keys() == {name for name, row in OPTIONS.items() if row.kind == "code"}
    assert {name: settings[name] for name in values} == values
    changed = stored_settings(ingot.Trainer.load("run.checkpoint", target="interpreter", disable=()))
    assert changed == settings | {"target": "interpreter", "disable": []}


def test_a_trainer_takes_a_precision_and_keeps_it():
    exact, rounded = trainer(target="opencl"), trainer(target="opencl", precision="bf16")
    resumed = pickle.loads(pickle.dumps(rounded))
    losses = [each.step({"x": X}, X) for each in (exact, rounded, resumed)]
    assert losses[0] != losses[1] == losses[2]
    assert losses[1] == pytest.approx(losses[0], rel=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "int8"}, "cannot be quantized, so it takes no precision int8"),
        ({"precision": ingot.Scheme()}, "cannot be quantized, so it takes no scheme"),
        ({"precision": "f16"}, "precision f16 needs a GPU target"),
        ({"tuning": "absent.json"}, "there are no tuning records at absent.json"),
    ],
)
def test_a_trainer_refuses_by_name(options, message):
    with pytest.raises(ingot.Error, match=message):
        trainer(**options)


def test_a_pickled_trainer_keeps_the_options_that_its_checkpoint_lacks(folder):
    (records := folder / "records.json").touch()
    original = trainer(tuning=records, devices=iter([ingot.Device("cpu", threads=1)]))
    pickled = pickle.dumps(original)
    assert pickle.loads(pickled).step({"x": X}, X) == original.step({"x": X}, X)
    records.unlink()
    with pytest.raises(ingot.Error, match="no tuning records"):
        pickle.loads(pickled)


def test_the_other_entry_points_pass_options_on():
    with pytest.raises(ingot.Error, match='no pass "nothing"'):
        onnx_backend.prepare(pick(), disable="nothing", rtol=0.1)
    with pytest.raises(ingot.Error, match='no symbolic dim "m"'):
        ingot.quantize(LAYER, "int8", [{"x": X}], dims={"m": 2})
    with pytest.raises(ingot.Error, match='no symbolic dim "m"'):
        ingot.export_library(LAYER, "out", dims={"m": 2})


def test_a_compiled_file_refuses_the_flags_of_a_source_model():
    output_of("compile layer.graph -o layer.ingot")
    others = [
        "--precision w8",
        "--verify",
        "--tuning records.json",
        "--rule conv=f32",
        "--device cpu",
        "--entry f",
    ]
    for flags in [flags for _, flags in CODE_OPTIONS.values()] + others:
        complaint = f"layer.ingot is compiled already, and {flags.split()[0]} applies to a source model"
        assert complaint in error_of(f"show layer.ingot {flags}")
    output_of("bench layer.ingot --runs 1 --threads 1 --seed 1 --no-cache --no-tuning --target cpu")
