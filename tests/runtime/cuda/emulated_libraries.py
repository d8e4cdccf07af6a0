"""cuBLASLt and cuDNN beside generated kernels. test_launch.py runs these on the emulator."""

import threading
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import pytest
from onnx import numpy_helper

from tests.helpers.onnx_models import assert_same, floats, parse
from tests.runtime.cuda.call_counts import counting

LIBRARIES = ("products", "convolutions")
PADS = "pads = [1, 1, 1, 1]"
IMAGE = "x = Transpose<perm = [0, 3, 1, 2]>(a)"
# The dims of `a` and `b`, and how to make `y` of them. `n` is symbolic, so each may be large.
PRODUCTS = {
    "plain": ("n, 12", "12, 10", "y = MatMul(a, b)"),
    "rows of a batch": ("n, 3, 12", "12, 10", "y = MatMul(a, b)"),
    "batched": ("n, 3, 5, 7", "n, 3, 7, 9", "y = MatMul(a, b)"),
    "one left for all": ("5, 7", "n, 7, 9", "y = MatMul(a, b)"),
    "transposed": ("12, n", "10, 12", "y = Gemm<transA = 1, transB = 1>(a, b)"),
    "heads": (
        "n, 3, 4",
        "6, 3, 4",
        "q = Transpose<perm = [1, 0, 2]>(a) k = Transpose<perm = [1, 2, 0]>(b) y = MatMul(q, k)",
    ),
    "sliced": ("n, 12", "9, 10", "part = Slice(a, three, twelve, one) y = MatMul(part, b)"),
    "one column": ("n, 12", "12, 1", "y = MatMul(a, b)"),
    "epilogue": ("n, 12", "12, 12", "p = MatMul(a, b) q = Add(p, a) y = Relu(q)"),
    "transposed result": ("n, 3, 12", "12, 10", "p = MatMul(a, b) y = Transpose<perm = [2, 0, 1]>(p)"),
    "part of a result": ("n, 12", "12, 10", "p = MatMul(a, b) y = Concat<axis = 1>(a, p)"),
    "window of one": ("n, 5, 6, 4", "8, 4, 1, 1", f"{IMAGE} y = Conv(x, b)"),
}
CONVOLUTIONS = {
    "padded": (
        "n, 5, 6, 4",
        "8, 4, 3, 3",
        f"{IMAGE} c = Conv<{PADS}>(x, b) y = Transpose<perm = [0, 2, 3, 1]>(c)",
    ),
    "epilogue": ("n, 5, 6, 4", "4, 4, 3, 3", f"{IMAGE} c = Conv<{PADS}>(x, b) s = Add(c, x) y = Relu(s)"),
    "uneven": (
        "n, 9, 8, 3",
        "5, 3, 3, 2",
        f"{IMAGE} y = Conv<pads = [2, 0, 1, 3], strides = [2, 3], dilations = [1, 2]>(x, b)",
    ),
    "grouped": ("n, 5, 6, 6", "9, 2, 3, 3", f"{IMAGE} y = Conv<group = 3>(x, b)"),
    "line": (
        "n, 9, 4",
        "8, 4, 3",
        "x = Transpose<perm = [0, 2, 1]>(a) y = Conv<pads = [2, 0], dilations = [2]>(x, b)",
    ),
}


def model_of(left, right, body, element="float"):
    return parse(f"""case ({element}[{left}] a, {element}[{right}] b) => (y)
        <int64[1] one = {{1}}, int64[1] three = {{3}}, int64[1] twelve = {{12}}> {{ {body} }}""")


def inputs_of(left, right, n, dtype=np.float32):
    """Eighths, whose products and sums are exact in f32 in any order."""
    shapes = [[n if dim == "n" else int(dim) for dim in dims.split(", ")] for dims in (left, right)]
    return [(np.round(floats(*shape, seed=n + i) * 8) / 8).astype(dtype) for i, shape in enumerate(shapes)]


@pytest.fixture
def forced(monkeypatch):
    monkeypatch.setenv("INGOT_CUDA_LIBRARIES", "always")


@pytest.mark.usefixtures("forced")
@pytest.mark.parametrize(
    ("case", "calls"),
    [pytest.param(case, [2, 0], id=f"product {name}") for name, case in PRODUCTS.items()]
    + [pytest.param(case, [0, 2], id=f"convolution {name}") for name, case in CONVOLUTIONS.items()],
)
def test_a_library_agrees_with_the_cpu(case, calls):
    device, host = (ingot.compile(model_of(*case), target) for target in ("cuda", "interpreter"))
    with counting(*LIBRARIES) as counts:
        for n in (1, 0, 5):
            inputs = inputs_of(*case[:2], n)
            assert_same(device(*inputs), host(*inputs))
    assert counts == calls


@pytest.mark.usefixtures("forced")
@pytest.mark.parametrize("element", [10, 16], ids=["f16", "bf16"])
def test_narrow_operands_have_wide_sums(element):
    """The sums are too fine for either dtype until the epilogue has subtracted from them."""
    model = parse(f"""narrow (float[n, 5, 6, 4] p, float[4, 4, 3, 3] q, float[4, 4] r) => (u, v, w) {{
        a = Cast<to = {element}>(p)  b = Cast<to = {element}>(q)  c = Cast<to = {element}>(r)
        {IMAGE}
        sums = Conv<{PADS}>(x, b)  less = Sub(sums, x)  u = Cast<to = 1>(less)
        first = MatMul(a, c)  second = MatMul(first, c)  v = Cast<to = 1>(second)
        w = Cast<to = 1>(first)
    }}""")
    inputs = [*inputs_of("n, 5, 6, 4", "4, 4, 3, 3", 2), inputs_of("4, 4", "1", 1)[0]]
    with counting(*LIBRARIES) as counts:
        outputs = ingot.compile(model, "cuda")(*inputs)
    assert counts == [2, 1]
    for actual, expected in zip(outputs, ingot.compile(model)(*inputs), strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.usefixtures("forced")
@pytest.mark.parametrize("precision", ["f16", "bf16"])
def test_libraries_read_what_a_precision_stores(precision):
    model = parse(f"""stored (float[n, 5, 6, 4] given) => (y) {{
        a = Relu(given)  {IMAGE}
        c = Conv<{PADS}>(x, filters)  s = Relu(c)  t = Transpose<perm = [0, 2, 3, 1]>(s)
        y = MatMul(t, matrix)
    }}""")
    for name, weights in zip(("filters", "matrix"), inputs_of("8, 4, 3, 3", "8, 8", 1), strict=True):
        model.graph.initializer.append(numpy_helper.from_array(np.sign(weights), name))
    given = np.sign(floats(2, 5, 6, 4))  # so that every value is a small integer
    with counting(*LIBRARIES) as counts:
        actual = ingot.compile(model, "cuda", precision=precision)(given)
    assert counts == [1, 1]
    np.testing.assert_array_equal(actual, ingot.compile(model)(given))


@pytest.mark.usefixtures("forced")
@pytest.mark.parametrize("case", [PRODUCTS["plain"], CONVOLUTIONS["padded"]], ids=LIBRARIES)
def test_f32_is_rounded_only_on_request(case):
    a, b = inputs_of(*case[:2], 2)
    a, b = np.full_like(a, 1 + 2**-13), np.ones_like(b)
    exact = ingot.compile(model_of(*case))
    np.testing.assert_array_equal(ingot.compile(model_of(*case), "cuda")(a, b), exact(a, b))
    rounded = ingot.compile(model_of(*case), "cuda", precision="tf32")(a, b)
    np.testing.assert_array_equal(rounded, exact(np.ones_like(a), b))


# The product adds to `start`, and overwrites it. From 128 rows on, it is worth timing.
RESIDUAL = """residual (float[n, 256] a, float[256, 512] b, float[n, 512] c) => (y) {
    start = Softmax(c)
    first = MatMul(a, b)  once = Add(first, start)  kept = Relu(once)
    y = Softmax(kept)
}"""


class Residual:
    def __init__(self):
        self.device, self.host = (ingot.compile(parse(RESIDUAL), target) for target in ("cuda", "cpu"))

    def __call__(self, n):
        a, b = inputs_of("n, 256", "256, 512", n)
        inputs = [a / 64, b, 8 * floats(n, 512)]
        with counting("timings", "products") as counts:
            assert_same(self.device(*inputs), self.host(*inputs))
        return counts


def test_the_faster_library_is_kept_and_timing_spoils_nothing():
    model = Residual()
    assert model(127) == [0, 0]
    assert model(128)[0] > 0
    assert model(128) == [0, 1]
    assert model(130) == [0, 1]


def test_the_faster_kernel_is_kept(monkeypatch):
    monkeypatch.setenv("EMULATOR_QUIRKS", "slow-libraries slow-device")
    model = Residual()
    assert min(model(128)) > 0
    assert model(128) == model(130) == [0, 0]


def test_libraries_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("INGOT_CUDA_LIBRARIES", "0")
    assert Residual()(128) == [0, 0]


def log_of_two_streams(quirks, monkeypatch, capfd):
    """One of two simultaneous calls runs the benchmark, and the other waits for its choice."""
    monkeypatch.setenv("INGOT_CUDA_LOG", "1")
    monkeypatch.setenv("EMULATOR_QUIRKS", quirks)
    model = Residual()
    together = threading.Barrier(2)

    def call(n):
        together.wait()
        model(n)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(call, [128, 128]))
    return capfd.readouterr().err


def test_streams_share_a_choice(monkeypatch, capfd):
    assert log_of_two_streams("slow-device", monkeypatch, capfd).count("; it runs on cuBLASLt") == 1


def test_a_slower_plan_does_not_replace_one_that_the_library_withdraws(monkeypatch, capfd):
    log = log_of_two_streams("slow-device forgetful-libraries", monkeypatch, capfd)
    assert log.count("runs on cuBLASLt") == 1


BOTH = (
    "n, 5, 6, 4",
    "4, 4, 3, 3",
    f"""{IMAGE} c = Conv<{PADS}>(x, b) s = Relu(c)
    t = Transpose<perm = [0, 2, 3, 1]>(s) flat = Flatten(b) y = MatMul(t, flat)""",
)


def calls_of_both(*batches):
    device, host = (ingot.compile(model_of(*BOTH), target) for target in ("cuda", "interpreter"))
    with counting(*LIBRARIES, "graph launches") as counts:
        for n in batches:
            inputs = inputs_of(*BOTH[:2], n)
            assert_same(device(*inputs), host(*inputs))
    return counts


@pytest.mark.usefixtures("forced")
def test_libraries_are_replayed_though_their_memory_moves():
    with counting("node updates") as updates:
        products, convolutions, replays = calls_of_both(1, 1, 1, 9, 1, 1)
    assert (products, convolutions) == (6, 6)
    assert replays >= 3
    assert updates[0] > 0


@pytest.mark.usefixtures("forced")
def test_an_invalidated_capture_costs_only_the_graph(monkeypatch):
    monkeypatch.setenv("EMULATOR_QUIRKS", "invalidated-captures")
    assert calls_of_both(1, 1, 1, 1) == [4, 4, 0]


@pytest.mark.usefixtures("forced")
def test_what_a_library_refuses_runs_as_generated(monkeypatch):
    monkeypatch.setenv("EMULATOR_QUIRKS", "refusing-libraries")
    assert calls_of_both(1, 2)[:2] == [0, 0]


def test_small_convolutions_do_not_start_cudnn():
    with counting("cuDNN handles") as counts:
        assert calls_of_both(1, 9)[:2] == [0, 0]
    assert counts == [0]
