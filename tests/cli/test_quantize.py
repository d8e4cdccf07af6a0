import json
import re
from pathlib import Path

import ingot
import numpy as np
import onnx
import pytest
from PIL import Image

from tests.helpers.command import error_of, output_of
from tests.helpers.quantizable import images, language_model, perceptron, residual_network, rows, tokens


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(perceptron(), "net.onnx")
    np.savez("data.npz", **rows())


def profile_of(data, model="net.onnx", flags=""):
    output_of(f"calibrate {model} --calibration {data} -o profile.json {flags}")
    return json.loads(Path("profile.json").read_text())


def test_one_command_gives_a_model_and_says_what_it_cost():
    text = output_of("compile net.onnx --precision int8 --calibration data.npz -o net.ingot")
    assert "3 in u8 x i8" in text
    said = float(re.search(r"y: off by ([\d.]+)%, top-1 agrees in", text)[1]) / 100
    exact, near = ingot.compile("net.onnx")(rows()["x"]), ingot.load("net.ingot")(rows()["x"])
    assert said == pytest.approx(np.linalg.norm(near - exact) / np.linalg.norm(exact), abs=1e-4)

    assert "not measured; that takes --calibration" in output_of(
        "compile net.onnx --precision w4 -o net.ingot"
    )
    cost = json.loads(output_of("compile net.onnx --precision w4 -o net.ingot --json"))["quantization"]
    assert [layer["weight_error"] for layer in cost["layers"]] == pytest.approx([0.08] * 3, abs=0.005)


def test_quantize_reports_each_layer_and_saves_a_program():
    text = output_of(
        "quantize net.onnx --calibration data.npz --rule second=f32 --method minmax -o net.graph"
    )
    assert re.search(r"matmul +6144  u8 x i8( +\d\.\d\d%){3}  first\n", text)
    assert re.search(r"matmul +6144  f32 \(rule\) +- +- +-  second\n", text)
    expected = ingot.compile(
        "net.onnx", "interpreter", None, ingot.Scheme(method="minmax"), "data.npz", rules={"second": "f32"}
    )
    x = rows(8)["x"]
    np.testing.assert_array_equal(ingot.compile("net.graph", "interpreter")(x), expected(x))


def test_a_budget_is_met():
    report = json.loads(output_of("quantize net.onnx --calibration data.npz --budget 0.012 --json"))
    assert 0 < report["outputs"][0]["error"] <= 0.012
    assert "sensitive" in [layer["float_because"] for layer in report["layers"]]


@pytest.mark.parametrize("command", ["run -i data.npz", "bench --runs 1", "check", "show"])
def test_every_command_takes_a_profile(command):
    profile_of("data.npz")
    output_of(f"{command} net.onnx --precision int8 --calibration profile.json")


def test_a_quantized_cache_is_appended_to():
    onnx.save(language_model(), "language.onnx")
    assert "= append" in output_of("show language.onnx --precision w4 --stage optimized")


def test_arrays_give_one_profile_however_they_are_saved():
    x = rows(8)["x"]
    np.savez("named.npz", x=x, labels=np.arange(8))
    np.savez_compressed("positional.npz", x.astype(">f8"), np.arange(8))
    np.savez("other.npz", features=x)
    np.save("one.npy", np.asfortranarray(x))
    Path("folder/inner").mkdir(parents=True)
    for number, row in enumerate(x):
        np.save(f"folder/inner/{number}.npy", row)
    Path("folder/README.txt").write_text("Eight rows.")
    Path("folder/._0.npy").write_text("A Mac's notes on a file.")
    first, *rest = (
        profile_of(data) for data in ("named.npz", "positional.npz", "other.npz", "one.npy", "folder")
    )
    assert all(other["activations"] == first["activations"] for other in rest)


def test_a_folder_of_images_is_normalized():
    onnx.save(residual_network(), "residual.onnx")
    Path("photographs").mkdir()
    Image.new("RGB", (40, 30), (255, 0, 51)).save("photographs/red.PNG")
    Image.new("L", (16, 16), 102).save("photographs/grey.bmp")
    profile = profile_of("photographs", "residual.onnx", "--mean 0.5 --std 0.25")
    seen = profile["activations"]['the input of conv "stem"']
    assert (profile["runs"], seen["highs"], seen["lows"]) == (2, [2, 0, 0], pytest.approx([-0.4, -2, -1.2]))
    ingot.calibrate("residual.onnx", ingot.CalibrationFiles("photographs", [0.5], [0.25])).save("python.json")
    assert json.loads(Path("python.json").read_text()) == profile


def test_bad_data_is_named():
    onnx.save(language_model(), "language.onnx")
    Path("empty").mkdir()
    Path("notes.txt").write_text("1 2 3")
    np.savez("images.npz", **images())
    np.savez("infinite.npz", x=np.full((2, 64), np.inf))
    np.savez("partial.npz", ids=tokens()["ids"])
    np.save("ids.npy", tokens()["ids"])
    for model, data, message in [
        ("net", "empty", "empty holds no calibration data"),
        ("net", "notes.txt", "notes.txt is not calibration data"),
        (
            "net",
            "images.npz",
            'images.npz: input "x" has shape [16, 3, 16, 16]; the model takes float32[n, 64]',
        ),
        ("net", "infinite.npz", 'infinite.npz: input "x" holds a NaN or an infinity'),
        ("language", "partial.npz", 'partial.npz has no array for input "past"; it has "ids"'),
        ("language", "ids.npy", "ids.npy holds one array, and the model takes 2"),
    ]:
        assert message in error_of(f"compile {model}.onnx --precision int8 --calibration {data} -o out.ingot")
    assert not Path("out.ingot").exists()


def test_flags_that_would_do_nothing_are_refused():
    output_of("compile net.onnx -o net.ingot")
    assert "f32 has no use for calibration data" in error_of("show net.onnx --calibration data.npz")
    assert "w4 needs a CPU target" in error_of("show net.onnx --precision w4 --target cuda:sm_90")
    assert "--calibration applies to a source model" in error_of("show net.ingot --calibration data.npz")
    assert "--budget requires --calibration" in error_of("quantize net.onnx --budget 0.1", status=2)
    assert "only the precision int8 has ranges" in error_of(
        "show net.onnx --precision w4 --calibration data.npz --method kl", status=2
    )
    assert "is not like conv=f32" in error_of("quantize net.onnx --rule conv", status=2)
    assert "a profile's file ends in .json" in error_of(
        "calibrate net.onnx --calibration data.npz -o data.npz"
    )
