"""What a program computes while it is compiled, and its imports."""

import re

import ingot
import numpy as np
import pytest

X = np.float32([1, 2, 3])


def program(body, items=""):
    return ingot.parse(f"ingot 1\n{items}\nfn main(x: f32[n]) {{ {body} }}")


def run(source):
    return ingot.compile(source, "interpreter")(X)


# Elaborating this takes enough steps for a function's later calls to share a specialization, if they can.
LARGE = "fn large(x, doubles) { " + "let _ = x + x; " * 2500 + "static if doubles { 2 * x } else { x } }"


@pytest.mark.parametrize(
    ("body", "items", "expected"),
    [
        ('static if 1 > 2 { weight("absent") } else { x }', "", X),
        ("static if false { 1 } else if 2.5 > 2 { x } else { x @ x @ x }", "", X),
        ('static if false && refuse("no") || true || refuse("no") { x } else { () }', "", X),
        ("let c = true && !false; let d = false && c; static if c & !d { x } else { () }", "", X),
        ("static if n >= 0 { x } else { () }", "", X),
        ('static if (["a", "b"] + 1 + [".", "-"] + 0.5)[1] == "b1-0.5" { x } else { () }', "", X),
        ('static if "a" != "a" { () } else { x }', "", X),
        ("unroll(3, x, fn(x, i) => concat(x, zeros([i]), axis = 0))", "", [1, 2, 3, 0, 0, 0]),
        ("unroll(0, x, fn(x, i) => ())", "", X),
        ("split(x, static(cast(floor(0.75 * 4), i64))).2", "", [3]),
        ("x * static(sum(cast(iota(3), f64) / 2))", "", 1.5 * X),
        ("large(large(large(x, true), false), true)", LARGE, 4 * X),
        (
            "count(3)",
            "fn count(k) { static if true { if k == 0 { 0 } else { 1 + count(k - 1) } } else { () } }",
            3,
        ),
        ("x", 'fn unused() { refuse("never") }', X),
        # The new words are not reserved, and an ordinary `if` still joins the types of both branches.
        ("let (static, import, unroll) = (x, 2, 3); static * import + unroll", "", 2 * X + 3),
        ("(if true { 1 } else { 0.5 }) / 2", "", 0.5),
    ],
    ids=lambda value: str(value)[:30],
)
def test_meaning(body, items, expected):
    np.testing.assert_array_equal(run(program(body, items)), expected)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("static if n > 2 { x } else { x }", "the condition of a static if must be known while compiling"),
        ("static if x[0] > 2 { x } else { x }", "the condition of a static if must be known while compiling"),
        ("static if 1 { x } else { x }", "expected bool"),
        ("static if true { x } else { missing }", "missing is not defined"),
        ("unroll(n, x, fn(x, i) => x)", "unroll needs an integer that is known while compiling"),
        ("unroll(1000000000, x, fn(x, i) => x)", "more than 2000000 steps"),
        ("unroll(9223372036854775807, 0, minimum)", "more than 2000000 steps"),
        (
            "static(sum(softmax(attention(ones([60000, 1]), ones([60000, 1]), ones([60000, 1])))))",
            "2000000 steps",
        ),
        (f'unroll(40, ["{"a" * 100_000}"], fn(row, i) => [..row, ..row])', "more than 2000000 steps"),
        ('unroll(100, "a", fn(text, i) => text + text)', "at most 4096 bytes"),
        ("static(sum(ones([100000, 100000])))", "at most 65536 elements"),
        ('refuse("layer " + 3 + " is odd")', "<text>:3:22: layer 3 is odd"),
        ('"a" + x', "joined with a string or a number, but not with f32[n]"),
        ('["a"] + ["b", "c"]', "rows of 1 and 2 items cannot be joined"),
        ('"a" == 1', "compared only with another"),
        ('"a" * 2', "multiply takes no strings"),
    ],
    ids=lambda value: value[:30],
)
def test_refusal(body, message):
    with pytest.raises(ingot.Error, match=re.escape(message)):
        program(body)


def write(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.graph").write_text(f"ingot 1\n{text}")
    return folder / "main.graph"


def test_each_file_sees_only_its_own_imports(tmp_path):
    source = write(
        tmp_path,
        base="let calls = ref(0); fn factor() { calls := *calls + 1; 2 }",
        left='import "base.graph" fn left(x) { x * factor() }',
        other="fn factor() { 100 }",
        right='import "base.graph" fn right(x) { x + factor() }',
        main="""import "left.graph" import "other.graph" import "right.graph"
            fn factor() { 7 }
            fn main(x: f32[n]) { let y = right(left(x)) * factor(); y + *calls }""",
    )
    np.testing.assert_array_equal(run(source), (2 * X + 2) * 7 + 2)


def test_main_may_be_imported(tmp_path):
    source = write(tmp_path, main='import "other.graph"', other="fn main(x: f32[n]) { -x }")
    np.testing.assert_array_equal(run(source), -X)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"main": 'import "absent.graph"'}, r"main.graph:2:1: .*absent.graph"),
        ({"main": 'import "../a.graph"'}, "must be a plain name"),
        ({"main": 'import "notes.txt"'}, "must end in .graph"),
        (
            {"main": 'import "a.graph" import "b.graph"', "a": "type T = f32;", "b": "let k: T = 1;"},
            "no type T",
        ),
        (
            {"main": 'import "a.graph"', "a": 'import "main.graph"'},
            'a.graph:2:1: the imports of "main.graph" form a cycle',
        ),
        ({"main": 'import "a.graph"', "a": 'weights "w.npz"'}, "cannot name a weights file"),
        ({"main": 'import "a.graph" let k = 1;', "a": "fn main() { k }"}, "a.graph:2:13: k is not defined"),
        (
            {"main": 'import "0.graph"'} | {f"{i}": f'import "{i + 1}.graph"' for i in range(70)},
            "at most 64 files",
        ),
    ],
)
def test_bad_import(files, message, tmp_path):
    with pytest.raises(ingot.Error, match=message):
        run(write(tmp_path, **files))


def test_a_type_hides_the_preludes_only_from_its_importers(tmp_path):
    source = write(
        tmp_path,
        own="type List { Nothing }",
        other="fn keep(items: List<f32[3]>) { items }",
        main='import "own.graph" import "other.graph" fn main(x: f32[3]) { keep(list(x)); x }',
    )
    np.testing.assert_array_equal(run(source), X)


def test_a_link_imports_from_beside_its_target(tmp_path):
    (tmp_path / "real").mkdir()
    target = write(tmp_path / "real", main='import "other.graph"', other="fn main(x: f32[n]) { -x }")
    (tmp_path / "link.graph").symlink_to(target)
    np.testing.assert_array_equal(run(tmp_path / "link.graph"), -X)


@pytest.mark.parametrize("text", ["private words", '"private', "ingot_private 1"])
def test_an_error_does_not_quote_an_import_that_is_no_program(text, tmp_path):
    (tmp_path / "notes.txt").write_text(text)
    (tmp_path / "a.graph").symlink_to("notes.txt")
    with pytest.raises(ingot.Error, match=r'the import "a.graph" is not a program in the language$'):
        run(write(tmp_path, main='import "a.graph"'))


def test_the_cache_follows_an_import(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE", "1")
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    for k in (2, 3):
        source = write(tmp_path, main='import "k.graph" fn main(x: f32[n]) { k * x }', k=f"let k = {k};")
        np.testing.assert_array_equal(ingot.compile(source)(X), k * X)


def test_a_text_imports_nothing():
    with pytest.raises(ingot.Error, match="must be read from its own file"):
        program("x", 'import "a.graph"')
