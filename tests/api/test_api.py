import array
import gc
import re
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import ingot
import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

from tests.helpers.small_models import IDS, X, identity, model_of, pick, unknown_operator


@pytest.fixture(scope="module", params=["interpreter", "cpu"])
def target(request):
    return request.param


@pytest.fixture(scope="module")
def model(target):
    return ingot.compile(pick(), target)


def raises(text):
    return pytest.raises(ingot.Error, match=re.escape(text))


def test_inputs_and_outputs(model):
    assert [(port.name, port.dtype, port.shape) for port in model.inputs + model.outputs] == [
        ("x", np.float32, ("batch", 3)),
        ("ids", np.int64, (2,)),
        ("twice", np.float32, ("batch", 3)),
        ("picked", np.float32, ("batch", 2)),
    ]


def test_run_gives_outputs_in_order(model):
    outputs = model.run(MappingProxyType({"ids": IDS, "x": X}))
    assert list(outputs) == ["twice", "picked"]
    assert_array_equal(outputs["twice"], 2 * X, strict=True)
    assert_array_equal(outputs["picked"], X[:, IDS], strict=True)


def test_call_gives_one_array_or_a_tuple(model, target):
    assert [output.shape for output in model(X, IDS)] == [(2, 3), (2, 2)]
    assert isinstance(model(X, IDS), tuple)
    assert_array_equal(ingot.compile(identity("float32", []), target)(1.5), np.float32(1.5), strict=True)


def test_every_source_compiles(tmp_path):
    onnx.save(pick(), tmp_path / "pick.onnx")
    program = ingot.read(tmp_path / "pick.onnx")
    program.save(tmp_path / "pick.graph")
    assert str(ingot.parse(str(program))) == str(program) == str(ingot.read(pick()))
    for source in [str(tmp_path / "pick.onnx"), tmp_path / "pick.graph", program, ingot.parse(str(program))]:
        assert_array_equal(ingot.compile(source)(X, IDS)[0], 2 * X)


def test_shapes_and_dims_fix_symbols(target):
    assert ingot.compile(pick(), target, shapes={"x": X.shape}).outputs[1].shape == (2, 2)
    assert ingot.compile(pick(), target, dims={"batch": 7}).outputs[1].shape == (7, 2)
    assert ingot.compile(identity("int8", None), target, shapes={"x": [4, 5]}).outputs[0].shape == (4, 5)


def test_save_and_load(tmp_path):
    ingot.compile(pick()).save(tmp_path / "pick.ingot")
    loaded = ingot.load(tmp_path / "pick.ingot", threads=3)
    assert loaded.threads == 3
    assert_array_equal(loaded(X, IDS)[0], 2 * X)
    with raises("compiled already"):
        ingot.compile(tmp_path / "pick.ingot")


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(">f4"),
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "float64": lambda x: x.astype(np.float64),
    "float16": lambda x: x.astype(np.float16),
    "memoryview": lambda x: memoryview(np.asfortranarray(x)),
    "dlpack": lambda x: OnlyDLPack(np.asfortranarray(x)),
    "list": lambda x: x.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_inputs_come_in_any_layout(model, layout):
    assert_array_equal(model(LAYOUTS[layout](X), array.array("i", IDS))[1], X[:, IDS], strict=True)


@pytest.mark.parametrize("dtype", [*"?bhilBHILefd", "q", ml_dtypes.bfloat16])
def test_every_dtype_goes_through(target, dtype):
    assert_array_equal(
        ingot.compile(identity(dtype, [2, 3]), target)(X.astype(dtype)), X.astype(dtype), strict=True
    )


def test_an_empty_batch(model):
    assert model(X[:0], IDS)[1].shape == (0, 2)


def test_dense_inputs_and_outputs_are_not_copied_by_numpy(model):
    x = np.ones((100_000, 3), np.float32)
    tracemalloc.start()
    model(x, IDS), model(OnlyDLPack(x), IDS), model(memoryview(x), IDS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_outputs_are_the_callers_own(target):
    model = ingot.compile(identity("float32", [2, 3]), target)
    references = sys.getrefcount(X)
    first, second = model(X), model(X)
    del model
    gc.collect()
    first += 1
    assert_array_equal(second, X)
    assert_array_equal(first, X + 1)
    assert sys.getrefcount(X) == references


def test_threads_share_a_model(model):
    batches = [np.full((rows, 3), rows, np.float32) for rows in range(1, 200)]
    with ThreadPoolExecutor(4) as pool:
        for x, (twice, _) in zip(batches, pool.map(lambda x: model(x, IDS), batches), strict=True):
            assert_array_equal(twice, 2 * x)


def test_a_run_releases_the_gil(model):
    """Timed switches are off, so the other thread can proceed only inside a run."""
    go, done = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: (go.wait(), done.set()))
    x = np.ones((10_000, 3), np.float32)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(model(x, IDS) and done.is_set() for _ in range(100_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": X, "id": IDS}, 'the model has no input "id"; it takes "x", "ids"'),
        ({"x": X, "ids": IDS, "mask": IDS}, 'the model has no input "mask"'),
        ({"x": X}, 'input "ids" is missing; the model takes int64[2]'),
        ({0: X, 1: IDS}, "not a string"),
        ([X, IDS], "run takes a dict"),
        ({"x": X.T, "ids": IDS}, 'input "x" has shape [3, 2]; the model takes float32[batch, 3]'),
        ({"x": X.astype(int), "ids": IDS}, 'input "x" has dtype int64; the model takes float32[batch, 3]'),
        ({"x": X, "ids": IDS / 1}, 'input "ids" has dtype float64'),
        ({"x": X * 1j, "ids": IDS}, 'input "x" has dtype complex64'),
        ({"x": None, "ids": IDS}, 'input "x" has dtype object'),
        ({"x": [[1.0], []], "ids": IDS}, 'input "x" cannot be read as an array'),
        ({"x": X, "ids": np.array([2**63, 0], np.uint64)}, "holds the uint64 value 9223372036854775808"),
        ({"x": X, "ids": IDS + 5}, "out of range"),
    ],
)
def test_a_bad_input_is_named_and_the_model_goes_on(model, inputs, message):
    with raises(message):
        model.run(inputs)
    assert_array_equal(model(X, IDS)[0], 2 * X)


def test_a_wrong_number_of_arguments(model):
    with raises('got 1 input; the model takes 2: "x", "ids"'):
        model(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "abacus"}, "abacus"),
        ({"shapes": {"z": (1,)}}, '"z"'),
        ({"shapes": {"x": (2, 4)}}, '"x"'),
        ({"dims": {"length": 1}}, "length"),
        ({"disable": "polish"}, "polish"),
        ({"threads": 0}, "thread"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with raises(message):
        ingot.compile(pick(), **options)


def test_a_bad_source_is_named(tmp_path):
    with raises("com.example.Warp"):
        ingot.compile(unknown_operator())
    with raises("not int"):
        ingot.compile(3)
    with raises("No such file"):
        ingot.compile(tmp_path / "\udcff.onnx")
    with raises("No such file"):
        ingot.load(tmp_path / "missing.ingot")
    with raises("<text>:1:1"):
        ingot.parse("nonsense")


def test_a_model_without_inputs(target):
    model = ingot.compile(model_of("one () => (float y) { y = Constant<value_float = 1.0>() }"), target)
    assert model() == model.run({})["y"] == 1


def test_only_compiling_loads_llvm(tmp_path):
    ingot.compile(pick()).save(tmp_path / "pick.ingot")
    onnx.save(pick(), tmp_path / "pick.onnx")
    script = f"""
import ingot
ingot.load("pick.ingot").run({{"x": {X.tolist()}, "ids": {IDS.tolist()}}})
print("libLLVM" in open("/proc/self/maps").read())
ingot.compile("pick.onnx")
print("libLLVM" in open("/proc/self/maps").read())
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split() == [
        b"False",
        b"True",
    ]


def test_importing_loads_no_slow_module():
    script = "import sys; before = set(sys.modules); import ingot; print(*set(sys.modules) - before)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "ingot" in loaded
    assert not {"zipfile", "torch"} & set(loaded)
