"""TFLite's variables over consecutive calls, against LiteRT's reference kernels."""

from functools import partial

import ingot
import numpy as np
import pytest

from tests.helpers.tflite_models import (
    STORED,
    Reference,
    Tensor,
    Writer,
    draw_inputs,
    draw_weights,
    pack,
    run,
    schema,
    single_operator,
)

RANDOM = np.random.default_rng(0)
weights = partial(draw_weights, RANDOM)
RELU = schema.ActivationFunctionType.RELU
COUNT, FLAG = Tensor((), "int32"), Tensor((), "bool")


def quantized(dtype, scale, *shape, most=127):
    return Tensor(RANDOM.integers(-most, most + 1, shape).astype(dtype), scale=scale)


def number(value):
    return np.array(value, np.int32)


def assert_streams(path, target="cpu", calls=6, tolerance=0):
    """The model agrees on each call, its answers depend on its state, and it starts again after a reset."""
    model, reference = ingot.compile(path, target), Reference(path)
    stream = [draw_inputs(path, seed, dims=(1, 3)) for seed in range(calls)]
    expected = [reference(inputs) for inputs in stream]
    afresh = [Reference(path)(inputs)[0] for inputs in stream]
    assert not np.array_equal([outputs[0] for outputs in expected], afresh)
    for _ in range(2):
        for inputs, outputs in zip(stream, expected, strict=True):
            for ours, theirs in zip(run(model, inputs).values(), outputs, strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, strict=True)
        model.reset()
    return model


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"


@pytest.mark.parametrize("name", ["counter", "fused_lstm"])
def test_converted_model(name):
    assert_streams(STORED / f"{name}.tflite", tolerance=1e-5)


@pytest.mark.parametrize("target", ["cpu", "interpreter", "opencl"])
@pytest.mark.parametrize("dtype", ["int8", "int16", "int64", "bool"])
def test_ring_buffer(dtype, target, path):
    """This is how a streaming convolution keeps its latest frames."""
    parameters = {"scale": 0.5, "zero": -3 * (dtype == "int8")} if dtype in ("int8", "int16") else {}

    def frames(count):
        return Tensor((count, 4), dtype, **parameters)

    write = Writer()
    write.initialize(ring=Tensor(np.arange(8).reshape(2, 4).astype(dtype), **parameters))
    [window] = write(
        "CONCATENATION", [write.read("ring", frames(2)), frames(1)], [frames(3)], "Concatenation"
    )
    write.assign("ring", *write("SLICE", [window, number([1, 0]), number([2, 4])], [frames(2)]))
    model = assert_streams(pack(write.give(window), path), target)
    assert [(port.name, port.dtype, port.shape) for port in model.variables] == [("ring", dtype, (2, 4))]


def test_a_streaming_convolution_over_300_calls(path):
    """A wake-word model has such layers: an int8 filter over a ring of frames, whose result is fed back."""

    def frames(count):
        return Tensor((count, 4), "int8", 0.5, -3)

    write = Writer()
    write.initialize(ring=Tensor(np.zeros((2, 4), np.int8), scale=0.5, zero=-3))
    [window] = write(
        "CONCATENATION", [write.read("ring", frames(2)), frames(1)], [frames(3)], "Concatenation"
    )
    # Thirds are never near a tie, so no way of rescaling the sums can round them differently.
    taps = Tensor(RANDOM.integers(-1, 2, (4, 12)).astype(np.int8), scale=1 / 3)
    [y] = write("FULLY_CONNECTED", [window, taps, None], [frames(1)], "FullyConnected")
    [newest] = write("SLICE", [window, number([2, 0]), number([1, 4])], [frames(1)])
    write.assign("ring", *write("CONCATENATION", [newest, y], [frames(2)], "Concatenation"))
    assert_streams(pack(write.give(y), path), calls=300)


def add_to(write, name, step):
    [total] = write("ADD", [write.read(name, COUNT), step], [COUNT], "Add")
    write.assign(name, total)
    return total


@pytest.mark.parametrize("target", ["cpu", "interpreter"])
def test_assignment_in_a_branch(target, path):
    write = Writer()
    write.initialize(left=number(10), right=number(-10))
    sides = [Writer(write.model) for _ in range(2)]
    for side, name in zip(sides, ["left", "right"], strict=True):
        side.give(add_to(side, name, side.tensor(COUNT)))
    options = {"thenSubgraphIndex": sides[0].number, "elseSubgraphIndex": sides[1].number}
    [total] = write("IF", [FLAG, COUNT], [COUNT], "If", **options)
    assert_streams(
        pack(write.give(total, write.read("left", COUNT), write.read("right", COUNT)), path), target, 12
    )


@pytest.mark.parametrize("passes_handle", [False, True])
def test_assignment_in_a_loop_and_in_its_test(passes_handle, path):
    write = Writer()
    write.initialize(total=number(100), tests=number(0))
    types = [COUNT, COUNT, *[Tensor((), "resource")] * passes_handle]
    test, body = Writer(write.model), Writer(write.model)
    counter, limit, *_ = map(test.tensor, types)
    add_to(test, "tests", number(1))
    test.give(*test("LESS", [counter, limit], [FLAG]))
    counter, limit, *handles = map(body.tensor, types)
    [handle] = handles or [body.handle("total")]
    [total] = body("ADD", [*body("READ_VARIABLE", [handle], [COUNT]), limit], [COUNT], "Add")
    body("ASSIGN_VARIABLE", [handle, total], [])
    body.give(*body("ADD", [counter, number(1)], [COUNT], "Add"), limit, *handles)
    arguments = [number(0), COUNT, *([write.handle("total")] if passes_handle else [])]
    write("WHILE", arguments, types, "While", condSubgraphIndex=test.number, bodySubgraphIndex=body.number)
    assert_streams(pack(write.give(write.read("total", COUNT), write.read("tests", COUNT)), path))


def test_variable_may_be_named_in_shapes_and_carried():
    path, name = STORED / "counter.tflite", "sequential/simple_rnn/rnn_state"
    stream = ingot.compile(path, shapes={name: (1, 3)}).stateful({f"{name}.next": name})
    reference = Reference(path)
    for x in weights(3, 1, 2, 3):
        np.testing.assert_allclose(stream.run({"x": x})["output_0"], reference([x])[0], atol=1e-5)


def test_variable_that_grows(path):
    write = Writer()
    write.initialize(seen=weights(1, 2))
    [seen] = write("CONCATENATION", [write.read("seen", (1, 2)), (1, 2)], [(2, 2)], "Concatenation")
    write.assign("seen", seen)
    model, x = ingot.compile(pack(write.give(seen), path)), weights(40, 2)
    first = model.state["seen"]
    for count in range(1, 41):
        np.testing.assert_array_equal(model(x[count - 1 : count]), np.concatenate([first, x[:count]]))


def test_variable_that_is_only_read_is_a_constant(path):
    write = Writer()
    initializer = Writer(write.model)
    initializer.assign("gain", *initializer("NEG", [np.float32([2, 3])], [(2,)]))
    write("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=initializer.number)
    model = ingot.compile(
        pack(write.give(*write("MUL", [(2,), write.read("gain", (2,))], [(2,)], "Mul")), path)
    )
    assert (model.variables, model(np.float32([1, 10])).tolist()) == ([], [-2, -30])


def test_containers_keep_namesakes_apart(path):
    write = Writer()
    handles = [write.handle("v", container) for container in "ab"]
    for handle in handles:
        write("ASSIGN_VARIABLE", [handle, COUNT], [])
    outputs = [write("READ_VARIABLE", [handle], [COUNT])[0] for handle in handles]
    assert ingot.compile(pack(write.give(*outputs), path))(1, 2) == (1, 2)


def test_errors_are_named(path):
    write = Writer()
    with pytest.raises(
        ingot.Error, match='variable "v" has no initializer, and is read before it is assigned'
    ):
        ingot.read(pack(write.give(add_to(write, "v", COUNT)), path))
    write = Writer()
    write.initialize(v=number(0))
    old = write.read("v", COUNT)
    write.assign("v", (2,))
    with pytest.raises(ingot.Error, match=r'variable "v" is i32\[\], and is assigned f32\[2\]'):
        ingot.read(pack(write.give(old), path))


def cell(write, x):
    inputs = [x, weights(4, 3), weights(4, 4), weights(4), Tensor((1, 4), is_variable=True)]
    return write("RNN", inputs, [(1, 4)], "RNN", fusedActivationFunction=schema.ActivationFunctionType.TANH)[
        0
    ]


def test_variable_tensor_of_a_loop_lasts_only_through_its_iterations(path):
    write, types = Writer(), [COUNT, (1, 3), (1, 4)]
    test, body = Writer(write.model), Writer(write.model)
    counter, *_ = map(test.tensor, types)
    test.give(*test("LESS", [counter, number(2)], [FLAG]))
    counter, x, _ = map(body.tensor, types)
    body.give(*body("ADD", [counter, number(1)], [COUNT], "Add"), x, cell(body, x))
    options = {"condSubgraphIndex": test.number, "bodySubgraphIndex": body.number}
    *_, y = write("WHILE", [number(0), (1, 3), weights(1, 4)], types, "While", **options)
    model, reference = ingot.compile(pack(write.give(y), path)), Reference(path)
    for x in weights(3, 1, 3):
        np.testing.assert_allclose(model(x), reference([x])[0], atol=1e-5)
    assert model.variables == []


def test_variable_tensor_has_a_row_for_each_item_of_an_open_batch(path):
    write = Writer()
    model = write.give(cell(write, (1, 3)))
    write.graph.tensors[0].shapeSignature = [-1, 3]
    model, references = ingot.compile(pack(model, path)), [Reference(path) for _ in range(5)]
    assert model.state == {}
    for x in weights(3, 5, 3):
        expected = [reference([item[None]])[0][0] for reference, item in zip(references, x, strict=True)]
        np.testing.assert_allclose(model(x), expected, atol=1e-5)
    with pytest.raises(ingot.Error, match="it is a variable, so reset the state before that dim changes"):
        model(x[:1])
    model.reset()
    np.testing.assert_allclose(model(x[:1]), Reference(path)([x[:1]])[0], atol=1e-5)


@pytest.mark.parametrize(("rank", "memory", "has_bias"), [(1, 4, True), (3, 2, False)])
def test_float_svdf(rank, memory, has_bias, path):
    inputs = [(2, 5), weights(6, 5), weights(6, memory), weights(6 // rank) if has_bias else None]
    state = Tensor((2, 6 * memory), is_variable=True)
    model = single_operator(
        "SVDF", [*inputs, state], [(2, 6 // rank)], "SVDF", rank=rank, fusedActivationFunction=RELU
    )
    assert_streams(pack(model, path), tolerance=1e-5)


@pytest.mark.parametrize("target", ["cpu", "interpreter", "opencl"])
def test_integer_svdf_is_exact(target, path):
    write = Writer()
    [x] = write("QUANTIZE", [Tensor((2, 24), "int16", 0.00023)], [Tensor((2, 24), "int8", 0.059, -20)])
    filters = [
        quantized("int8", 0.009, 16, 24),
        quantized("int16", 0.0037, 16, 8, most=500),
        quantized("int32", 1e-5, 8),
    ]
    state = Tensor((2, 128), "int16", 0.0011, is_variable=True)
    options = {"rank": 2, "fusedActivationFunction": RELU}
    [y] = write("SVDF", [x, *filters, state], [Tensor((2, 8), "int8", 0.83, -7)], "SVDF", **options)
    assert_streams(pack(write.give(y), path), target, calls=300 if target == "cpu" else 100)
