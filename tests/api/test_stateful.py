import re
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers.small_models import attention, model_of

CARRY = {"present": "past", "new_total": "total"}


def raises(text):
    return pytest.raises(ingot.Error, match=re.escape(text))


@pytest.fixture(
    scope="module", params=["interpreter", "cpu", "opencl", "loaded", "append-in-place", "elide-copies"]
)
def model(request, tmp_path_factory):
    if request.param in ("interpreter", "cpu", "opencl"):
        return ingot.compile(attention(), request.param)
    if request.param != "loaded":
        return ingot.compile(attention(), disable=request.param)
    path = tmp_path_factory.mktemp("stateful") / "attention.ingot"
    ingot.compile(attention()).save(path)
    return ingot.load(path)


def step(tokens, seed=0, index=0):
    return {"x": np.random.default_rng(seed).random((2, tokens, 5), np.float32), "index": np.array(index)}


def expected(x, present):
    return x @ present.transpose(0, 2, 1) @ present


def test_a_sequence_outgrows_its_room_several_times(model):
    decoder = model.stateful(carry=CARRY)
    assert decoder.state == {}
    present = np.zeros((2, 0, 5), np.float32)
    for seed, tokens in enumerate([3, *[1] * 35, 0, 100, 1, 2]):
        inputs = step(tokens, seed)
        present = np.concatenate([present, 2 * inputs["x"]], axis=1)
        outputs = decoder.run(inputs)
        assert list(outputs) == ["y", "first"]
        assert_allclose(outputs["y"], expected(inputs["x"], present), rtol=1e-5)
        assert_array_equal(decoder.state["past"], present, strict=True)
        assert_array_equal(decoder.state["total"], [seed + 1])


def test_an_ordinary_call_is_as_ever(model):
    assert [port.name for port in model.inputs] == ["x", "past", "total", "index"]
    assert model.outputs[1].shape == ("batch", "length + tokens", 5)
    for length, tokens in [(4, 2), (0, 2), (4, 0)]:
        past, inputs = step(length, 1)["x"], step(tokens)
        outputs = model.run({"past": past, "total": [0], **inputs})
        assert_array_equal(outputs["present"], np.concatenate([past, 2 * inputs["x"]], axis=1), strict=True)


def test_a_given_state_is_copied_and_reset_forgets(model):
    decoder = model.stateful(CARRY)
    decoder.run(step(2))
    past = step(3, 1)["x"].astype(np.float64)
    present = np.concatenate([past, 2 * step(1)["x"]], axis=1)
    decoder.run({"past": past, **step(1)})
    past[:] = decoder.state["past"][:] = 0
    assert_array_equal(decoder.state["past"], present)
    assert_array_equal(decoder.state["total"], [2])
    decoder.reset()
    decoder.run(step(1))
    assert_array_equal(decoder.state["past"], 2 * step(1)["x"])
    assert_array_equal(decoder.state["total"], [1])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (step(1, 1, index=9), "out of range"),
        (step(50, 1, index=99), "out of range"),
        ({**step(1, 1, index=9), "past": step(2, 2)["x"]}, "out of range"),
        ({**step(1), "x": np.ones((3, 1, 5))}, "has set batch to 3"),
        ({**step(1), "past": np.ones(2)}, 'input "past" has shape [2]'),
        ({**step(1), "mask": 1}, 'the model has no input "mask"'),
        ({"index": 0}, 'input "x" is missing'),
    ],
)
def test_a_failed_run_leaves_the_state(model, inputs, message):
    decoder = model.stateful(CARRY)
    decoder.run(step(2))
    with raises(message):
        decoder.run(inputs)
    decoder.run(step(1, 3))
    assert_array_equal(decoder.state["past"], 2 * np.concatenate([step(2)["x"], step(1, 3)["x"]], axis=1))
    assert_array_equal(decoder.state["total"], [2])


@pytest.mark.parametrize(
    ("carry", "message"),
    [
        ({"past": "present"}, 'the model has no output "past"; it gives "y", "present"'),
        ({"present": "future"}, 'the model has no input "future"'),
        ({"present": "total"}, 'cannot be carried to input "total", which is int64[1]'),
        ({"present": "past", "y": "past"}, 'two outputs are carried to input "past"'),
    ],
)
def test_a_bad_carry_is_named(model, carry, message):
    with raises(message):
        model.stateful(carry)


def test_decoders_are_apart_and_threads_take_turns(model):
    decoders = [model.stateful(CARRY) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda iteration: decoders[iteration % 2].run(step(1, iteration % 2)), range(40)))
    for seed, decoder in enumerate(decoders):
        assert_array_equal(decoder.state["past"], np.repeat(2 * step(1, seed)["x"], 20, axis=1))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("carry", [{"c": "a"}, {"c": "a", "d": "b"}, {"c": "b", "d": "a"}])
def test_any_axis_and_any_pairing(axis, carry):
    """The caches share a length, and the second also reads the first as it was."""
    old, new, grown = (f"{n}, 3" if axis == 0 else f"3, {n}" for n in ("n", 1, "m"))
    source = model_of(f"""
    two (int8[{old}] a, int8[{old}] b, int8[{new}] x) => (int8[{grown}] c, int8[{grown}] d, int8[{old}] e) {{
        c = Concat<axis = {axis}>(a, x, x)
        z = Neg(x)
        d = Concat<axis = {axis}>(b, z, x)
        e = Sub(a, b)
    }}""")
    assert str(ingot.read(source)).split("main.general")[0].count("concat") == 2
    decoder = ingot.compile(source).stateful(carry)
    x = np.moveaxis(np.array([[1, 2, 3]], np.int8), 0, axis)
    state = {"a": np.take(x, [], axis), "b": np.take(x, [], axis)}
    for iteration in range(20):
        outputs = decoder.run(
            {"x": x + iteration} | {"b": state["b"]} if len(carry) == 1 else {"x": x + iteration}
        )
        assert_array_equal(outputs["e"], state["a"] - state["b"], strict=True)
        c = np.concatenate([state["a"], x + iteration, x + iteration], axis)
        d = np.concatenate([state["b"], -(x + iteration), x + iteration], axis)
        state = {"a": c, "b": d} if carry["c"] == "a" else {"a": d, "b": c}
