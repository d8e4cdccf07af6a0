"""`./dev check gpu`: the checks of the GPU targets that take too long for `./dev test`."""

import os
import subprocess

import pytest

from bench.comparison import TOLERANCES
from bench.models.catalog import MODELS
from tests.backend.gpu.whole_models import error_on
from tests.helpers import conformance
from tests.helpers.paths import BUILD

pytestmark = pytest.mark.long


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv2", "minilm", "lstm"])
@pytest.mark.parametrize(("device", "precision"), [("pocl", "f32"), ("emulator", "f32"), ("emulator", "f16")])
def test_an_exported_model_agrees_with_the_cpu(device, precision, name):
    model = MODELS[name]
    error = error_on(device, precision, model.path(), model.timed_inputs)
    print(f"\n{name} ({model.weights} weights) on {device} in {precision}: relative L2 error {error:.1e}")
    assert error <= TOLERANCES[precision]


def test_node_tests_that_pass_on_the_cpu_pass_on_pocl():
    errors = {
        name: outcome.error
        for (suite, name), outcome in conformance.run_suites("opencl").items()
        if suite == "node" and not conformance.is_listed(name)
    }
    failures = [f"{name}: {error}" for name, error in errors.items() if error]
    passed = len(errors) - len(failures)
    print("", *failures, f"{passed} of {len(errors)} pass on PoCL, or {passed / len(errors):.1%}", sep="\n")
    assert passed >= 0.9 * len(errors)


def test_oclgrind_finds_no_race_or_stray_access_in_the_property_tests():
    result = subprocess.run(
        ["oclgrind", "--data-races", "--check-api", BUILD / "tests/backend_test", "--gtest_brief=1"],
        env=os.environ | {"INGOT_TEST_DEVICE": "opencl"},
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr) == (0, "")
