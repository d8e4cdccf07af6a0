"""Sequences and tensors that a loop lengthens or shortens, which it does in place where it can."""

import re

import ingot
import numpy as np
import onnx
import pytest

from tests.helpers.gpu import command
from tests.helpers.onnx_models import assert_agrees, floats, parse

CONSTANTS = {"go": True, "zero": 0, "one": 1, "two": 2, "three": 3, "minus_one": -1, "first": [0]}


def loop(body, initial="e", count="n", name="a", result="s"):
    """A loop that carries a sequence from `a` to `a_next`. `a_x` is an item of varying shape."""
    return f"""{result} = Loop({count}, go, {initial}) <body = g (int64 {name}_i, bool {name}_go, {name})
        => (bool {name}_on, {name}_next) {{
            {name}_on = Identity({name}_go)  {name}_m = Mod({name}_i, three)
            {name}_end = Unsqueeze({name}_m, first)
            {name}_cut = Slice(x, first, {name}_end, last)  {name}_f = Cast<to=1>({name}_i)
            {name}_x = Add({name}_cut, {name}_f)  {body}
        }}>"""


def either(if_true, if_false):
    return f"""odd = Equal(a_m, one)
        a_next = If(odd) <then_branch = t () => (p) {{ p = {if_true} }},
                          else_branch = f () => (q) {{ q = {if_false} }}>"""


APPEND = "a_next = SequenceInsert(a, a_x)"
FILLED = loop("b_next = SequenceInsert(b, b_x)", name="b", result="full")

# These need no copy of the sequence in any iteration.
IN_PLACE = {
    "append": loop(APPEND),
    "append twice": loop("b = SequenceInsert(a, a_x)  a_next = SequenceInsert(b, x)"),
    "filter": loop(either("SequenceInsert(a, a_x)", "Identity(a)")),
    "nested": loop(loop("b_next = SequenceInsert(b, b_x)", "a", "a_m", "b", "a_next")),
    "read back": loop("b = SequenceInsert(a, a_x)  y1 = SequenceAt(b, a_i)  a_next = SequenceInsert(b, y1)"),
    "erase last": FILLED + loop("a_next = SequenceErase(a)", "full", "half"),
    "erase first": FILLED + loop("a_next = SequenceErase(a, zero)", "full", "half"),
    "erase either": FILLED + loop(either("SequenceErase(a, zero)", "SequenceErase(a)"), "full", "half"),
}
COPYING = {
    "prepend": loop("a_next = SequenceInsert(a, a_x, zero)"),
    "insert and erase inside": FILLED
    + loop("b = SequenceInsert(a, a_x, a_m) a_next = SequenceErase(b, one)", "full", "half"),
    "old version after a pop": FILLED
    + loop(
        """b = SequenceErase(a)  c = SequenceInsert(b, a_x)  old = SequenceAt(a, minus_one)
              a_next = SequenceInsert(c, old)""",
        "full",
    ),
    "two futures": loop(
        "b = SequenceInsert(a, a_x)" + either("SequenceInsert(b, x)", "SequenceInsert(a, x)")
    ),
}


def model_of(body):
    return parse(
        f"""g (float[2,3] x, int64 n) => (y, length) {{
            e = SequenceEmpty()  half = Div(n, two)  {body}
            all = SequenceInsert(s, x)  y = ConcatFromSequence<axis=1>(all)  length = SequenceLength(s)
        }}""",
        last=[-1],
        **CONSTANTS,
    )


def feeds(*counts):
    return [{"x": floats(2, 3), "n": np.array(count)} for count in counts]


def growing_buffers(model, folder):
    onnx.save(model, folder / "model.onnx")
    program = command("show", folder / "model.onnx", "--stage=instr").stdout
    return len(set(re.findall(r"grow inout (%\d+)", program))), program


@pytest.mark.parametrize("name", IN_PLACE)
def test_a_sequence_is_resized_in_place(name, tmp_path):
    model = model_of(IN_PLACE[name])
    assert_agrees(model, "cpu", *feeds(0, 1, 2, 75))
    # The sequence has three tensors, and `y` is the fourth.
    assert growing_buffers(model, tmp_path)[0] == 4


@pytest.mark.parametrize("name", COPYING)
def test_other_changes_keep_every_version(name):
    assert_agrees(model_of(COPYING[name]), "cpu", *feeds(0, 4, 21))


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_a_tensor_grows_while_its_last_version_is_read(target):
    body = """g (int64 i, bool k, a, b) => (bool l, longer, shorter, total) {
        l = Identity(k)  row = ReduceMean(a, first)  longer = Concat<axis=0>(a, row, x)
        shorter = Identity(a)  total = ReduceSum(b, first)
    }"""
    model = parse(
        f"g (float[2,3] x, int64 n) => (y, z, t) {{ y, z, t = Loop(n, go, x, x) <body = {body}> }}",
        **CONSTANTS,
    )
    assert_agrees(model, target, *feeds(1, 2, 19))


@pytest.mark.parametrize("attributes", ["axis=0", "axis=1, new_axis=1"])
def test_tensors_are_joined_only_if_their_shapes_agree(attributes):
    body = loop(APPEND, "just_x")
    body += loop("d = Add(x, b_f)  b_next = SequenceInsert(b, d)", "s", "count", "b", "t")
    model = parse(
        f"""g (float[2,3] x, int64 n, int64 count) => (y) {{
            just_x = SequenceConstruct(x)  {body}  y = ConcatFromSequence<{attributes}>(t)
        }}""",
        last=[-1],
        **CONSTANTS,
    )
    assert_agrees(model, "cpu", *(feeds(0)[0] | {"count": np.array(count)} for count in (0, 9)))
    with pytest.raises(ingot.Error, match=r"differ in shape|do not fill"):
        ingot.compile(model)(floats(2, 3), np.array(2), np.array(1))


def test_a_loop_does_not_pack_the_list_that_it_reads(tmp_path):
    body = """g (int64 i, bool k, a) => (bool l, b) {
        l = Identity(k)  row = SequenceAt(rows, i)  b = Add(a, row)
    }"""
    model = parse(
        f"""g (float[2,3] x, int64 n) => (y) {{
            columns = Transpose(x)  rows = SplitToSequence(columns)  start = SequenceAt(rows, two)
            y = Loop(n, go, start) <body = {body}>
        }}""",
        **CONSTANTS,
    )
    assert_agrees(model, "cpu", *feeds(0, 3))
    assert "concat" not in growing_buffers(model, tmp_path)[1].split(" while ")[1]


def test_a_tensor_grows_into_huge_pages():
    body = "g (int64 i, bool k, a) => (bool l, b) { l = Identity(k)  b = Concat<axis=0>(a, a) }"
    model = parse(f"g (float[2,3] x, int64 n) => (y) {{ y = Loop(n, go, x) <body = {body}> }}", **CONSTANTS)
    x = floats(2, 3)
    assert np.array_equal(ingot.compile(model)(x, np.array(21)), np.tile(x, (1 << 21, 1)))
