"""The error for an index that is out of range names the input, the value, the node and the bound."""

import re

import ingot
import numpy as np
import pytest

from tests.helpers.quantizable import network, normal
from tests.helpers.tflite_models import Reference, Tensor, pack, single_operator

PLACES = {
    "cpu": {"threads": 2},
    "interpreter": {"target": "interpreter"},
    "opencl": {"target": "opencl"},
    "devices": {"devices": [ingot.Device(), ingot.Device("opencl")], "pins": {"gather": 1, "negate": 0}},
}
everywhere = pytest.mark.parametrize("place", PLACES)


def refuses(text):
    return pytest.raises(ingot.Error, match=f"^an index is out of range: {re.escape(text)}$")


def with_one(shape, where, value, dtype=np.int64):
    indices = np.ones(shape, dtype)
    indices[where] = value
    return indices


@everywhere
def test_each_lookup_of_a_kernel_blames_its_own_input(place):
    source = network(
        """f (float[n, 70, 40] x, int64[n, 70] ids, int32[n, 70] kinds) => (float[n, 70, 40] y) {
          negated = Neg(x)  embed = Gather(words, ids)  wide = Cast<to = 7>(kinds)
          segment = Gather(types, wide)
          both = Add(embed, segment)  all = Add(both, negated)  y = Softmax(all) }""",
        words=(300, 40),
        types=(2, 40),
    )
    model, shape = ingot.compile(source, **PLACES[place]), (9, 70)
    x, ids, kinds = normal(*shape, 40), np.ones(shape, np.int64), np.ones(shape, np.int32)
    with refuses('input "ids" holds 40000 at [7, 3]; node "embed" takes -300 to 299'):
        model(x, with_one(shape, (7, 3), 40000), kinds)
    with refuses('input "kinds" holds -3 at [0, 69]; node "segment" takes -2 to 1'):
        model(x, ids, with_one(shape, (0, 69), -3, np.int32))
    np.testing.assert_allclose(model(x, ids, kinds).sum(-1), 1, rtol=1e-5)


@pytest.mark.parametrize("target", ["cpu", "interpreter", "opencl"])
@pytest.mark.parametrize(
    "node", ["gather(x, i, axis = 0{})", "gather_along(x, i, axis = 0{})", "scatter_sum(x, i, u, axis = 0{})"]
)
def test_the_bad_lane_and_a_symbolic_bound_are_found(target, node):
    text = f"""ingot 1
    function main(x: f32[m], i: i64[n], u: f32[n]) {{
      y = {node.format(", wraps = false")} from ["pick"]
      return y
    }}"""
    program = ingot.parse(text)
    assert "wraps = false" in str(program)
    model = ingot.compile(program, target)
    for where, value in ((0, -1), (13, 5), (20, -(2**63)), (20, 2**63 - 1)):
        with refuses(f'input "i" holds {value} at [{where}]; node "pick" takes 0 to 4'):
            model(normal(5), with_one(21, where, value), normal(21))


@pytest.mark.parametrize("target", ["cpu", "interpreter"])
def test_a_computed_index_and_an_empty_axis(target):
    source = network(
        "f (float[m] x, int64[2] a, int64[2] b) => (float[2] y) { sum = Add(a, b)  y = Gather(x, sum) }"
    )
    model = ingot.compile(source, target)
    with refuses('it is 7, computed from input "a" and input "b"; node "y" takes -5 to 4'):
        model(normal(5), [7, 3], [-7, 4])
    with pytest.raises(ingot.Error, match='node "y" takes none, since the axis is empty'):
        model(normal(0), [0, 0], [0, 0])


@pytest.mark.parametrize(
    ("name", "kind", "shape"), [("GATHER", "Gather", (2,)), ("GATHER_ND", "GatherNd", (2, 1))]
)
def test_tflite_refuses_a_negative_index_as_litert_does(name, kind, shape, tmp_path):
    path = pack(single_operator(name, [(4,), Tensor(shape, "int32")], [(2,)], kind), tmp_path / "m.tflite")
    inputs = [normal(4), with_one(shape, 1, -1, np.int32)]
    with pytest.raises(RuntimeError):
        Reference(path)(inputs)
    with pytest.raises(ingot.Error, match=r"holds -1 at \[1.* takes 0 to 3"):
        ingot.compile(path)(*inputs)


def test_a_tflite_scatter_refuses_a_negative_index(tmp_path):
    inputs = [Tensor((2, 2), "int32"), (2,), Tensor(np.array([3, 4], np.int32), "int32")]
    model = ingot.compile(
        pack(single_operator("SCATTER_ND", inputs, [(3, 4)], "ScatterNd"), tmp_path / "m.tflite")
    )
    updates = np.array([5, 7], np.float32)
    assert model(np.array([[0, 1], [2, 3]]), updates).ravel().tolist() == [0, 5, *[0] * 9, 7]
    with pytest.raises(ingot.Error, match=r"-1.* takes 0 to 3"):
        model(np.array([[0, 1], [2, -1]]), updates)


def test_tosa_refuses_a_negative_index(tmp_path):
    table, rows = "tensor<1x4x2xf32>", "tensor<1x3x2xf32>"
    (path := tmp_path / "m.mlir").write_text(f"""
      func.func @main(%x: {table}, %i: tensor<1x3xi32>) -> {rows} {{
        %y = "tosa.gather"(%x, %i) : ({table}, tensor<1x3xi32>) -> {rows}
        return %y : {rows}
      }}""")
    with pytest.raises(ingot.Error, match=r"holds -1 at \[0, 2\].* takes 0 to 3"):
        ingot.compile(path)(normal(1, 4, 2), [[0, 3, -1]])
