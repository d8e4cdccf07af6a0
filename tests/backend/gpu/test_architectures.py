"""ResNet-18, MobileNetV2, MiniLM and an LSTM: at full size through NVRTC, and run on small inputs."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import onnx
import pytest

from bench.comparison import TOLERANCES
from bench.models import inputs
from bench.models.architectures import ARCHITECTURES
from tests.backend.gpu.whole_models import error_on, fixing
from tests.helpers.gpu import NVRTC, command

FULL_INPUTS = {
    "resnet18": inputs.images,
    "mobilenetv2": inputs.images,
    "minilm": inputs.sentence_pairs,
    "lstm": inputs.sequences,
}
SMALL_INPUTS = {
    "resnet18": partial(inputs.images, 1, 40, 32),
    "mobilenetv2": partial(inputs.images, 1, 40, 32),
    "minilm": partial(inputs.sentence_pairs, 2, 9),
    "lstm": partial(inputs.sequences, 2, 5),
}
# An architecture, a precision, and whether the dims stay symbolic.
COMPILES = [
    ("sm_80", "f32", False),
    ("sm_90", "f32", False),
    ("sm_80", "f16", False),
    ("sm_90", "f16", False),
    ("sm_90", "f16", True),
]
RUNS = [("emulator", "f32"), ("emulator", "f16"), ("pocl", "f32")]


@pytest.fixture(scope="module", params=ARCHITECTURES)
def source(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("gpu") / f"{request.param}.onnx"
    onnx.save(ARCHITECTURES[request.param](), path)
    yield path
    path.unlink()


def on_all_cores(function, cases):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(cases, pool.map(lambda case: function(*case), cases), strict=True))


def test_nvrtc_compiles_every_kernel(source):
    def kernels_without_code(architecture, precision, is_symbolic):
        module = source.with_name(f"{architecture}-{precision}-{is_symbolic}.ingot")
        options = ["--target", f"cuda:{architecture}", "--precision", precision]
        options += [] if is_symbolic else fixing(FULL_INPUTS[source.stem]())
        result = command("compile", source, *options, "-o", module, environment=NVRTC)
        assert result.returncode == 0, result.stderr
        kernels, contents = (
            json.loads(command("show", module, "--json").stdout)["kernels"],
            module.read_bytes(),
        )
        module.unlink()
        assert kernels
        return {
            name for name in {each["name"] for each in kernels} if f".text.{name}\0".encode() not in contents
        }

    assert on_all_cores(kernels_without_code, COMPILES) == {case: set() for case in COMPILES}


def test_each_device_agrees_with_the_cpu(source):
    errors = on_all_cores(partial(error_on, source=source, make_inputs=SMALL_INPUTS[source.stem]), RUNS)
    assert all(error <= TOLERANCES[precision] for (_, precision), error in errors.items()), errors
