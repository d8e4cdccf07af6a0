"""Arrays on a CUDA device. test_launch.py runs these in a process that has the emulator."""

import gc
import re
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_size_t, c_void_p

import ingot
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers import small_models
from tests.helpers.paths import TESTS
from tests.helpers.small_models import IDS, X
from tests.runtime.cuda.array_library import (
    CUDA,
    Consumer,
    OldProducer,
    Producer,
    allocate,
    call,
    counts,
    new_stream,
    peek,
    traffic,
)


def raises(text):
    return pytest.raises(ingot.Error, match=re.escape(text))


@pytest.fixture(scope="module")
def model():
    return ingot.compile(small_models.pick(), "cuda")


@pytest.mark.parametrize("producer", [Producer, OldProducer])
def test_nothing_is_copied_in_or_out(model, producer):
    x, ids = producer(X), producer(IDS)
    traffic()
    twice, picked = model(x, ids)
    assert (x.loans, ids.loans) == (0, 0)
    assert (picked.shape, picked.dtype, picked.__dlpack_device__()) == ((2, 2), np.float32, (CUDA, 0))
    assert repr(picked) == "DeviceArray(float32[2, 2], cuda:0)"
    for options, name in (({}, b"dltensor"), ({"max_version": (1, 0), "stream": 1}, b"dltensor_versioned")):
        consumer = Consumer(twice, **options)
        tensor = consumer.tensor
        assert (consumer.name, tensor.device[:]) == (name, [CUDA, 0])
        assert (tensor.code, tensor.bits, tensor.lanes, tensor.ndim) == (2, 32, 1, 2)
        assert (tensor.shape[:2], tensor.strides[:2]) == ([2, 3], [3, 1])
        assert_array_equal(peek(consumer.address, X), 2 * X)
        consumer.drop()
    again = model.run({"x": twice, "ids": ids})["twice"]
    assert traffic() == [0, 0, 0]
    assert_array_equal(again.numpy(), 4 * X, strict=True)


def test_an_input_that_is_made_on_another_stream_is_waited_for(model):
    assert_array_equal(model(Producer(X, stream=new_stream()), IDS)[0].numpy(), 2 * X)


def test_host_and_device_inputs_mix(model):
    x = Producer(X)
    traffic()
    outputs = model(x, IDS)
    assert traffic() == [IDS.nbytes, 0, 0]
    assert [type(output) for output in outputs] == [ingot.DeviceArray] * 2
    assert_array_equal(np.asarray(outputs[1]), X[:, IDS], strict=True)
    assert [type(output) for output in model(X, IDS)] == [np.ndarray] * 2


def test_the_general_version_and_an_outputs_rank_work_on_the_device():
    model = ingot.compile(TESTS / "runtime/stored/version3-general.graph", "cuda")
    y = model(Producer(np.float32([1, 2])), Producer(np.float32([10])), np.int64(1))
    assert type(y) is ingot.DeviceArray
    assert_array_equal(y.numpy(), np.float32([11, 12]), strict=True)


WIDE = np.arange(48, dtype=np.float32).reshape(8, 6)
VIEWS = {
    "at an offset": (lambda base: base.reshape(16, 3)[4:], True),
    "not aligned": (lambda base: base.reshape(16, 3)[1:], True),
    "one row of many": (lambda base: base[2:3, :3], True),
    "empty": (lambda base: base[:0, :3], True),
    "transposed": (lambda base: base[:3].T, False),
    "stepped": (lambda base: base[1::2, 1::2], False),
    "reversed": (lambda base: base[::-1, :2:-1], False),
    "broadcast": (lambda base: np.broadcast_to(base[1, :3], (5, 3)), False),
}


@pytest.mark.parametrize("name", VIEWS)
def test_inputs_come_in_any_strides(model, name):
    view, stays_on_device = VIEWS[name]
    x, ids = Producer(WIDE, view), Producer(IDS)
    traffic()
    twice, _ = model(x, ids)
    assert (traffic()[:2] == [0, 0]) == stays_on_device
    assert_array_equal(twice.numpy(), 2 * view(WIDE), strict=True)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, ml_dtypes.bfloat16])
def test_dtypes_are_converted_as_on_the_host(model, dtype):
    _, picked = model(Producer(X.astype(dtype)), Producer(IDS.astype(np.uint8)))
    assert_array_equal(picked.numpy(), X[:, IDS], strict=True)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (lambda: Producer(X, device=1), 'input "x" is on CUDA device 1, and the model runs on CUDA device 0'),
        (
            lambda: Producer(X.astype(np.int32)),
            'input "x" has dtype int32; the model takes float32[batch, 3]',
        ),
        (lambda: Producer(X.astype(np.complex64)), 'input "x" has a dtype that Ingot lacks'),
        (lambda: Producer(X, version=(2, 0)), 'input "x" gives no capsule of DLPack 0 or 1'),
        (lambda: Producer(WIDE), 'input "x" has shape [8, 6]'),
    ],
)
def test_a_bad_input_is_named_and_given_back(model, x, message):
    with raises(message):
        model(producer := x(), IDS)
    assert producer.loans == 0


@pytest.mark.parametrize(
    ("target", "place"), [("cpu", "the host"), ("interpreter", "the host"), ("opencl", "OpenCL device")]
)
def test_other_targets_refuse_a_device_array(target, place):
    other = ingot.compile(small_models.pick(), target)
    for run in (other.run, other.stateful({"twice": "x"}).run):
        with raises(f'input "x" is on CUDA device 0, and the model runs on {place}'):
            run({"x": Producer(X), "ids": IDS})


def test_a_run_that_fails_on_the_host_still_waits_for_its_uploads():
    source = small_models.model_of("add (float[n] x, float[m] y) => (float[k] z) { z = Add(x, y) }")
    add = ingot.compile(source, "cuda")
    add(np.ones(3), np.ones(3))
    counts("waits")
    with raises("broadcast"):
        add(np.ones(2), np.ones(3))
    assert counts("waits") == [1]


def test_a_failed_check_leaves_no_work_behind(model):
    for ids in (np.array([0, 3]), Producer(np.array([0, 3]))):
        with raises('an index is out of range: input "ids" holds 3 at [1]'):
            model(Producer(X), ids)
    assert_array_equal(model(Producer(X + 1), IDS)[1].numpy(), X[:, IDS] + 1)


def test_a_loop_of_runs_allocates_nothing_and_waits_for_no_other_library(model):
    x = Producer(X)
    for iteration in range(6):
        if iteration == 3:
            counts("allocations", "context waits")
        x, _ = model(x, IDS)
    assert counts("allocations", "context waits") == [0, 0]
    assert_array_equal(x.numpy(), 64 * X)


def test_memory_is_reused_only_when_its_consumer_has_finished(model):
    x = np.ones((1000, 3), np.float32)
    stream, kept = new_stream(), allocate(x.nbytes)
    consumer = Consumer(model(Producer(x), IDS)[0], stream=stream)
    call(
        "cuMemcpyDtoDAsync_v2",
        c_void_p(kept),
        c_void_p(consumer.address),
        c_size_t(x.nbytes),
        c_void_p(stream),
    )
    consumer.drop()
    later = Consumer(model(Producer(5 * x), IDS)[0])
    assert later.address == consumer.address
    call("cuStreamSynchronize", c_void_p(stream))
    assert_array_equal(peek(kept, x), 2 * x)
    later.drop()


def test_outputs_outlive_their_model_and_then_all_memory_is_freed(model):
    x = Producer(X)
    gc.collect()
    counts("allocations", "frees")
    passing = ingot.compile(small_models.pick(), "cuda")
    twice, picked = passing(x, IDS)
    consumer, unused_capsule = Consumer(picked), twice.__dlpack__()
    del passing, picked
    assert_array_equal(peek(consumer.address, X[:, IDS]), X[:, IDS])
    assert_array_equal(twice.numpy(), 2 * X)
    consumer.drop()
    del twice, unused_capsule
    allocations, frees = counts("allocations", "frees")
    assert allocations == frees > 0


def test_dropped_outputs_make_way_when_memory_is_short(model):
    x, ids = np.ones((2**14, 3), np.float32), Producer(IDS)
    large, larger = Producer(x), Producer(np.concatenate([x, x]))
    held = [model(large, ids) for _ in range(4)]
    call("emulator_leave_free", c_size_t(0))
    try:
        with raises("out of memory: the CUDA device has too little"):
            model(larger, ids)
        held.clear()
        assert model(larger, ids)[0].numpy().min() == 2
    finally:
        call("emulator_leave_free", c_size_t(2**30))


def test_a_consumer_may_ask_for_a_copy(model):
    twice, _ = model(Producer(X), IDS)
    assert_array_equal(np.from_dlpack(twice, device="cpu"), 2 * X)
    shared, copy = (Consumer(twice, max_version=(1, 3), copy=copy) for copy in (False, True))
    assert (shared.managed.version[0], shared.managed.flags, copy.managed.flags) == (1, 0, 2)
    assert copy.address != shared.address
    assert_array_equal(peek(copy.address, X), 2 * X)
    shared.drop(), copy.drop()
    for options in ({"dl_device": (1, 0), "copy": False}, {"dl_device": (CUDA, 1)}):
        with pytest.raises(BufferError):
            twice.__dlpack__(**options)


def test_threads_share_a_model(model):
    def run(number):
        consumer = Consumer(model(Producer(X + number), IDS)[0])
        result = peek(consumer.address, X)
        consumer.drop()
        return result

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(run, range(40))), [2 * (X + number) for number in range(40)])


def test_weights_go_up_once():
    source = small_models.model_of("product (float[1, 64] x) => (float[1, 64] y) { y = MatMul(x, w) }")
    x = np.ones((1, 64), np.float32)
    traffic()
    product = ingot.compile(small_models.with_weights(source, w=(64, 64)), "cuda")
    assert traffic()[0] >= 64 * x.nbytes
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(product, [x] * 6))
    assert traffic() == [6 * x.nbytes, 6 * x.nbytes, 0]


def test_a_decoding_step_moves_no_cache():
    decoder, reference = (
        ingot.compile(small_models.attention(), target).stateful({"present": "past", "new_total": "total"})
        for target in ("cuda", "cpu")
    )
    random = np.random.default_rng(0)
    growths = 0
    for iteration, tokens in enumerate([3, *[1] * 40]):
        inputs = {"x": random.random((2, tokens, 5), np.float32), "index": np.array(1)}
        traffic()
        outputs = decoder.run(inputs)
        up, down, copied = traffic()
        assert down == sum(output.nbytes for output in outputs.values())
        assert up == sum(each.nbytes for each in inputs.values()) + (8 if iteration == 0 else 0)
        growths += copied > 0
        assert_allclose(outputs["y"], reference.run(inputs)["y"], rtol=1e-5)
    assert growths == 2

    past = decoder.state["past"]
    assert_array_equal(past, reference.state["past"], strict=True)
    given = Producer(past[:, :4].copy())
    outputs = decoder.run(inputs | {"past": given})
    assert_allclose(outputs["y"].numpy(), reference.run(inputs | {"past": given.view})["y"], rtol=1e-5)
    assert_array_equal(peek(given.address, given.view), given.view)
