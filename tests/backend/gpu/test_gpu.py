"""The GPU targets with no GPU: OpenCL on PoCL and Oclgrind, and CUDA on NVRTC and an emulated driver."""

import json
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import onnx
import pytest

from tests.helpers import small_models
from tests.helpers.gpu import EMULATOR, NO_DEVICES, NVRTC, command
from tests.helpers.onnx_models import assert_same

# One kernel for each schedule, at sizes that leave partial tiles and thread blocks.
EVERY_SCHEDULE = """ingot 1
function main(image: f32[1, 9, 9, 3], filters: f32[3, 3, 3, 10], bias: f32[10], rows: f32[3, 70],
              columns: f32[70, 12], heads: f32[2, 70, 12]) {
  sums = conv(image, filters, strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1])
  biased = add(sums, bias)
  features = relu(biased)
  pooled = max_pool(features, size = [2, 2], strides = [2, 2], dilations = [1, 1],
                    before = [0, 0], after = [1, 1])
  weights = softmax(rows, axis = 1)
  mixed = matmul(weights, columns)
  order = argsort(rows, axis = 1, count = 70)
  placed = scatter(rows, order, rows, axis = 1)
  totals = cumulative_sum(columns, axis = 0)
  all = constant(value = bool[1, 1, 1] {true})
  zero = constant(value = f32[1, 1, 1] {0})
  attended = attention(heads, heads, heads, all, zero, causal = true)
  return pooled, mixed, order, placed, totals, attended
}
"""


@pytest.fixture
def graph(tmp_path):
    (path := tmp_path / "schedules.graph").write_text(EVERY_SCHEDULE)
    return path


def test_a_saved_module_agrees_with_the_cpu_for_each_shape_and_thread(tmp_path):
    ingot.compile(small_models.layers(), "opencl").save(tmp_path / "layers.ingot")
    model, reference = ingot.load(tmp_path / "layers.ingot"), ingot.compile(small_models.layers())
    cases = [small_models.layers_inputs(batch) for batch in (1, 5, 0, 2) * 2]
    with ThreadPoolExecutor(2) as pool:
        for inputs, outputs in zip(cases, pool.map(lambda inputs: model(*inputs), cases), strict=True):
            for actual, expected in zip(outputs, reference(*inputs), strict=True):
                assert_same(actual, expected)


def test_a_precision_halves_the_weights_and_is_not_mistaken_for_another_in_the_cache(tmp_path):
    inputs = small_models.layers_inputs(5)
    exact = ingot.compile(small_models.layers())(*inputs)[0]
    errors, sizes = [], []
    for precision in ("f32", "f16", "bf16"):
        model = ingot.compile(small_models.layers(), "opencl", precision=precision)
        result = model(*inputs)[0]
        assert result.dtype == np.float32
        errors.append(np.abs(result - exact).max() / np.abs(exact).max())
        model.save(path := tmp_path / "model.ingot")
        sizes.append(json.loads(command("show", path, "--json").stdout)["weight_bytes"])
    assert errors[0] < 1e-5 < errors[1] < 2e-3
    assert errors[1] < errors[2] < 2e-2
    assert sizes[0] > 1.5 * sizes[1] == 1.5 * sizes[2]


def test_a_failed_check_is_an_error_and_leaves_the_model_usable():
    model = ingot.compile(small_models.pick(), "opencl")
    x = np.arange(6, dtype="f").reshape(2, 3)
    with pytest.raises(ingot.Error, match=r'"ids" holds 3 at \[1\]; .* takes -3 to 2'):
        model(x, np.array([0, 3]))
    assert_same(model(x, np.array([2, -3]))[1], x[:, [2, 0]])


def test_a_stateful_model_keeps_its_cache():
    decoders = [
        ingot.compile(small_models.attention(), target).stateful({"present": "past"})
        for target in ("opencl", "cpu")
    ]
    for tokens in (3, 1):
        step = {"x": np.full((1, tokens, 5), 1 / tokens, "f"), "total": np.array([0]), "index": np.array(0)}
        assert_same(*(decoder.run(step)["y"] for decoder in decoders))


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_oclgrind_finds_no_race_or_stray_access(graph, precision):
    oclgrind = ["oclgrind", "--data-races", "--uniform-writes", "--check-api"]
    result = command("check", graph, "--target", "opencl", "--precision", precision, through=oclgrind)
    assert (result.stdout, result.stderr) == ("the compiled model agrees with the interpreter\n", "")
    assert "Oclgrind" in command("devices", through=["oclgrind"]).stdout


def test_convolution_bias_and_relu_are_one_kernel_whose_source_is_shown(graph):
    summary = json.loads(command("show", graph, "--target", "opencl", "--json").stdout)
    assert summary["target"] == "opencl"
    [name] = [each["name"] for each in summary["kernels"] if each["operators"] == ["conv", "add", "relu"]]
    for target, mark in (("opencl", "__kernel"), ("cuda:sm_90", "__global__")):
        source = command("show", graph, "--target", target, "--stage", "source").stdout
        assert mark in source
        assert f"KERNEL(256) {name}(" in source
    assert "only a GPU target has source" in command("show", graph, "--stage", "source").stderr


@pytest.mark.parametrize(
    ("architecture", "precision"), [("sm_75", "f16"), ("sm_80", "tf32"), ("sm_90", "f32"), ("sm_90", "bf16")]
)
def test_nvrtc_compiles_every_schedule(graph, architecture, precision):
    module = graph.with_suffix(".ingot")
    options = ["--target", f"cuda:{architecture}", "--precision", precision]
    result = command("compile", graph, *options, "-o", module, environment=NVRTC)
    assert result.returncode == 0, result.stderr
    assert b".text.kernel0" in module.read_bytes()


def test_cuda_runs_on_its_own_family_alone(graph):
    assert command("check", graph, "--target", "cuda:sm_80", environment=EMULATOR).returncode == 0
    for target in ("cuda:sm_89", "cuda:sm_75", "cuda:sm_90"):
        error = command("bench", graph, "--target", target, environment=EMULATOR).stderr
        assert f"is for {target}, and this machine's emulator needs cuda:sm_86" in error


def test_exhausted_memory_is_an_error(tmp_path):
    model = small_models.model_of("""
    large (float[1] x) => (float[N] y) <int64[1] size = {600000000}, int64 axis = {0}, int64[1] last = {-1}> {
        wide = Expand(x, size)
        sums = CumSum(wide, axis)
        y = Gather(sums, last)
    }""")
    onnx.save(model, path := tmp_path / "large.onnx")
    error = command("bench", path, "--target", "cuda", environment=EMULATOR).stderr
    assert "out of memory: the CUDA device has too little for a buffer of" in error


@pytest.mark.parametrize(
    ("words", "environment", "message"),
    [
        (["bench", "--target", "opencl"], NO_DEVICES, "is for OpenCL, and this machine has no OpenCL device"),
        (
            ["bench", "--target", "opencl"],
            {"INGOT_OPENCL_DEVICE": "99"},
            "INGOT_OPENCL_DEVICE is not the number",
        ),
        (["bench", "--target", "cuda"], NO_DEVICES, "this machine has no CUDA device"),
        (
            ["bench", "--target", "cuda:sm_90"],
            NO_DEVICES | NVRTC,
            "this machine has no CUDA driver and device",
        ),
        (["bench", "--target", "cuda:hopper"], {}, "names no CUDA architecture"),
        (["bench", "--target", "cuda:sm_19"], NVRTC, "NVRTC cannot compile for cuda:sm_19"),
        (["bench", "--precision", "f16"], {}, "precision f16 needs a GPU target, and the target is cpu"),
        (
            ["bench", "--target", "interpreter", "--precision", "bf16"],
            {},
            "the interpreter has no precision bf16",
        ),
        (["bench", "--target", "x86-64-v3", "--precision", "bf16"], {}, "needs a processor with avx512bf16"),
        (["bench", "--target", "opencl", "--precision", "tf32"], {}, "tf32 needs cuda:sm_80 or later"),
        (["bench", "--target", "cuda:sm_75", "--precision", "tf32"], {}, "the target is cuda:sm_75"),
        (["bench", "--precision", "half"], {}, 'there is no precision "half"; there are f32, tf32'),
        (["profile", "--target", "opencl"], {}, "`ingot profile` takes only CPU targets, and not opencl"),
    ],
)
def test_what_cannot_run_is_refused(graph, words, environment, message):
    result = command(*words, graph, environment=environment)
    assert result.returncode == 1
    assert message in result.stderr


def test_devices_lists_each_target():
    devices = json.loads(command("devices", "--json", environment=EMULATOR).stdout)["devices"]
    assert [each["target"] for each in devices if each.get("chosen", True)] == ["cpu", "cuda:sm_86", "opencl"]
    assert command("devices", environment=NO_DEVICES).stdout.split()[::2] == ["cpu", "threads"]


def test_bench_keeps_arrays_on_a_device(graph):
    report = json.loads(
        command("bench", graph, "--target=opencl", "--on-device", "--runs=2", "--json").stdout
    )
    assert (report["on_device"], report["runs"]) == (True, 2)
    assert "--on-device takes only a model for a GPU" in command("bench", graph, "--on-device").stderr
