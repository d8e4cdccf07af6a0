"""Random operators draw fresh numbers, and a seed repeats them, wherever and however a model runs."""

import ctypes
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers import platforms
from tests.helpers.command import error_of, output_of
from tests.helpers.libraries import Library
from tests.helpers.onnx_models import onnx_runtime, parse
from tests.helpers.partitions import ONE_CORE, cut_of
from tests.helpers.paths import BUILD
from tests.helpers.tflite_models import Tensor, pack, single_operator

X = np.zeros((2, 3))
NOISE = parse("noise (double[n, 3] x) => (double[n, 3] y) { y = RandomUniformLike(x) }")

# No node has a name. It draws twice in a row, in two calls of one function, in nested loops and in a scan.
EVERYWHERE = parse("""
everywhere (double[n, 3] x) => (a, b, c, d, looped, scanned) <int64 count = {3}, bool go = {1}> {
    a = RandomUniformLike(x)
    b = RandomUniformLike(x)
    c = com.example.Noise(x)
    d = com.example.Noise(x)
    looped = Loop(count, go) <body = outer (int64 i, bool on) => (bool still, rows) {
        still = Identity(on)
        rows = Loop(count, go) <body = inner (int64 j, bool ok) => (bool yet, row) {
            yet = Identity(ok)
            row = RandomUniform<shape = [2], dtype = 11>()
        }>
    }>
    scanned = Scan(x) <num_scan_inputs = 1, body = step (item) => (drawn) { drawn = RandomUniformLike(item) }>
}
<domain: "com.example", opset_import: ["" : 21]>
Noise (like) => (noise) { noise = RandomUniformLike(like) }""")


def draws(model, runs=1, x=X):
    """Returns every number that the model draws in `runs` runs, as one vector."""
    return np.concatenate([y.ravel() for _ in range(runs) for y in model.run({"x": x}).values()])


def assert_distinct(*parts):
    numbers = np.concatenate([np.ravel(part) for part in parts])
    assert len(set(numbers.tolist())) == len(numbers)


@pytest.mark.parametrize("target", ["interpreter", "cpu", "opencl"])
def test_no_number_comes_twice_and_a_seed_repeats_them_on_every_target(target):
    first, second = (ingot.compile(EVERYWHERE, target) for _ in range(2))
    seeded = [draws(ingot.compile(EVERYWHERE, target, seed=seed), 3) for seed in (0, 2**64 - 1)]
    assert_distinct(draws(first, 3), draws(second, 3), *seeded)
    assert_array_equal(seeded[1], draws(ingot.compile(EVERYWHERE, "interpreter", seed=2**64 - 1), 3))


def test_recursion_draws_anew_in_each_call():
    program = ingot.parse("""ingot 1
    fn chain(depth: i64) -> u64[?] {
      let own = reshape(random_key(), shape = [1]);
      if depth == 0 { own } else { concat(own, chain(depth - 1), axis = 0) }
    }
    fn main(depth: i64) { concat(chain(depth), chain(depth), axis = 0) }""")
    compiled, interpreted = (ingot.compile(program, target, seed=1) for target in ("cpu", "interpreter"))
    keys = [compiled(4), compiled(4)]
    assert_distinct(*keys)
    assert_array_equal(keys, [interpreted(4), interpreted(4)])
    assert keys[0].shape == (10,)


def test_threads_change_nothing_and_concurrent_runs_differ():
    x = np.zeros((50_000, 3))
    alone, shared = (ingot.compile(NOISE, threads=threads, seed=5) for threads in (1, 3))
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: shared(x).tobytes(), range(8))) == {
            alone(x).tobytes() for _ in range(8)
        }


def test_the_seed_belongs_to_the_loaded_model_and_not_to_its_file(tmp_path):
    seeded, unseeded = ingot.compile(NOISE, seed=7), ingot.compile(NOISE)
    seeded.save(tmp_path / "seeded.ingot")
    unseeded.save(path := tmp_path / "noise.ingot")
    assert (tmp_path / "seeded.ingot").read_bytes() == path.read_bytes()
    assert_array_equal(draws(ingot.load(path, seed=np.int32(7)), 2), draws(seeded, 2))
    assert_array_equal(draws(pickle.loads(pickle.dumps(seeded)), 2), draws(seeded, 2))
    copies = [unseeded, ingot.load(path), ingot.load(path), pickle.loads(pickle.dumps(unseeded))]
    assert_distinct(*map(draws, copies))


@pytest.mark.parametrize("seed", [-1, 2**64, 1.5, "7"])
def test_a_bad_seed_is_named(seed):
    with pytest.raises(ingot.Error, match="a seed is an integer from 0 to 2"):
        ingot.compile(NOISE, seed=seed)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_repeat_its_parent():
    model = ingot.compile(NOISE, threads=1)
    numbers = [draws(model)]
    for _ in range(2):
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                os.write(writer, draws(model).tobytes())
            finally:
                os._exit(0)
        os.close(writer)
        with os.fdopen(reader, "rb") as pipe:
            numbers.append(np.frombuffer(pipe.read()).reshape(X.size))
        os.waitpid(child, 0)
    assert_distinct(*numbers, draws(model, 2))


def test_a_nodes_own_seed_means_what_it_does_in_onnx_runtime():
    source = parse("""seeded (double[n, 3] x) => (double[n, 3] a, double[n, 3] same, double[n, 3] other) {
        a = RandomUniformLike<seed = 0.0>(x)
        same = RandomUniformLike<seed = 0.0>(x)
        other = RandomUniformLike<seed = 2.0>(x)
    }""")
    sessions = [onnx_runtime(source) for _ in range(2)]
    models = [ingot.compile(source, target) for target in ("cpu", "interpreter")]
    theirs = [[session.run(None, {"x": X}) for _ in range(2)] for session in sessions]
    ours = [[model(X) for _ in range(2)] for model in models]
    for first, second in np.array([theirs, ours]):
        assert_array_equal(first, second)
        assert_array_equal(first[:, 0], first[:, 1])
        assert_distinct(first[:, 1:])


@pytest.mark.parametrize("other", ["cpu", "opencl"])
def test_the_parts_of_a_model_see_the_same_numbers(other):
    source = parse("""shared (float[n, 3] x) => (float[n, 3] a, float[n, 3] b) {
        noise = RandomUniformLike(x)
        a = Sub(noise, x)
        b = Max(noise, x)
    }""")
    options = {"devices": [ONE_CORE, ingot.Device(other)], "pins": {"subtract": 0, "maximum": 1}}
    model = ingot.compile(source, **options)
    assert len(cut_of(model)) == 2
    (a, b), (later, _) = model(X), model(X)
    assert_array_equal(a, b)
    assert_distinct(a, later)
    assert_array_equal(
        draws(ingot.compile(source, seed=3, **options), 2), draws(ingot.compile(source, seed=3), 2)
    )


def test_requests_to_a_host_differ_in_a_batch_and_between_batches():
    with ingot.Host(1) as host:
        host.add("noise", ingot.compile(NOISE, seed=1), ingot.Batching(4, wait=60))
        futures = [host.submit("noise", {"x": X}) for _ in range(6)]
        numbers = np.concatenate([future.result()["y"].ravel() for future in futures])
    assert_distinct(numbers)
    assert_array_equal(numbers, draws(ingot.compile(NOISE, seed=1), 3, np.zeros((4, 3))))


def test_the_command_takes_a_seed(tmp_path):
    onnx.save(EVERYWHERE, source := tmp_path / "noise.onnx")
    np.save(tmp_path / "x.npy", X)
    output_of(f"compile {source} -o {tmp_path}/noise.ingot")

    def run(model, flags=""):
        output_of(f"run {model} -i {tmp_path}/x.npy -o {tmp_path}/y.npz {flags}")
        return np.load(tmp_path / "y.npz")["a"]

    expected = ingot.compile(EVERYWHERE, seed=7)(X)[0]
    assert_array_equal([run(source, "--seed 7"), run(tmp_path / "noise.ingot", "--seed 7")], [expected] * 2)
    assert_distinct(run(tmp_path / "noise.ingot"), run(tmp_path / "noise.ingot"), expected)
    assert "--seed" in error_of(f"run {source} --seed=-1", status=2)
    assert "agrees" in output_of(f"check {source} -i {tmp_path}/x.npy")


def test_the_c_api_takes_a_seed(tmp_path):
    source = parse("noise () => (double[4] y) { y = RandomUniform<shape = [4], dtype = 11>() }")
    (model := ingot.compile(source, seed=7)).save(tmp_path / "noise.ingot")
    api = ctypes.CDLL(BUILD / "lib/libingot_runtime.so")
    module, context, y = ctypes.c_void_p(), ctypes.c_void_p(), np.zeros(4)
    buffer, one = (ctypes.c_uint64 * 3)(y.ctypes.data, y.nbytes, 0), ctypes.c_size_t(1)
    assert api.ingot_module_load(bytes(tmp_path / "noise.ingot"), 1, ctypes.byref(module)) == 0
    assert api.ingot_module_seed(module, ctypes.c_uint64(7)) == 0
    assert api.ingot_context_create(module, ctypes.byref(context)) == 0
    for _ in range(2):
        assert api.ingot_run(context, None, ctypes.c_size_t(0), buffer, one) == 0
        assert_array_equal(y, model())
    api.ingot_context_free(context)
    api.ingot_module_free(module)


@pytest.mark.parametrize("target", ["cpu", "wasm32", "cortex-m4"])
def test_the_caller_of_a_library_gives_the_seed(tmp_path, target):
    source = parse("""noise (float[n, 3] seed) => (float[n, 3] a, float[n, 3] b) {
        a = RandomUniformLike(seed)
        b = RandomUniformLike<seed = 1.0>(seed)
    }""")
    library, seeds = Library(source, tmp_path, target=target), (0, 2**63 + 1)
    results = [list(library.run({"seed": X}, seed=seed).values()) for seed in seeds]
    assert_distinct(results)
    assert_array_equal(results, [ingot.compile(source, seed=seed)(X) for seed in seeds])
    if target == "cpu":
        platforms.output_of([os.environ["CC"], "-o", tmp_path / "main", tmp_path / "main.c", library.path])
        assert platforms.output_of([tmp_path / "main"]).startswith(b"a: 0.")


def test_a_gradient_sees_the_masks_that_its_loop_drew():
    source = parse("""masked (double[200] x) => (double y, double[200] z)
        <int64 count = {3}, bool go = {1}, double ratio = {0.25}> {
        z = Loop(count, go, x) <body = layer (int64 i, bool on, double[200] h) => (bool still, next) {
            still = Identity(on)
            next = Dropout(h, ratio, go)
        }>
        y = ReduceSum<keepdims = 0>(z)
    }""")
    model = ingot.compile(ingot.grad(source, wrt="x"), seed=0)
    runs = [model(np.ones(200)) for _ in range(2)]
    for _, gradient, z in runs:
        assert_allclose(gradient, z)
        assert np.mean(z != 0) == pytest.approx(0.75**3, abs=0.1)
    assert (runs[0][2] != runs[1][2]).any()


def test_narrow_floats_stay_below_the_upper_bound():
    source = parse("narrow () => (float16[50000] y) { y = RandomUniform<shape = [50000], dtype = 10>() }")
    numbers = ingot.compile(source, seed=0)()
    assert 0 <= numbers.min() < 0.001 < 0.999 < numbers.max() < 1


def test_quantizing_a_random_model_is_reproducible():
    source = parse("""noisy (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {
        noise = RandomNormalLike(x)
        y = MatMul(noise, w)
    }""")
    first, second = (ingot.quantize(source, "int8", [{"x": np.zeros((9, 2))}]).program for _ in range(2))
    assert str(first) == str(second)
    assert_distinct(
        *(ingot.compile(first, "interpreter", seed=seed)(np.zeros((99, 2))).sum() for seed in (1, 2))
    )


def tflite_model(folder, name, inputs, output, seed=0, **options):
    model = single_operator(name, inputs, [output], "Random", seed=0, seed2=seed)
    return ingot.compile(pack(model, folder / "random.tflite"), **options)


def test_tflites_operators_have_their_distributions(tmp_path):
    count = 40_000
    uniform = tflite_model(tmp_path, "RANDOM_UNIFORM", [np.int32([2, count])], (2, count), seed=1)()
    assert_allclose(np.quantile(uniform, [0, 0.25, 1]), [0, 0.25, 1], atol=0.01)
    normal = tflite_model(tmp_path, "RANDOM_STANDARD_NORMAL", [Tensor((1,), "int32")], (1,), seed=1)([count])
    assert_allclose([normal.mean(), normal.std(), np.mean(normal > 1)], [0, 1, 0.1587], atol=0.02)
    inputs, output = [(1, 3), np.array(count, np.int32)], Tensor((1, count), "int64")
    classes = tflite_model(tmp_path, "MULTINOMIAL", inputs, output, seed=1)(np.log([[1, 3, 6]]))
    assert_allclose(np.bincount(classes[0]) / count, [0.1, 0.3, 0.6], atol=0.01)


@pytest.mark.parametrize("seed", [0, 9])
def test_a_tflite_node_repeats_between_models_only_if_it_has_a_seed(tmp_path, seed):
    first, second = (tflite_model(tmp_path, "RANDOM_UNIFORM", [np.int32([4])], (4,), seed) for _ in range(2))
    numbers = first()
    assert (numbers == second()).all() == (seed != 0)
    assert (numbers != first()).any()
