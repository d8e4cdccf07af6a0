"""`check`, `profile` and `tune` take the version that a compiled model would run on their inputs."""

import json

import numpy as np
import onnx
import pytest

from tests.helpers.command import error_of, execute, output_of
from tests.helpers.onnx_models import floats, parse

CALL = "sum.onnx -i a=a.npy -i b=b.npy"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(parse("g (float[batch, n] a, float[batch, n] b) => (y) { y = Add(a, b) }"), "sum.onnx")
    np.save("a.npy", floats(2, 3))
    np.save("b.npy", floats(1, 3))


def test_check_takes_dims_that_differ():
    assert "agrees" in output_of(f"check {CALL}")


def test_profile_counts_the_work_of_the_broadcast():
    assert json.loads(output_of(f"profile {CALL} --runs 1 --json"))["flops"] == 6


def test_tune_takes_dims_that_differ():
    result = execute(f"tune {CALL} --tuning records.json --json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["stored"] == {}


@pytest.mark.parametrize("command", ["check", "profile", "tune --tuning records.json"])
def test_a_model_with_one_version_refuses_dims_that_differ(command):
    assert "has set batch to 2" in error_of(f"{command} {CALL} --disable general-version")
