"""ingot.grad through control flow and objects, against central differences in f64."""

import re

import numpy as np
import pytest
from differentiable import CASES, Case

import ingot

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
    """Of `result`, as the input `name` moves along `direction`."""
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


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.needs_tape])
def test_a_first_order_program_needs_no_objects(name):
    assert not ON_OBJECTS.search(str(ingot.grad(ingot.parse(CASES[name].text()), VARIABLES)))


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
def test_a_loop_of_no_turns(name):
    program = ingot.parse(CASES[name].text())
    expect_gradients(interpret(program), interpret(ingot.grad(program, VARIABLES)), "loss", inputs(length=0))


def test_a_loop_scatters_the_rows_that_it_read_once():
    text = str(ingot.grad(ingot.parse(CASES["recurrence"].text()), "rows"))
    assert "pad(" not in text
    assert text.count("= scatter_sum(") == 1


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
        ("x", "i", 'a gradient is that of one float, but output "i" is i64[]'),
        ("x", 3, "there is no output 3"),
        ("x", -1, "there is no output -1"),
        ("x", "z", 'there is no output "z"; the outputs are "y", "x", "i"'),
    ],
)
def test_what_cannot_be_differentiated(wrt, of, message):
    program = function("x: f32[n], i: i64[]", "y = reduce_sum(x, axes = [0]) return y, x, i")
    with pytest.raises(ingot.Error, match=re.escape(message)):
        ingot.grad(program, wrt, of=of)
