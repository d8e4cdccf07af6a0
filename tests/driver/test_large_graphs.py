"""Large graphs give right values, and the code for them does not grow with their repeated structure."""

import json
import re

import ingot
import numpy as np
import onnx
import pytest

from bench.models.large_graphs import GRAPHS, Graph
from tests.helpers.command import output_of
from tests.helpers.libraries import Library
from tests.helpers.onnx_models import assert_agrees, floats, parse


@pytest.fixture
def instructions_of(tmp_path):
    def show(model, options=""):
        onnx.save(model, tmp_path / "model.onnx")
        return output_of(f"show {tmp_path}/model.onnx --stage instr {options}")

    return show


def count_kernels(instructions):
    return len(set(re.findall(r"kernel\d+", instructions)))


def sum_of(count, dims):
    graph = Graph()
    return graph.finish([graph.node("Sum", *(graph.input(3, 5, dims=dims) for _ in range(count)))])


@pytest.mark.parametrize("name", sorted(set(GRAPHS) - {"concat_5000", "summed_inputs", "transformer"}))
def test_values(name):
    model, inputs = GRAPHS[name].build(35)
    assert_agrees(model, "cpu", inputs)


@pytest.mark.parametrize(("name", "size"), [("concatenated_sequences", 121), ("wide_split", 15)])
def test_values_on_a_gpu(name, size):
    model, inputs = GRAPHS[name].build(size)
    assert_agrees(model, "opencl", inputs)


@pytest.mark.parametrize(
    "name", ["concat_2400", "unrolled_steps", "summed_products", "wide_split", "many_outputs"]
)
def test_kernels_do_not_multiply(name, instructions_of):
    small, large = (count_kernels(instructions_of(GRAPHS[name].build(size)[0])) for size in (40, 80))
    assert small == large


def test_a_few_slices_keep_their_own_kernels(instructions_of):
    assert count_kernels(instructions_of(GRAPHS["wide_split"].build(12)[0])) == 12


def test_scalars_that_differ_become_parameters(instructions_of):
    graph = Graph()
    x = graph.input(3, 5, dims=["n", 5])
    factors = np.float32([-3.5, 1e-30, np.inf, *range(2, 14)])
    model, inputs = graph.finish([graph.node("Mul", x, graph.constant(factor)) for factor in factors])
    assert count_kernels(instructions_of(model)) == 1
    assert_agrees(model, "cpu", inputs, {x: floats(0, 5)})


@pytest.mark.parametrize("tuned", ["m", "n"])
def test_products_of_one_form_follow_their_own_tuning_records(tuned, instructions_of, tmp_path):
    graph = Graph()
    inputs = [graph.input(3, 96, dims=[rows, 96]) for rows in "mn"]
    model, _ = graph.finish([graph.node("MatMul", x, graph.weights(96, 96)) for x in inputs])
    subject = f"matmul(f32[{tuned}, 96], f32[96, 96]) -> f32[{tuned}, 96], 24 columns"
    decisions = {subject: {"blocks": "24 tiles, 4 panels, 96 steps"}}
    records = tmp_path / "tuning.json"
    records.write_text(json.dumps({"ingot_tuning_version": 1, "processors": {"x86-64-v3": decisions}}))
    instructions = instructions_of(model, f"--target x86-64-v3 --tuning {records}")
    assert re.findall(r"\((\w) \+ 95\) / 96", instructions) == [tuned]


def test_a_long_program_copies_and_concatenates_parts_of_any_width():
    graph = Graph()
    x, empty = graph.input(3, 19, dims=["n", 19]), graph.input(3, 0, dims=["n", "m"])
    narrow = graph.node("Relu", graph.input(3, 1, dims=["n", 1]))
    whole = graph.node("Concat", *[x, empty, narrow, narrow] * 130, axis=1)
    model, inputs = graph.finish([whole, graph.node("Identity", x)])
    no_rows = {name: array[:0] for name, array in inputs.items()}
    assert_agrees(model, "cpu", inputs, inputs | {empty: floats(3, 2)}, no_rows)


def test_a_shared_kernel_names_the_node_that_failed():
    model = ingot.compile(
        parse(
            """g (float[a, 4] x, int64[b] i, float[c, 4] y, int64[d] j) => (u, v) {
              [first] u = Gather(x, i)
              [second] v = Gather(y, j)
            }"""
        )
    )
    inputs = {"x": floats(5, 4), "i": np.array([4]), "y": floats(3, 4), "j": np.array([1, 4])}
    with pytest.raises(ingot.Error, match=r'"j".*"second"'):
        model.run(inputs)


@pytest.mark.parametrize("dims", [[None, None], ["rows", "columns"]])
def test_wide_broadcasts(dims):
    model, inputs = sum_of(15, dims)
    single = {name: array[:1, :1] for name, array in inputs.items()}
    feeds = [inputs, inputs | {"x9": floats(1, 5)}, single | {"x2": floats(1, 37), "x14": floats(4, 1)}]
    assert_agrees(model, "cpu", *feeds, single | {"x8": floats(0, 2)})
    with pytest.raises(ingot.Error, match="does not broadcast"):
        ingot.compile(model, target="interpreter").run(inputs | {"x12": floats(2, 5)})


def test_wide_broadcasts_keep_formulas_short_and_buffers_static(instructions_of):
    small, large = (instructions_of(sum_of(count, [None, 5])[0]) for count in (30, 60))
    assert len(large) < 2.5 * len(small)
    assert "heap" not in large


def test_widely_broadcast_dims_of_one_name_are_one_symbol(instructions_of):
    assert "max(rows" not in instructions_of(sum_of(30, ["rows", 5])[0])


def test_a_library_knows_the_shape_of_a_wide_broadcast(tmp_path):
    model, inputs = sum_of(9, [None, 5])
    library = Library(model, tmp_path)
    assert "?" not in library.outputs[0].dims
    library.outputs[0].dims[:] = ["rows", "5"]  # The helper cannot split a nested formula.
    library.assert_agrees(inputs | {"x7": floats(1, 5)})
