"""How the nodes of an ONNX graph join: order, scopes, inputs and shape arithmetic."""

import ingot
import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.helpers.onnx_models import TARGETS, assert_agrees, assert_same, floats, make_model, parse

SHAPE_ARITHMETIC = {
    "heads": """(float[batch, length, 6] x) => (y)
        <int64 zero = {0}, int64[1] first = {0}, int64[2] rest = {-1, 3}> {
        shape = Shape(x)
        batch = Gather(shape, zero)
        front = Unsqueeze(batch, first)
        length = Shape<start = 1, end = 2>(x)
        wanted = Concat<axis = 0>(front, length, rest)
        y = Reshape(x, wanted)
    }""",
    "expand": """(float[batch, length, 6] x) => (y) <int64 open = {-1}, int64[2] front = {2, -1}> {
        shape = Shape(x)
        asked = Concat<axis = 0>(front, shape)
        rank = Shape(asked)
        ones = ConstantOfShape<value = int64[1] {1}>(rank)
        opens = Mul(ones, open)
        is_open = Equal(asked, opens)
        wanted = Where(is_open, ones, asked)
        y = Expand(x, wanted)
    }""",
    "positions": """(float[batch, length, 6] x) => (y) <int64 zero = {0}, int64 one = {1}> {
        shape = Shape(x)
        length = Gather(shape, one)
        positions = Range(zero, length, one)
        y = Gather<axis = 1>(x, positions)
    }""",
    "after_a_window": """(float[batch, length, 6] x) => (y) <int64[1] one = {1}, int64[1] open = {-1}> {
        turned = Transpose<perm = [0, 2, 1]>(x)
        tiled = Concat<axis = 2>(turned, turned, turned)
        pooled = MaxPool<kernel_shape = [3]>(tiled)
        shape = Shape(pooled)
        is_open = Equal(shape, open)
        wanted = Where(is_open, one, shape)
        y = Expand(pooled, wanted)
    }""",
    "after_a_crop": """(float[batch, length, 6] x) => (y)
        <int64[6] pads = {0, -1, 0, 0, 0, 0}, int64[1] one = {1}, int64[1] open = {-1}> {
        cropped = Pad(x, pads)
        shape = Shape(cropped)
        is_open = Equal(shape, open)
        wanted = Where(is_open, one, shape)
        y = Expand(cropped, wanted)
    }""",
    "through_floats": """(float[batch, length, 6] x) => (y) <float[2] halves = {-0.5, 1.5}, float two = {2}> {
        doubled = Mul(halves, two)
        wanted = Cast<to = 7>(doubled)
        y = Reshape(x, wanted)
    }""",
}


@pytest.mark.parametrize("target", TARGETS)
def test_the_last_row_broadcasts_to_all_rows(target):
    model = parse("""last (float[rows, 2] x) => (y)
        <int64[1] start = {-1}, int64[1] end = {9223372036854775807}> {
        row = Slice(x, start, end)
        y = Sub(x, row)
    }""")
    assert ingot.compile(model, target=target).outputs[0].shape == ("rows", 2)
    assert_agrees(model, target, *({"x": floats(rows, 2)} for rows in (0, 1, 5)))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", SHAPE_ARITHMETIC)
def test_shape_arithmetic_stays_symbolic(name, target):
    model = parse(f"{name} {SHAPE_ARITHMETIC[name]}")
    assert "read_dim" not in str(ingot.read(model))
    assert_agrees(model, target, {"x": floats(1, 1, 6)}, {"x": floats(3, 5, 6)})


@pytest.mark.parametrize("target", TARGETS)
def test_branches_see_outer_names_and_may_differ_in_dims(target):
    model = parse("""g (bool[1] c, float[2] x) => (y) <float[2] k = {1, 2}> {
        late = Neg(x)
        y = If(c) <then_branch = yes () => (a) { a = Add(late, k) },
                   else_branch = no () => (b) { b = Concat<axis = 0>(k, x) }>
    }""")
    assert_agrees(model, target, *[{"c": np.array([c]), "x": floats(2)} for c in [True, False]])


@pytest.mark.parametrize("target", TARGETS)
def test_nodes_may_come_in_any_order(target):
    model = parse("""g (float[2] x) => (y) <bool c = {1}> {
        y = If(c) <then_branch = yes () => (a) { a = Abs(twice) }, else_branch = no () => (b) { b = Neg(x) }>
        twice = Add(once, x)
        once = Identity(x)
    }""")
    assert_same(ingot.compile(model, target=target).run({"x": floats(2)})["y"], np.abs(2 * floats(2)))


def test_a_long_reversed_chain_is_sorted():
    nodes = [helper.make_node("Identity", [f"v{i + 1}"], [f"v{i}"]) for i in range(50_000)]
    model = make_model(nodes, [helper.make_tensor_value_info("v50000", TensorProto.FLOAT, [2])], ["v0"])
    assert_same(ingot.compile(model, target="interpreter").run({"v50000": floats(2)})["v0"], floats(2))


@pytest.mark.parametrize("target", TARGETS)
def test_an_input_with_an_initializer_is_constant_and_declared_shapes_are_hints(target):
    model = parse("g (float[2] x, float[2] w) => (float[9, 9] y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    compiled = ingot.compile(model, target=target)
    assert [each.name for each in compiled.inputs] == ["x"]
    assert_same(compiled.run({"x": floats(2)})["y"], floats(2) + np.float32([1, 2]))


def transposing(shape):
    return make_model(
        [helper.make_node("Transpose", ["x"], ["y"])],
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        ["y"],
    )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "shape",
    [[None, None], [-1, -1], ["?", "?"], [None, "x_dim0"], ["#0", "a + b"], ["side", "side"]],
    ids=str,
)
def test_dims_are_independent_whatever_their_names(shape, target):
    assert_same(
        ingot.compile(transposing(shape), target=target).run({"x": floats(2, 3)})["y"], floats(2, 3).T
    )


def test_an_input_without_a_shape_needs_one():
    with pytest.raises(ingot.Error, match='input "x": the model gives it no shape'):
        ingot.compile(transposing(None))
    assert_same(
        ingot.compile(transposing(None), shapes={"x": (2, 3)}).run({"x": floats(2, 3)})["y"], floats(2, 3).T
    )


UNKNOWN = """g (float[2] x, bool c) => (y) {
    warp_1 = com.example.Warp(x)
    warp_2 = com.example.Warp(warp_1)
    y = If(c) <then_branch = yes () => (mix) { mix = com.example.Mix(x) },
               else_branch = no () => (b) { b = Neg(x) }>
}"""


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (
            UNKNOWN,
            "uses 2 operators that Ingot lacks: com.example.Mix (node mix), "
            "com.example.Warp (nodes warp_1, warp_2)",
        ),
        ("g (float[2] x) => (y) { y = Add(x, z)  z = Neg(y) }", 'a cycle through node "y"'),
        ("g (float[2] x) => (y) { y = Add(x, z) }", 'node "y" (Add): nothing defines the tensor "z"'),
        ("g (float[2] x) => (z) { y = Neg(x) }", 'nothing defines the tensor "z"'),
        ("g (float[2] x) => (y) { y = Neg(x)  y = Abs(x) }", 'the tensor "y" is defined twice'),
        ("g (map(int64, float) x) => (y) { y = Identity(x) }", 'input "x": it is not a tensor'),
        ("g (float[4000000000, 4000000000] x) => (y) { y = Neg(x) }", "overflows"),
    ],
    ids=["unknown", "cycle", "missing input", "missing output", "twice", "map", "overflow"],
)
def test_a_bad_graph_is_refused(graph, message):
    with pytest.raises(ingot.Error) as caught:
        ingot.read(parse(graph))
    assert message in str(caught.value)


def test_names_cannot_control_the_terminal():
    with pytest.raises(ingot.Error) as caught:
        ingot.read(make_model([helper.make_node("Odd\x1b", [], ["y"], name="\x1b[2J")], [], ["y"]))
    assert r'"Odd\x1b" (node "\x1b[2J")' in str(caught.value)


def calling(bodies):
    """A model that calls F0, where `bodies` are those of F0, F1 and so on."""
    header = '<domain: "com.example", opset_import: ["" : 21, "com.example" : 1]>'
    functions = [f"{header} F{i} (x) => (y) {{ {body} }}" for i, body in enumerate(bodies)]
    return "g (float[2] x) => (y) { y = com.example.F0(x) } " + " ".join(functions)


def in_a_branch(nodes):
    return f"""g (float[2] x, bool c) => (y) {{
        y = If(c) <then_branch = yes () => (a) {{ {nodes} }}, else_branch = no () => (b) {{ b = Neg(x) }}>
    }}"""


def growing_loops(depth):
    """Each loop's body is built twice, because what it carries grows."""
    nodes = "y = Concat<axis = 0>(v, v)"
    for _ in range(depth):
        nodes = f"""w = Loop("", c, x) <body = b (i, go, v) => (go, y) {{ {nodes} }}>
                    y = Concat<axis = 0>(w, v)"""
    return f"g (float[2] x, float[2] v, bool c) => (y) {{ {nodes} }}"


BAD_STRUCTURES = {
    '"F0" calls itself': calling(["y = com.example.F1(x)", "y = com.example.F0(x)"]),
    "more than 2000000 nodes": calling(
        [f"a = com.example.F{i}(x)  y = com.example.F{i}(a)" for i in range(1, 60)] + ["y = Neg(x)"]
    ),
    "nest more than 64 deep": calling([f"y = com.example.F{i}(x)" for i in range(1, 99)] + ["y = Neg(x)"]),
    "lacks: com.example.Warp": calling(["y = com.example.Warp(x)"]),
    'function "F0" defines the tensor "z"': calling(["y = Neg(z)"]),
    'nothing defines the tensor "z"': in_a_branch("a = Neg(z)"),
    "a cycle through": in_a_branch("a = Neg(z)  z = Neg(a)"),
    "nest too deeply": growing_loops(24),
    "ConcatFromSequence": """g (float[1, 2] x, float[2] v) => (y) {
        s = SequenceConstruct(x, v)  y = ConcatFromSequence<axis = 0, new_axis = 1>(s) }""",
    "data type string is not supported": "g (string[2] x) => (y) { y = Identity(x) }",
    "takes a tensor where it has a sequence": "g (seq(float[2]) x) => (y) { y = Neg(x) }",
}


@pytest.mark.parametrize("message", BAD_STRUCTURES)
def test_a_bad_structure_is_refused(message):
    with pytest.raises(ingot.Error, match=message):
        ingot.read(parse(BAD_STRUCTURES[message]))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 8), (13, 1 / 2)])
def test_softmax_flattens_from_its_axis_only_before_opset_13(target, opset, share):
    model = parse("g (float[3, 2, 4] x) => (y) { y = Softmax<axis = 1>(x) }", opset)
    ones = np.ones((3, 2, 4), np.float32)
    assert_same(ingot.compile(model, target=target)(ones), ones * share)


@pytest.mark.parametrize("target", TARGETS)
def test_nothing_folds_into_a_convolution_across_an_activation_or_past_another_reader(target):
    model = parse("""g (float[1, 1, 1, 3] x) => (normal, sum)
        <float[1, 1, 1, 1] w = {3}, float[1] scale = {-4}, float[1] shift = {1}, float[1] mean = {2},
         float[1] variance = {4}> {
        linear = Conv(x, w)
        active = Relu(linear)
        normal = BatchNormalization<epsilon = 0.0>(active, scale, shift, mean, variance)
        sum = Add(linear, active)
    }""")
    normal, total = ingot.compile(model, target=target)(np.float32([[[[-1, 0, 2]]]]))
    assert (normal.ravel().tolist(), total.ravel().tolist()) == ([5, 5, -7], [-3, 0, 12])
