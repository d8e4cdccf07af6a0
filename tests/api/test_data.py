"""Lists, trees and other values of data types, in and out of a model."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import pytest
from ingot import Data

from tests.helpers.command import error_of, output_of
from tests.helpers.paths import TESTS

PROGRAMS = TESTS / "driver/objects"
BARE = Data("Rose", [])


@pytest.fixture(scope="module", params=["cpu", "interpreter"])
def target(request):
    return request.param


@pytest.fixture(scope="module")
def mirror(target):
    return ingot.compile(PROGRAMS / "mirror.graph", target)


@pytest.fixture(scope="module")
def echo(target):
    return ingot.compile(PROGRAMS / "echo.graph", target)


def tree_of(shape):
    if isinstance(shape, tuple):
        return Data("Node", *map(tree_of, shape))
    return Data("Leaf", np.array(shape, np.float32))


def shape_of(tree):
    match tree:
        case Data("Node", (left, right)):
            return shape_of(left), shape_of(right)
        case Data("Leaf", (item,)):
            return item.tolist()


def test_a_tree_goes_in_and_a_tree_and_a_list_come_out(mirror):
    tree, leaves, negated = mirror(tree_of((([1], [2, 3]), [])), 2)
    assert shape_of(tree) == ([], ([4, 6], [2]))
    assert [leaf.tolist() for leaf in leaves] == [[2], [4, 6], []]
    assert negated == -2
    assert shape_of(mirror.run({"tree": tree, "scale": 0.5})["mirrored"]) == (([1], [2, 3]), [])


def test_inputs_and_outputs_name_their_data_types(mirror):
    assert [port.data_type for port in mirror.inputs] == ["Tree", None]
    assert (mirror.inputs[0].dtype, repr(mirror.inputs[0])) == (object, "tree: Tree")


def test_lists_options_and_tuples_are_pythons_own(echo):
    entries, twice, rose = echo([(1, None), (0.5, 7), [2.0, Data("Some", 8)]], Data("Some", None), BARE)
    assert entries == [(1, None), (0.5, 7), (2, 8)]
    assert (entries[1][0].dtype, entries[1][1].dtype) == (np.float32, np.int32)
    assert (repr(twice), repr(rose)) == ("Data('Some', None)", "Data('Rose', [])")
    assert repr(echo(Data("Nil"), None, BARE)[:2]) == "([], Data('None'))"


def test_long_lists_and_deep_trees_pass(echo):
    rose = BARE
    for _ in range(30_000):
        rose = Data("Rose", [rose])
    entries, _, rose = echo([(1, 2)] * 30_000, None, rose)
    depth = 0
    while rose.fields[0]:
        rose, depth = rose.fields[0][0], depth + 1
    assert (len(entries), depth) == (30_000, 30_000)


def test_a_shared_part_stays_shared(echo):
    rose = BARE
    for _ in range(200):
        rose = Data("Rose", [rose, rose])
    first, second = echo([], None, rose)[2].fields[0]
    assert first is second


def test_a_cycle_is_refused(echo):
    roses = [BARE]
    roses.append(Data("Rose", roses))
    with pytest.raises(ingot.Error, match=re.escape('"rose.Rose[0][1].Rose[0]" is a part of itself')):
        echo([], None, Data("Rose", roses))


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (Data("Twig"), '[1]" has the constructor "Twig"; Tree has Leaf, Node'),
        (Data("Leaf"), '[1]" has 0 fields; Leaf takes 1'),
        (Data(3), '[1]" has a constructor that is not a string'),
        ([1.0], '[1]" is of type list; the model takes Tree'),
        (Data("Leaf", [[1.0]]), '[1].Leaf[0]" has shape [1, 1]; the model takes float32[?]'),
        (Data("Leaf", np.arange(2)), '[1].Leaf[0]" has dtype int64; the model takes float32[?]'),
        (Data("Leaf", None), '[1].Leaf[0]" is of type NoneType; the model takes float32[?]'),
    ],
)
def test_an_error_says_where_in_a_tree(mirror, part, message):
    with pytest.raises(ingot.Error, match=re.escape('input "tree.Node' + message)):
        mirror(Data("Node", tree_of([1]), part), 1)
    assert shape_of(mirror(tree_of([1]), 3)[0]) == [3]


def test_an_error_says_where_in_a_list(echo):
    with pytest.raises(ingot.Error, match=re.escape('"entries[2][1].Some[0]" holds the int64 value')):
        echo([(1, 2), (1, 2), (1, 2**40)], None, BARE)
    with pytest.raises(ingot.Error, match=re.escape('"entries[1]" has 3 fields; Tuple takes 2')):
        echo([(1, 2), (1, 2, 3)], None, BARE)


def test_a_saved_model_keeps_its_data_types_and_runs_on_several_threads(tmp_path):
    ingot.compile(PROGRAMS / "mirror.graph").save(tmp_path / "mirror.ingot")
    model = ingot.load(tmp_path / "mirror.ingot")
    comb = tree_of([1])
    for _ in range(2000):
        comb = Data("Node", comb, tree_of([2]))
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda scale: sum(model(comb, scale)[1])[0], range(12))
    assert list(sums) == [4001 * scale for scale in range(12)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("function main(f: fn() -> ()) { return }", 'input "f" is fn() -> ()'),
        ("data Box { Box(ref(f32[])) } function main(b: data(Box)) { return }", '"b" can hold ref(f32[])'),
    ],
)
def test_functions_and_references_do_not_pass(target, text, message):
    with pytest.raises(ingot.Error, match=re.escape(message)):
        ingot.compile(ingot.parse("ingot 1\n" + text), target)


def test_what_takes_only_tensors_says_so(mirror):
    with pytest.raises(ingot.Error, match='input "tree" is of the data type Tree'):
        mirror.stateful({"negated": "scale"})
    with pytest.raises(ingot.Error, match=r"target opencl runs only programs of tensors.*data\(Tree\)"):
        ingot.compile(PROGRAMS / "mirror.graph", "opencl")


@pytest.mark.parametrize("command", ["run", "bench", "check", "profile", "tune --tuning unused.json"])
def test_commands_that_run_a_model_refuse_inputs_of_data_types(command):
    assert 'input "tree" is of the data type Tree' in error_of(f"{command} {PROGRAMS}/mirror.graph")


def test_commands_take_objects_in_a_body():
    path = PROGRAMS / "map_and_fold.graph"
    assert "agrees" in output_of(f"check {path}")
    assert json.loads(output_of(f"profile {path} --json"))["kernels"]
    assert "tail call function" in output_of(f"show {path} --stage instr")
    summary = json.loads(output_of(f"show {PROGRAMS}/mirror.graph --json"))
    assert summary["inputs"][0] == {"name": "tree", "data_type": "Tree"}
