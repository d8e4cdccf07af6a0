"""The GPU kit keeps its deadlines, loses no result to a failure, and claims only what it measured."""

import json
import os
import subprocess
import sys
import time

import pytest

from bench.gpu_kit.findings import Benchmark, Check, Findings
from bench.gpu_kit.steps import SkippedError, StepError, Steps
from tests.helpers.command import COMMAND
from tests.helpers.gpu import EMULATOR, NO_DEVICES
from tests.helpers.paths import BUILD, ROOT


def kit(folder, *words, **variables):
    return subprocess.run(
        [sys.executable, "-m", "bench.gpu_kit", f"--output={folder}", *words],
        env=os.environ | {"PYTHONPATH": f"{ROOT}:{BUILD / 'python'}"} | variables,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.fixture(autouse=True)
def _find_the_command(monkeypatch):
    monkeypatch.setenv("PATH", str(COMMAND.parent), prepend=os.pathsep)


def test_a_step_that_fails_or_hangs_is_the_only_one_lost(tmp_path):
    with Steps(tmp_path, cores=1, deadline=time.monotonic() + 60, longest_step=0.2) as steps:
        with pytest.raises(SkippedError, match="stopped at its deadline"):
            steps.run("hang", ["sleep", "60"], replies=True)
        assert steps.children[0].process.wait(30) < 0
        steps.longest_step = 60
        with pytest.raises(StepError, match="status 3: the cause"):
            steps.run("fail", ["sh", "-c", "echo the cause >&2; exit 3"], replies=True)
        assert steps.run("work", ["echo", "[1,\n2]"], replies=True) == [1, 2]
    with pytest.raises(SkippedError, match="no time was left"):
        steps.run("late", ["true"])


@pytest.mark.parametrize(
    ("is_rehearsal", "outcomes", "verdicts"),
    [
        (False, ["passed", "skipped"], [True, False, None]),
        (False, ["passed", "FAILED"], [None] * 3),
        (False, ["skipped"], [None] * 3),
        (True, ["passed"], []),
    ],
)
def test_a_goal_is_judged_only_for_a_right_model_on_a_gpu(tmp_path, is_rehearsal, outcomes, verdicts):
    findings = Findings(tmp_path / "results.json", is_rehearsal)
    findings.benchmarks["bert"] = Benchmark({"ingot": [1, 2, 9], "eager": [2, 4, 6], "torch.compile": [0.9]})
    for outcome in outcomes:
        findings.add(Check("bert", "cuda", "f16", f"way {outcome}", outcome))
    assert [goal["is_met"] for goal in json.loads(findings.path.read_text())["goals"]] == verdicts
    assert ("MISSED" in findings.text()) == (False in verdicts)


def test_it_refuses_to_pass_the_emulator_off_as_a_gpu(tmp_path):
    assert "--rehearse is for the emulator" in kit(tmp_path / "emulated", **EMULATOR).stderr
    assert "has no CUDA driver and device" in kit(tmp_path / "bare", **NO_DEVICES).stderr


def test_a_rehearsal_checks_each_precision(tmp_path):
    result = kit(tmp_path, "--models=products", f"--rehearse={EMULATOR['LD_LIBRARY_PATH']}", **NO_DEVICES)
    assert result.stdout.splitlines()[-1].startswith("REHEARSAL: NO GPU WAS USED")
    results = json.loads((tmp_path / "results.json").read_text())
    assert {"made a graph", "runs on cuBLASLt"} <= set(results["choices"])
    checks = results["checks"]
    without_pytorch = [check for check in checks if check["way"] != "tensors"]
    assert {check["outcome"] for check in without_pytorch} == {"passed"}, result.stdout
    assert {check["precision"] for check in without_pytorch} == {"f32", "tf32", "f16", "bf16"}
