"""Branches whose results differ in rank."""

import ingot
import numpy as np
import pytest

from tests.helpers.onnx_models import TARGETS, assert_agrees, assert_same, floats, parse

CONSTANTS = """<int64[1] one = {1}, int64[1] two = {2}, int64[1] first = {0}, int64[1] last = {-1},
                float[3, 2] w = {1, 2, 3, 4, 5, 6}>"""


def squeezed(y, x):
    """Returns the nodes that PyTorch exports for x.squeeze(0)."""
    return f"""
        {y}_rows = Shape<end = 1>({x})
        {y}_is_one = Equal({y}_rows, one)
        {y} = If({y}_is_one) <then_branch = yes () => ({y}_a) {{ {y}_a = Squeeze({x}, first) }},
                              else_branch = no () => ({y}_b) {{ {y}_b = Identity({x}) }}>"""


def model_of(body, inputs="float[n, 3] x", outputs="y"):
    return parse(f"g ({inputs}) => ({outputs}) {CONSTANTS} {{ {body} }}")


def rows(*counts):
    return [{"x": floats(count, 3)} for count in counts]


@pytest.mark.parametrize("target", [*TARGETS, "opencl"])
def test_what_follows_is_specialized_for_each_rank(target):
    body = "s = Softmax<axis = 0>(z)  p = MatMul(s, w)  y = Flatten(p)  shape = Shape(z)"
    assert_agrees(model_of(squeezed("z", "x") + body, outputs="y, shape"), target, *rows(1, 4))


@pytest.mark.parametrize("target", TARGETS)
def test_a_shape_stays_known_in_each_case(target):
    """The second branch undoes the first, as in PyTorch's export of an LSTM cell."""
    body = """
        shape = Shape(z)
        rank = Shape(shape)
        is_batched = Equal(rank, two)
        flat = Reshape(x, last)
        again = Reshape(flat, shape)
        batched = If(is_batched) <then_branch = yes () => (a) { a = Identity(again) },
                                  else_branch = no () => (b) { b = Unsqueeze(z, first) }>
        y = Gemm(batched, w)"""
    assert_agrees(model_of(squeezed("z", "x") + body), target, *rows(1, 4))


@pytest.mark.parametrize("target", TARGETS)
def test_ranks_pass_out_of_nested_branches(target):
    body = f"""
        z, twice = If(c) <then_branch = outer () => (inner, doubled) {{ {squeezed("inner", "x")}
                                                                        doubled = Add(inner, inner) }},
                          else_branch = other () => (u, v) {{ u = Unsqueeze(x, last)  v = Neg(u) }}>
        sum = Add(z, twice)
        y = Flatten<axis = -1>(sum)"""
    feeds = [feed | {"c": np.array(c)} for feed in rows(1, 4) for c in (True, False)]
    assert_agrees(model_of(body, "bool c, float[n, 3] x"), target, *feeds)


@pytest.mark.parametrize("target", TARGETS)
def test_a_loop_carries_the_rank_that_it_started_with(target):
    body = f"""
        start = Neg(x)
        y = Loop(two, "", start) <body = turn (int64 i, bool c, v) => (go, next) {{
            go = Identity(c)
            {squeezed("z", "v")}
            spread = Softmax<axis = 0>(z)
            next = Add(spread, v)
        }}>"""
    assert_agrees(model_of(body), target, *rows(1, 4))


@pytest.mark.parametrize("target", TARGETS)
def test_a_node_that_suits_one_rank_fails_only_the_runs_with_another(target):
    compiled = ingot.compile(model_of(squeezed("z", "x") + "y = Gemm(z, w)"), target=target)
    with pytest.raises(ingot.Error, match="a branch that cannot be compiled: it takes matrices"):
        compiled(floats(1, 3))
    assert_same(compiled(floats(2, 3)), floats(2, 3) @ np.float32([[1, 2], [3, 4], [5, 6]]))


def test_a_node_that_suits_no_rank_is_refused():
    with pytest.raises(ingot.Error, match="Transpose"):
        ingot.read(model_of(squeezed("z", "x") + "y = Transpose<perm = [2, 1, 0]>(z)"))


def test_a_chain_of_branches_grows_linearly():
    def chain(length):
        steps = [
            f"{squeezed(f'z{i}', f'x{i}')}  s{i} = Softmax<axis = 0>(z{i})  x{i + 1} = Add(s{i}, row)"
            for i in range(length)
        ]
        # The rank of each x depends on all the branches before it.
        body = (
            f"x0 = Neg(x)  row = ReduceSum<keepdims = 0>(w, last) {' '.join(steps)}  y = Flatten(x{length})"
        )
        return model_of(body, "float[n, m, 3] x")

    lines = [str(ingot.read(chain(length))).count("\n") for length in (4, 8, 12)]
    assert lines[2] - lines[1] == lines[1] - lines[0]
    assert_agrees(chain(12), "interpreter", *({"x": floats(n, m, 3)} for n in (1, 2) for m in (1, 4)))


def squeezing(outputs="y"):
    return model_of(squeezed("z", "x") + "y = Neg(z)  same = Abs(x)", outputs=outputs)


@pytest.mark.parametrize("target", [*TARGETS, "opencl"])
@pytest.mark.parametrize("outputs", ["y, same, z", "float[n, 3] y"])
def test_an_output_has_the_rank_of_the_branch_that_ran(outputs, target):
    assert_agrees(squeezing(outputs), target, *rows(1, 4, 0))


@pytest.mark.parametrize("how", ["saved", "text", "devices", "stateful", "host"])
def test_an_output_keeps_its_rank_however_the_model_is_run(how, tmp_path):
    source = ingot.parse(str(ingot.read(squeezing()))) if how == "text" else squeezing()
    model = ingot.compile(source, **({"devices": [ingot.Device("cpu")] * 2} if how == "devices" else {}))
    if how == "saved":
        model.save(tmp_path / "net.ingot")
        model = ingot.load(tmp_path / "net.ingot")
    assert [(port.name, port.shape) for port in model.outputs] == [("y", ("?", "?"))]
    with ingot.Host() as host:
        host.add("net", model)
        run = {"stateful": model.stateful({}).run, "host": lambda feed: host.submit("net", feed).result()}
        for x, expected in [(floats(1, 3), -floats(1, 3)[0]), (floats(2, 3), -floats(2, 3))]:
            [y] = run.get(how, model.run)({"x": x}).values()
            assert_same(y, expected)


def test_fixed_dims_fix_the_rank():
    for n, shape in [(1, (3,)), (2, (2, 3))]:
        model = ingot.compile(squeezing(), dims={"n": n})
        assert [port.shape for port in model.outputs] == [shape]
        assert_same(model(floats(n, 3)), -floats(n, 3).reshape(shape))


def test_a_library_returns_the_rank_beside_the_output(tmp_path):
    ingot.export_library(squeezing(), tmp_path, "net")
    assert "int64_t* y_rank" in (tmp_path / "net.h").read_text()
    ingot.export_library(squeezing(), tmp_path, "net", dims={"n": 1})
    assert "y_rank" not in (tmp_path / "net.h").read_text()


def test_only_the_general_version_has_two_ranks():
    body = "sum = Add(x, other)  rows = Shape<end = 1>(sum)  own = Shape<end = 1>(x)  same = Equal(rows, own)"
    body += """ y = If(same) <then_branch = yes () => (a) { a = Neg(sum) },
                             else_branch = no () => (b) { b = Reshape(sum, last) }>"""
    feeds = [{"x": floats(n, 3), "other": floats(2, 3, seed=1)} for n in (2, 1)]
    for target in TARGETS:
        assert_agrees(model_of(body, "float[n, 3] x, float[n, 3] other"), target, *feeds)


def test_a_function_requires_equal_dims_only_in_the_case_that_needs_them():
    model = parse("""g (bool c, float[n] a, float[n] b) => (y) <int64[1] last = {-1}> {
        z = If(c) <then_branch = yes () => (u) { u = Identity(a) },
                   else_branch = no () => (v) { v = Unsqueeze(a, last) }>
        y = com.example.Product(z, b)
    }
    <domain: "com.example", opset_import: ["" : 21]> Product (p, q) => (r) { r = MatMul(p, q) }""")
    compiled, a = ingot.compile(model, "interpreter"), np.float32([1, 2, 3])
    assert compiled(np.array(True), a, a).tolist() == 14
    assert compiled(np.array(False), a, np.float32([2])).tolist() == [2, 4, 6]


def counted(feeds, counts):
    return [feed | {"count": np.array(count)} for feed in feeds for count in counts]


@pytest.mark.parametrize("target", TARGETS)
def test_a_loop_carries_a_value_whose_rank_changes(target):
    body = f"""
        y = Loop(count, "", x) <body = turn (int64 i, bool c, v) => (go, next) {{
            go = Identity(c)
            {squeezed("z", "v")}
            next = Softmax<axis = 0>(z)
        }}>"""
    feeds = [{"x": floats(n, m, 3)} for n, m in [(1, 1), (1, 4), (2, 1)]]
    assert_agrees(model_of(body, "int64 count, float[n, m, 3] x"), target, *counted(feeds, [0, 1, 3]))


def test_a_loop_carries_at_most_eight_ranks():
    body = """y = Loop(count, "", x) <body = turn (int64 i, bool c, v) => (go, next) {
                  go = Identity(c)  next = Unsqueeze(v, last) }>"""
    model = model_of(body, "int64 count, float[n, 3] x")
    assert_agrees(model, "interpreter", *counted(rows(2), [0, 2, 7]))
    with pytest.raises(ingot.Error, match="a value in the loop has rank 10"):
        ingot.compile(model, "interpreter").run(counted(rows(2), [8])[0])


@pytest.mark.parametrize("target", TARGETS)
def test_a_loop_stacks_rows_of_either_rank(target):
    body = f"""
        z, y = Loop(count, "", x) <body = turn (int64 i, bool c, v) => (go, next, row) {{
            go = Identity(c)
            next = Add(v, v)
            {squeezed("row", "next")}
        }}>"""
    assert_agrees(model_of(body, "int64 count, float[n, 3] x"), target, *counted(rows(1, 4), [1, 3]))


@pytest.mark.parametrize("target", TARGETS)
def test_a_scan_stacks_rows_of_either_rank(target):
    body = f"""
        y = Scan(x) <num_scan_inputs = 1, scan_output_directions = [1],
                     body = step (v) => (row) {{ {squeezed("row", "v")} }}>"""
    # ONNX Runtime refuses a Scan whose rows have no declared shape.
    model = ingot.compile(model_of(body, "float[4, n, 3] x"), target)
    assert_same(model(floats(4, 1, 3)), floats(4, 1, 3)[::-1, 0])
    assert_same(model(floats(4, 2, 3)), floats(4, 2, 3)[::-1])
