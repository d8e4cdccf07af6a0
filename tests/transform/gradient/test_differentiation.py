"""ingot.grad through control flow and objects, against central differences in f64."""

import re

import ingot
import numpy as np
import pytest
from ingot import Data

from tests.helpers import onnx_models
from tests.helpers.paths import ROOT
from tests.transform.gradient.differentiable import CASES, FOLD_LIST, FOLD_TREE, Case

VARIABLES = ["x", "w", "rows"]
ON_OBJECTS = re.compile(r"\b(closure|call|reference|read|write|construct|match)\(")


def inputs(length=3, flag=True, count=3):
    random = np.random.default_rng(length)
    floats = {"x": (3,), "w": (3,), "rows": (length, 3)}
    values = {name: random.uniform(-1, 1, shape) for name, shape in floats.items()}
    return values | {"flag": np.array(flag), "count": np.array(count)}


def interpret(program):
    return ingot.compile(program, target="interpreter")


def slope(result, values, name, direction):
    """Returns the derivative of `result`, as the input `name` moves along `direction`."""
    step = 1e-6
    ahead, behind = (result(values | {name: values[name] + sign * step * direction}) for sign in (1, -1))
    return (ahead - behind) / (2 * step)


def expect_gradients(model, derived, output, values, variables=VARIABLES):
    got = derived.run(values)
    np.testing.assert_allclose(got[output], model.run(values)[output], rtol=1e-12)
    random = np.random.default_rng(0)
    for name in variables:
        gradient = got[f"d{output}_d{name}"]
        assert gradient.shape == values[name].shape
        direction = random.normal(size=gradient.shape)
        expected = slope(lambda moved: model.run(moved)[output], values, name, direction)
        np.testing.assert_allclose(np.sum(gradient * direction), expected, rtol=1e-6, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("name", CASES)
def test_gradients_agree_with_differences(name):
    program = ingot.parse(CASES[name].text())
    derived = ingot.parse(str(ingot.grad(program, VARIABLES)))
    model, gradients = interpret(program), interpret(derived)
    for values in (inputs(), inputs(length=2, flag=False, count=1), inputs(length=1, count=0)):
        expect_gradients(model, gradients, "loss", values)


@pytest.mark.parametrize(
    "name", ["carried values swap", "loop that breaks and stacks", "growing loop", "references"]
)
def test_compiled_gradients_are_the_interpreted_ones(name):
    derived = ingot.grad(ingot.parse(CASES[name].text()), VARIABLES)
    compiled, interpreted = ingot.compile(derived), interpret(derived)
    for values in (inputs(), inputs(length=1, flag=False, count=0)):
        for got, expected in zip(compiled(*values.values()), interpreted(*values.values()), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.needs_tape])
def test_a_first_order_program_needs_no_closure_or_reference(name):
    found = set(ON_OBJECTS.findall(str(ingot.grad(ingot.parse(CASES[name].text()), VARIABLES))))
    assert found == ({"construct", "match"} if CASES[name].needs_list else set())


def of_a_scalar(case):
    """The case with a scalar input `s` that moves x and w, so that its derivative can be differentiated."""
    body = "xs = multiply(x, s)\nws = add(w, s)\n" + re.sub(r"\b([xw])\b", r"\1s", case.body)
    return ingot.parse(Case(body).text(", s: f64[]"))


@pytest.mark.parametrize("name", CASES)
def test_second_derivatives(name):
    first = ingot.grad(of_a_scalar(CASES[name]), "s")
    second = ingot.parse(str(ingot.grad(first, ["s", "rows"], of="dloss_ds")))
    values = inputs(length=2, count=2) | {"s": np.array(0.4)}
    expect_gradients(interpret(first), interpret(second), "dloss_ds", values, ["s", "rows"])


@pytest.mark.parametrize("name", ["recurrence", "loop that breaks and stacks", "tail recursion", "list"])
def test_third_derivatives(name):
    second = ingot.grad(ingot.grad(of_a_scalar(CASES[name]), "s"), "s", of=1)
    third = ingot.grad(second, "s", of=1)
    values = inputs(length=2, count=2) | {"s": np.array(0.4)}
    expect_gradients(interpret(second), interpret(third), "ddloss_ds_ds", values, ["s"])


@pytest.mark.parametrize("name", ["recurrence", "growing loop", "list"])
def test_a_loop_of_no_iterations(name):
    program = ingot.parse(CASES[name].text())
    expect_gradients(interpret(program), interpret(ingot.grad(program, VARIABLES)), "loss", inputs(length=0))


def test_a_loop_scatters_the_rows_that_it_read_once():
    text = str(ingot.grad(ingot.parse(CASES["recurrence"].text()), "rows"))
    assert "pad(" not in text
    assert text.count("= scatter_sum(") == 1


def test_the_gradient_of_a_list_is_a_list():
    program = ingot.parse(Case(FOLD_LIST + "y = call(fold, list)").text(", list: data(List)"))
    model, derived = ingot.compile(program), ingot.compile(ingot.grad(program, "list"))
    items, direction = np.random.default_rng(0).normal(size=(2, 4, 3))
    gradient = derived.run(inputs() | {"list": list(items)})["dloss_dlist"]
    expected = slope(
        lambda at: model.run(inputs() | {"list": list(at["list"])})["loss"],
        {"list": items},
        "list",
        direction,
    )
    np.testing.assert_allclose(np.sum(gradient * direction), expected, rtol=1e-6)
    assert derived.run(inputs() | {"list": []})["dloss_dlist"] == []


def tree_of(extra):
    return Data(
        "Node",
        Data("Leaf", 2, extra),
        Data("Node", Data("Leaf", 0, np.zeros(0)), Data("Leaf", 2, np.ones(1))),
    )


def test_a_tree_is_an_input_or_a_variable():
    program = ingot.parse(Case(FOLD_TREE + "y = call(walk, tree)").text(", tree: data(Tree)"))
    model, extra, direction = interpret(program), np.array([0.3, -0.5]), np.array([1.0, 2.0])
    values = inputs() | {"tree": tree_of(extra)}
    constant = ingot.grad(program, VARIABLES)
    assert "Tree'" not in str(constant)
    expect_gradients(model, ingot.compile(constant), "loss", values)

    word, gradient = ingot.compile(ingot.grad(program, "tree")).run(values)["dloss_dtree"].fields[0].fields
    expected = slope(
        lambda at: model.run(values | {"tree": tree_of(at["extra"])})["loss"],
        {"extra": extra},
        "extra",
        direction,
    )
    assert word == 2
    np.testing.assert_allclose(gradient @ direction, expected, rtol=1e-6)


def test_effects_happen_once_and_other_results_pass_through():
    program = ingot.parse("""ingot 1
    fn main(x: f64, items: List<f64>) {
      let calls = ref(0);
      let scaled = List.map(fn(item) { calls := *calls + 1; if item > 0 { item * x } else { x } }, items);
      (y = List.fold(fn(a, b) => a + b, x, scaled), scaled = scaled, calls = *calls)
    }""")
    y, dy_dx, scaled, calls = ingot.compile(ingot.grad(program, "x"))(2.0, [3.0, -1.0, 5.0])
    assert (y, dy_dx, scaled, calls) == (20, 10, [6, 2, 10], 3)


def test_a_long_tape_takes_no_stack():
    program = ingot.parse("""ingot 1
    fn repeat(left, sum, x) { if left == 0 { sum } else { repeat(left - 1, sum + x * x, x) } }
    fn main(x: f64, count: i64) { repeat(count, x, x) }""")
    derived = ingot.grad(program, "x")
    assert ingot.compile(derived)(3.0, 100_000) == (900_003, 600_001)
    assert interpret(derived)(3.0, 1100) == (9903, 6601)  # its calls nest at most 1000 deep


def test_grad_inside_a_program_sees_the_dims_and_values_around_it():
    program = ingot.parse("""ingot 1
    fn power(x, k) { if k == 0 { 1.0 } else { x * power(x, k - 1) } }
    fn main(x: f32[n], k: i64) {
      let calls = ref(0);
      let total = loop(n, 0.0, fn(total, i) {
        let f = fn(front) { calls := *calls + 1; power(sum(front * x[:i + 1]), k) / n };
        total + sum(grad(f)(ones([i + 1])).1)
      });
      (total, *calls)
    }""")
    assert interpret(program)([1.0, 2.0], 2) == (1 + 9, 2)


def test_grad_refuses_a_reference_from_outside_that_it_would_pass_through():
    with pytest.raises(ingot.Error, match=re.escape("a gradient passes through a ref(f32[])")):
        ingot.parse("ingot 1 fn main(x: f32) { let kept = ref(x); grad(fn(y) { kept := y * y; *kept })(x) }")


def test_an_onnx_lstm_of_any_length():
    model = onnx_models.parse("""
      lstm (double[length, 2, 3] x, double[2, 16, 3] w, double[2, 16, 4] r) => (double loss) {
        y = LSTM <hidden_size = 4, direction = "bidirectional"> (x, w, r)
        loss = ReduceSumSquare <keepdims = 0> (y)
      }""")
    derived = ingot.grad(model, ["x", "w", "r"])
    assert not ON_OBJECTS.search(str(derived))
    normal = np.random.default_rng(0).normal
    values = {"x": normal(size=(5, 2, 3)), "w": normal(size=(2, 16, 3)), "r": normal(size=(2, 16, 4))}
    expect_gradients(interpret(model), ingot.compile(derived), "loss", values, values)


def function(inputs, body):
    return ingot.parse(f"ingot 1\nfunction main({inputs}) {{ {body} }}")


SEVERAL = "e = exp(x) y = multiply(e, w) return e, y, dy_dx = w"


def test_the_result_comes_first_and_other_outputs_last():
    derived = ingot.grad(function("x: f32[], w: f32[1, 1]", SEVERAL), ["w", "x"], of="y")
    got = interpret(derived).run({"x": np.float32(0), "w": np.full((1, 1), 3, np.float32)})
    assert {name: value.tolist() for name, value in got.items()} == {
        "y": [[3]],
        "dy_dw": [[1]],
        "dy_dx_": 3,
        "e": 1,
        "dy_dx": [[3]],
    }
    assert list(got) == ["y", "dy_dw", "dy_dx_", "e", "dy_dx"]


def test_the_manual():
    page = (ROOT / "docs/guides/gradients.md").read_text()
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["y"] == pytest.approx(np.sin(1))


def test_a_long_block():
    chain = "".join(f"v{i + 1} = add(v{i}, v0)\n" for i in range(20_000))
    derived = ingot.grad(function("v0: f64[]", chain + "return v20000"), "v0")
    assert str(derived).count("add(") == 40_000


def test_a_gradient_can_be_saved(tmp_path):
    derived = ingot.grad(ingot.parse(CASES["list"].text()), VARIABLES)
    derived.save(tmp_path / "derived.graph")
    assert str(ingot.read(tmp_path / "derived.graph")) == str(derived)


@pytest.mark.parametrize(
    ("wrt", "of", "message"),
    [
        ("z", 0, 'there is no input "z"; the inputs are "x", "i"'),
        ("i", 0, 'input "i" is i64[], and only floats have gradients'),
        (["x", "x"], 0, 'input "x" is asked for twice'),
        ([], 0, "at least one input"),
        ([0], 0, "wrt holds the names of inputs"),
        ("x", 1, 'output "x" is f32[n]; sum it or take its mean'),
        ("x", "i", 'a gradient needs a single float, but output "i" is i64[]'),
        ("x", 3, "there is no output 3"),
        ("x", -1, "there is no output -1"),
        ("x", "z", 'there is no output "z"; the outputs are "y", "x", "i"'),
    ],
)
def test_what_cannot_be_differentiated(wrt, of, message):
    program = function("x: f32[n], i: i64[]", "y = reduce_sum(x, axes = [0]) return y, x, i")
    with pytest.raises(ingot.Error, match=re.escape(message)):
        ingot.grad(program, wrt, of=of)
