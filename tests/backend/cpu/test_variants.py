"""Modules that hold code for several instruction sets."""

import json
import platform
import struct
import subprocess
from pathlib import Path

import ingot
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.helpers.command import error_of, output_of
from tests.helpers.paths import BUILD, TESTS
from tests.helpers.quantizable import perceptron, relative_error, rows

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the targets are levels of x86-64")

STORED = TESTS / "runtime/stored/version2.ingot"
XOR = STORED.with_suffix(".graph")
TRUTH_TABLE = "0 xor 0 = 0\n0 xor 1 = 1\n1 xor 0 = 1\n1 xor 1 = 0\n"
BEST_FIRST = ["x86-64-v4+avx512vnni", "x86-64-v3", "x86-64-v2"]
LIST = "x86-64-v3,x86-64-v2,x86-64-v4+avx512vnni"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_on(processor, path):
    """The example that links only the runtime."""
    command = ["qemu-x86_64", "-cpu", processor, BUILD / "examples/runtime_example", path]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def images_in(data):
    (count,) = struct.unpack_from("<I", data, 12)
    table = struct.iter_unpack("<8sQQQ", data[24 : 24 + 32 * count])
    return [slice(offset, offset + size) for tag, offset, size, _ in table if tag == b"image\0\0\0"]


@pytest.mark.parametrize(("processor", "best"), [("Nehalem", "x86-64-v2"), ("Haswell", "x86-64-v3")])
def test_a_processor_reads_only_the_best_that_it_can_run(processor, best):
    output_of(f"compile {XOR} --target {LIST} -o xor.ingot")
    data = bytearray(Path("xor.ingot").read_bytes())
    for target, image in zip(BEST_FIRST, images_in(data), strict=True):
        if target != best:
            data[image.start : image.start + 4096] = bytes(4096)
    Path("xor.ingot").write_bytes(data)
    assert run_on(processor, "xor.ingot").stdout == TRUTH_TABLE
    assert "is not a compiled Ingot model" in error_of("show xor.ingot")


@pytest.mark.parametrize(
    ("processor", "target", "missing"),
    [
        ("Nehalem", "x86-64-v3,x86-64-v4", "avx, avx2, bmi, bmi2, f16c, fma, lzcnt, movbe"),
        ("Haswell", "x86-64-v3+avxvnni,x86-64-v4", "avxvnni"),
        ("Haswell", "x86-64-v4", "avx512f, avx512bw, avx512cd, avx512dq, avx512vl"),
    ],
)
def test_a_processor_that_can_run_none_names_what_it_lacks(processor, target, missing):
    ingot.compile(XOR, target).save("xor.ingot")
    result = run_on(processor, "xor.ingot")
    assert result.returncode == 1
    assert f"error: xor.ingot needs {missing}, which this CPU lacks" in result.stderr


def test_the_stored_one_runs():
    assert run_on("Nehalem", STORED).stdout == TRUTH_TABLE
    assert ingot.load(STORED)(np.array([[0, 1], [1, 1]], "f")).tolist() == [1, 0]


@pytest.mark.parametrize("options", [{}, {"precision": "int8", "calibration": [rows()]}], ids=["f32", "int8"])
def test_it_runs_as_its_best_variant_does_and_is_saved_whole(options):
    model = ingot.compile(perceptron(), LIST, **options)
    model.save("first.ingot")
    ingot.load("first.ingot").save("second.ingot")
    assert Path("first.ingot").read_bytes() == Path("second.ingot").read_bytes()

    summary = json.loads(output_of("show second.ingot --json"))
    assert [variant["target"] for variant in summary["variants"]] == BEST_FIRST
    assert summary["target"] == next(each["target"] for each in summary["variants"] if each["runs_here"])
    assert "x86-64-v2\n" in output_of("show second.ingot")

    x = rows(9)["x"]
    assert_array_equal(ingot.load("second.ingot")(x), model(x))
    assert_array_equal(model(x), ingot.compile(perceptron(), summary["target"], **options)(x))
    assert relative_error(model(x), ingot.compile(perceptron(), "interpreter")(x)) < 0.05


def test_variants_share_weights_that_are_the_same():
    ingot.compile(perceptron(), "x86-64-v2,x86-64-v3,x86-64-v3+avxvnni").save("all.ingot")
    data = Path("all.ingot").read_bytes()
    images = images_in(data)
    assert images[0].stop == images[1].stop < images[2].stop
    Path("v3.ingot").write_bytes(data[images[0]])
    assert json.loads(output_of("show v3.ingot --json"))["target"] == "x86-64-v3+avxvnni"


def test_the_cache_keeps_each_variant(monkeypatch):
    monkeypatch.delenv("INGOT_CACHE")
    monkeypatch.setenv("INGOT_CACHE_DIR", "cache")
    ingot.compile(XOR, "x86-64-v2,x86-64-v3").save("first.ingot")
    entries = {path: path.stat().st_ino for path in Path("cache").iterdir()}
    ingot.compile(XOR, "x86-64-v3")
    ingot.compile(XOR, "x86-64-v3, x86-64-v2").save("second.ingot")
    assert len(entries) == 2
    assert entries == {path: path.stat().st_ino for path in Path("cache").iterdir()}
    assert Path("first.ingot").read_bytes() == Path("second.ingot").read_bytes()


@pytest.mark.parametrize(
    "command",
    ["check", "profile", "tune --tuning new.json", "show --stage asm", "compile --emit static -o net"],
)
def test_what_needs_one_target_refuses_a_list(command):
    assert f'needs one target, and "{LIST}" is a list' in error_of(f"{command} {XOR} --target {LIST}")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("x86-64-v2,aarch64", 'has "aarch64", and only x86-64 targets can share a module'),
        ("cuda,x86-64-v2", 'has "cuda"'),
        ("x86-64-v2,", 'has ""'),
        ("x86-64-v2,x86-64-v9", 'there is no target "x86-64-v9"'),
        ("x86-64-v3,x86-64-v3:haswell", "x86-64-v3 and x86-64-v3:haswell need the same features"),
    ],
)
def test_a_wrong_list_is_refused(target, message):
    with pytest.raises(ingot.Error, match=message):
        ingot.compile(XOR, target)
