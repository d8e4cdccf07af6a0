"""Branches, loops, recurrent cells, functions, sequences and optionals."""

import ingot
import numpy as np
import pytest
from onnx import helper, numpy_helper

from tests.helpers.onnx_models import (
    TARGETS,
    Case,
    Weight,
    assert_agrees,
    assert_same,
    floats,
    make_model,
    parse,
)

pytestmark = pytest.mark.parametrize("target", TARGETS)


def test_a_loop_stacks_a_row_for_each_iteration_that_it_takes(target):
    model = parse("""g (int64 n, float limit, float[k] x) => (last, rows, turns) <bool yes = {1}> {
        last, rows, turns = Loop(n, yes, x) <body = b (int64 i, bool c, float[k] v) => (go, next, row, turn) {
            next = Add(v, x)
            top = ReduceMax<keepdims = 0>(next)
            go = Less(top, limit)
            row = Neg(next)
            turn = Identity(i)
        }>
    }""")
    feeds = [
        {"n": np.array(n), "limit": np.array(limit, np.float32), "x": np.float32([1, 0.5, -2])}
        for n, limit in [(1, 99), (4, 99), (5, 99), (2**63 - 1, 37.5), (9, 0)]
    ]
    assert_agrees(model, target, *feeds)
    compiled = ingot.compile(ingot.parse(str(ingot.read(model))), target=target)
    assert compiled.run({**feeds[0], "n": np.array(-1)})["rows"].shape == (0, 3)


def test_the_rows_of_a_stack_must_agree(target):
    model = parse("""g (int64 n, float[2] x) => (last, rows) {
        last, rows = Loop(n, "", x) <body = b (int64 i, bool c, float[] v) => (go, next, row) {
            go = Identity(c)
            next = Concat<axis = 0>(v, x)
            row = Neg(next)
        }>
    }""")
    compiled = ingot.compile(model, target=target)
    with pytest.raises(ingot.Error, match="shape changes between iterations"):
        compiled(np.array(2), floats(2))
    assert_same(compiled(np.array(1), floats(2))[1], -np.tile(floats(2), (1, 2)))


SCAN = """g (float[2] start, float[2, t] x, float[t, 2] y) => (last, sums, products) {
    last, sums, products = Scan<num_scan_inputs = 2, scan_input_axes = [-1, 0],
        scan_input_directions = [1, 0],
        scan_output_axes = [1, 0], scan_output_directions = [0, 1],
        body = b (float[2] state, float[2] u, float[2] v) => (next, sum, product) {
            next = Add(state, u)
            sum = Identity(next)
            product = Mul(next, v)
        }>(start, x, y)
}"""


def test_a_scan_has_axes_and_directions(target):
    feeds = [{"start": floats(2), "x": floats(2, t), "y": floats(t, 2)} for t in [1, 5]]
    assert_agrees(parse(SCAN), target, *feeds)


@pytest.mark.parametrize("dims", [{}, {"t": 0}])
def test_a_scan_of_nothing_gives_empty_stacks(target, dims):
    results = ingot.compile(parse(SCAN), target=target, dims=dims)(floats(2), floats(2, 0), floats(0, 2))
    for actual, expected in zip(results, [floats(2), floats(2, 0), floats(0, 2)], strict=True):
        assert_same(actual, expected)


def test_a_scan_of_opset_8_has_a_length_for_each_item(target):
    graph = """g (int64[2] lengths, float[2, 1] start, float[2, 3, 1] x) => (last, sums) {
        last, sums = Scan<num_scan_inputs = 1, directions = [1],
            body = b (float[1] state, float[1] u) => (float[1] next, float[1] sum) {
                next = Add(state, u)
                sum = Identity(next)
            }>(lengths, start, x)
    }"""
    x = np.float32([[1, 2, 4], [8, 16, 32]])[..., None]
    last, sums = ingot.compile(parse(graph, 8), target=target)([3, 2], np.zeros((2, 1), np.float32), x)
    assert (last.ravel().tolist(), sums.ravel().tolist()) == ([7, 24], [4, 6, 7, 16, 24, 0])


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("RNN", {"direction": "reverse", "activations": ["LeakyRelu"], "activation_alpha": [0.3]}),
        ("GRU", {"direction": "bidirectional", "linear_before_reset": 1}),
        ("GRU", {"clip": 0.7}),
        ("LSTM", {"direction": "bidirectional", "clip": 0.7}),
        ("LSTM", {"input_forget": 1, "activations": ["HardSigmoid", "Softsign", "Tanh"],
                  "activation_alpha": [0.3], "activation_beta": [0.4]}),
    ],
)  # fmt: skip
def test_a_recurrent_layer_takes_any_length_and_batch(target, operator, attributes):
    sides = 2 if attributes.get("direction") == "bidirectional" else 1
    width = {"RNN": 1, "GRU": 3, "LSTM": 4}[operator] * 5
    weights = [Weight(floats(sides, *shape) / 2) for shape in [(width, 3), (width, 5), (2 * width,)]]
    states = [floats(sides, 3, 5, seed=seed) for seed in range(2 if operator == "LSTM" else 1)]
    peepholes = [Weight(floats(sides, 15))] if operator == "LSTM" else []
    operands = [floats(4, 3, 3), *weights, np.int32([4, 0, 2]), *states, *peepholes]
    case = Case(operator, *operands, outputs=1 + len(states), hidden_size=5, **attributes)
    model, feed = case.build("symbolic")
    assert_agrees(model, target, feed, {**feed, "x0": floats(7, 3, 3), "x4": np.int32([1, 7, 6])})


def test_a_length_past_the_sequence_is_an_error(target):
    weight = Weight(floats(1, 1, 1))
    model, feed = Case("RNN", floats(2, 1, 1), weight, weight, None, np.int32([3]), hidden_size=1).build()
    with pytest.raises(ingot.Error, match="a sequence length is out of range"):
        ingot.compile(model, target=target).run(feed)


@pytest.mark.parametrize(("declared", "dims"), [("3", {}), ("n", {"n": 3})])
def test_an_ill_typed_branch_fails_only_the_runs_that_take_it(target, declared, dims):
    model = parse(f"""g (bool c, float[{declared}] x) => (y) <int64[1] two = {{2}}> {{
        y = If(c) <then_branch = yes () => (a) {{ a = Reshape(x, two) }},
                   else_branch = no () => (b) {{ b = Neg(x) }}>
    }}""")
    compiled = ingot.compile(model, target=target, dims=dims)
    with pytest.raises(ingot.Error, match="do not fill"):
        compiled(np.array(True), floats(3))
    assert_same(compiled(np.array(False), floats(3)), -floats(3))


def test_a_branch_reads_an_outer_constant_that_nothing_else_does(target):
    model = parse("""g (bool c, float[2] x) => (y) <float[2] k = {3, 4}> {
        twice = Add(k, k)
        y = If(c) <then_branch = yes () => (a) { a = Mul(x, twice) },
                   else_branch = no () => (b) { b = Identity(k) }>
    }""")
    compiled = ingot.compile(model, target=target)
    assert compiled(np.array(True), np.float32([1, -2])).tolist() == [6, -16]
    assert compiled(np.array(False), np.float32([1, -2])).tolist() == [3, 4]


def test_functions_nest_and_pass_attributes_on(target):
    model = parse("""g (float[2] x) => (a, b, c) {
        a = com.example.Outer<slope = 0.25>(x)
        b = com.example.Outer(x)
        c = com.example.Inner(x)
    }
    <domain: "com.example", opset_import: ["" : 21, "com.example" : 1]>
    Outer <slope: float = 0.5> (x) => (a) { b = com.example.Inner<leak: float = @slope>(x)  a = Neg(b) }
    <domain: "com.example", opset_import: ["" : 21]>
    Inner <leak> (x, high) => (a) { b = LeakyRelu<alpha: float = @leak>(x)  a = Clip(b, "", high) }""")
    results = ingot.compile(model, target=target)(np.float32([-100, 3]))
    assert_same(np.stack(results), np.float32([[25, -3], [50, -3], [-1, 3]]))


def test_an_input_with_an_initializer_is_real_once_it_is_given_a_shape(target):
    model = parse("g (float[2] x, float[2] w) => (y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    assert_same(ingot.compile(model, target=target, shapes={"w": (2,)})(floats(2), floats(2)), 2 * floats(2))


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer_is_filled_out(target, indices):
    model = make_model([helper.make_node("Neg", ["w"], ["y"])], [], ["y"])
    values = numpy_helper.from_array(np.int32([7, 8]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    assert ingot.compile(model, target=target)().tolist() == [[0, -7, 0], [0, 0, -8]]
    model.graph.sparse_initializer[0].dims[1] = 2
    with pytest.raises(ingot.Error, match="out of range"):
        ingot.read(model)


def test_a_sequence_changes_at_positions_that_only_a_run_knows(target):
    model = parse("""g (float[2, n] x, int64 size, int64 p) => (item, whole, stacked) {
        parts = SplitToSequence<axis = 1>(x, size)
        item = SequenceAt(parts, p)
        longer = SequenceInsert(parts, x, p)
        shorter = SequenceErase(longer)
        whole = ConcatFromSequence<axis = -1>(shorter)
        columns = SplitToSequence<axis = 1, keepdims = 0>(x)
        stacked = ConcatFromSequence<axis = 0, new_axis = 1>(columns)
    }""")
    feeds = [{"x": floats(2, 7), "size": np.array(3), "p": np.array(p)} for p in [0, 1, -1]]
    assert_agrees(model, target, *feeds)
    with pytest.raises(ingot.Error, match="outside the sequence"):
        ingot.compile(model, target=target)(floats(2, 7), np.array(3), np.array(3))


def test_sequences_and_optionals_cross_the_boundary_as_tensors(target):
    model = parse("""g (seq(float[]) s, optional(float[2]) x) => (t) {
        item = OptionalGetElement(x)
        t = SequenceInsert(s, item)
    }""")
    compiled = ingot.compile(model, target=target)
    feed = {"s.elements": np.float32([1, 2]), "s.shapes": np.array([[1, 2]]), "x": np.float32([3, 4])}
    results = compiled.run({**feed, "x.present": np.array(True)})
    assert {name: array.tolist() for name, array in results.items()} == {
        "t.elements": [1, 2, 3, 4],
        "t.shapes": [[1, 2], [2, -1]],
    }
    with pytest.raises(ingot.Error, match="absent"):
        compiled.run({**feed, "x.present": np.array(False)})
