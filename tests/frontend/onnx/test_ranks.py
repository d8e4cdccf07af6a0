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


@pytest.mark.parametrize("target", TARGETS)
def test_an_output_has_the_rank_of_the_given_shapes_or_the_declared_or_the_usual_one(target):
    body, x = squeezed("z", "x") + "y = Neg(z)", floats(1, 3)
    usual = ingot.compile(model_of(body), target=target)
    assert_same(usual(floats(2, 3)), -floats(2, 3))
    with pytest.raises(ingot.Error, match='output "y" has rank 1 for these inputs'):
        usual(x)
    assert_same(ingot.compile(model_of(body, outputs="float[3] y"), target=target)(x), -x[0])
    given = ingot.compile(model_of(body, outputs="float[n, 3] y"), target=target, shapes={"x": (1, 3)})
    assert_same(given(x), -x[0])
