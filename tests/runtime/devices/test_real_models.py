"""`./dev check devices`: real models, spread over devices of which none could hold them alone."""

import ingot
import pytest

from bench.comparison import TOLERANCES
from bench.models.catalog import MODELS
from bench.models.inputs import play
from tests.helpers.partitions import summary_of
from tests.helpers.quantizable import relative_error

pytestmark = pytest.mark.long


@pytest.fixture(autouse=True)
def _two_opencl_devices(monkeypatch):
    """PoCL reads this when it loads, so no earlier test of the process may have used OpenCL."""
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")


def worst_error(model, whole, cases):
    outputs = [[list(each.values()) for each in play(engine.run, cases)] for engine in (model, whole)]
    return max(
        relative_error(actual, expected)
        for run, wanted in zip(*outputs, strict=True)
        for actual, expected in zip(run, wanted, strict=True)
    )


def check(name, devices):
    entry = MODELS[name]
    model = ingot.compile(entry.path(), devices=devices)
    error = worst_error(model, ingot.compile(entry.path()), entry.cases()[:2])
    held = [(status.device.target, status.parts, status.memory_bytes) for status in model.devices]
    print(f"\n{name}: relative L2 error {error:.1e}; target, parts and bytes: {held}")
    assert error <= TOLERANCES["f32"]
    assert all(status.runs > 0 and status.memory_bytes <= status.device.memory for status in model.devices)


def test_resnet_50_runs_over_two_opencl_devices_and_the_cpu():
    memory = 50_000_000
    devices = [ingot.Device("opencl", memory, number=number) for number in (0, 1)]
    devices.append(ingot.Device("cpu", memory))
    for fewer in ([devices[0]], [devices[2]], devices[:2]):
        with pytest.raises(ingot.Error, match=r"does not fit its devices: it has 10\d{7} bytes") as refusal:
            ingot.compile(MODELS["resnet50"].path(), devices=fewer)
    print(f"\n{refusal.value}")
    check("resnet50", devices)


@pytest.mark.parametrize("name", ["minilm", "efficientnet", "gpt2", "faster-rcnn"])
def test_a_model_runs_over_two_cpu_devices(name):
    """Between them they have symbolic sizes, caches, branches and dims that depend on data."""
    whole = summary_of(ingot.compile(MODELS[name].path(), devices=[ingot.Device("cpu")]))
    check(name, [ingot.Device("cpu", int(0.9 * whole["devices"][0]["bytes"]))] * 2)
