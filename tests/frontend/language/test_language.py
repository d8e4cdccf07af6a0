"""The language of docs/reference/language.md: what programs mean, and what is refused."""

import re
import struct
import subprocess

import ingot
import numpy as np
import pytest

from tests.helpers.command import COMMAND
from tests.helpers.paths import TESTS

TARGETS = ["interpreter", "cpu"]
X = np.arange(1.0, 7.0, dtype=np.float32).reshape(2, 3)


def parse(text):
    return ingot.parse(f"ingot 1\n{text}")


def main_of(body, items=""):
    return f"fn main(x: f32[n, 3]) {{ {body} }}\n{items}"


TOTAL = "fn total(items) { List.fold(add, 0, items) }"
PARITY = """
fn even(k) { if k == 0 { true } else { odd(k - 1) } }
fn odd(k) { if k == 0 { false } else { even(k - 1) } }"""
FORMULAS = """
type Formula { Number(f32), Sum(Formula, Formula), Negative(Formula), Apply(fn(f32) -> f32, Formula) }
fn value(formula) {
  match formula {
    Negative(Negative(inner)) => value(inner) + 100,
    Negative(inner) => -value(inner),
    Number(v) => v,
    Sum(a, b) => value(a) + value(b),
    Apply(f, a) => f(value(a)),
  }
}"""

# Each is the body of `main`, further items, and what it gives for X.
MEANINGS = {
    "precedence": ("-x ** 2 + 2 * x / 4 - 1", "", -(X**2) + 2 * X / 4 - 1),
    "comparisons": (
        "((x > 2) & (x <= 5) | (x == 1), x != 2, !(x >= 3))",
        "",
        ((X != 2) & (X != 6), X != 2, X < 3),
    ),
    "literals": (
        "(cast(x, f64) * (1.0 / 3), 7 / 2, sqrt(4), cast(x, u8) + 250)",
        "",
        (X.astype(np.float64) * (1 / 3), np.int64(3), np.float32(2), X.astype(np.uint8) + 250),
    ),
    "dims": (
        "(x / n, n * 2, shape(x), zeros([n + 1, ..shape(x)[1:]], i32))",
        "",
        (X / 2, np.int64(4), np.array([2, 3]), np.zeros((3, 3), np.int32)),
    ),
    "rows": ("x @ [[1, 0], [0, 1], [1, x[0, 1]]]", "", X @ np.float32([[1, 0], [0, 1], [1, 2]])),
    "indexing": (
        "(x[-1], x[:, 1], x[1:, ::-2], x[:, [2, 0]], x[argmax(x[:, 0]), :-1])",
        "",
        (X[-1], X[:, 1], X[1:, ::-2], X[:, [2, 0]], X[1, :-1]),
    ),
    "reductions": (
        "(sum(x), mean(x, axis = -1, keep = true), max(x, 0), argmin(x))",
        "",
        (X.sum(), X.mean(-1, keepdims=True), X.max(0), X.argmin(-1)),
    ),
    "operators": (
        "(softmax(x), concat(x, x, axis = -1), pad(x, 9, before = [0, 1], after = [0, 0]))",
        "",
        (
            np.exp(X) / np.exp(X).sum(1, keepdims=True),
            np.hstack([X, X]),
            np.pad(X, [(0, 0), (1, 0)], constant_values=9),
        ),
    ),
    "tuples": (
        "let t = (a = x, b = (1.5, x + 1)); let (_, (p, q)) = t; (t.a * p, t.b.1 + q)",
        "",
        (X * 1.5, 2 * X + 2),
    ),
    "literal branches": ("x * if sum(x) > 0 { 2 } else { 0.5 }", "", X * 2),
    "branches of two sizes": ("if n > 5 { x } else { concat(x, x, axis = 0) }", "", np.vstack([X, X])),
    "statements in braces": (
        "let r = ref(x); if n > 1 { r := -x; } if n > 1 { if true {} *r } else { x } * 2",
        "",
        -2 * X,
    ),
    "short circuit": ("n > 5 && x[5, 0] > 0 || n == 2", "", np.True_),
    "mutual recursion": ("(even(n + 9), odd(n + 9))", PARITY, (np.False_, np.True_)),
    "local recursion": ("fn power(k) { if k == 0 { x / x } else { x * power(k - 1) } } power(3)", "", X**3),
    "growing argument": (
        "grow(x[0], 2)",
        "fn grow(v, k) { if k == 0 { v } else { grow(concat(v, v), k - 1) } }",
        np.tile(X[0], 4),
    ),
    "chosen closure": ("let f = if n > 1 { fn(y) => y + x } else { relu }; f(f(x))", "", 3 * X),
    "returned closure": ("scale(2)(x) + cast(scale(3)(n), f32)", "fn scale(k) { fn(y) => y * k }", 2 * X + 6),
    "closures from recursion": (
        "repeat(n)(x)",
        "fn repeat(k) { if k == 0 { fn(y) => y } else { let f = repeat(k - 1); fn(y) => f(y) * 2 } }",
        4 * X,
    ),
    "list of closures": (
        "List.fold(fn(y, f) => f(y), x, list(negate, fn(y) => y + 4, relu))",
        "",
        np.maximum(4 - X, 0),
    ),
    "one function at two types": (
        "(total(list(1, 2)), total(list(x[0, 0], 0.5)))",
        TOTAL,
        (np.int64(3), np.float32(1.5)),
    ),
    "empty list": (
        "(total(Nil), List.length(List.map(fn(y) => y + x, Nil)))",
        TOTAL,
        (np.int64(0), np.int64(0)),
    ),
    "ragged list": ("total(List.map(sum, list(x[0], x[0, :2], x[:, 0])))", TOTAL, np.float32(14)),
    "list functions": (
        """let rows = List.of_rows(x);
        let all = List.append(List.filter(fn(r) => r[0] > 2, rows), rows);
        List.fold_right(fn((a, b), t) => t * 2 + a * b, List.zip(all, List.reverse(rows)), zeros([3]))""",
        "",
        2 * X[0] ** 2 + X[1] ** 2,
    ),
    "options": (
        "let first = Option.map(exp, List.first(list(x))); Option.fold(add, x, first)",
        "",
        X + np.exp(X),
    ),
    "trees": (
        """let tree = Node(1, list(Node(2, list(Node(3, Nil))), Node(4, Nil)));
        Tree.fold(fn(t, d) => t * 10 + d, 0, Tree.map(fn(d) => d + 1, tree))""",
        "",
        np.int64(2345),
    ),
    "nested patterns": (
        "value(Sum(Negative(Negative(Number(1))), Apply(fn(v) => v * x[0, 1], Negative(Number(3)))))",
        FORMULAS,
        np.float32(95),
    ),
    "literal patterns": (
        "match (n, n > 1) { (0, _) => 10, (2, false) => 20, (2, true) => 30, _ => 40 }",
        "",
        np.int64(30),
    ),
    "own list": (
        "match Cons(x) { Cons(y) => y * total(list(1, 2)), Nil => x }",
        "type List<T> { Cons(T), Nil }" + TOTAL,
        3 * X,
    ),
    "references": (
        """let log = ref(Nil); let pair = ref((0, x));
        let note = fn(y) { log := Cons(y, *log); pair := ((*pair).0 + 1, y); y };
        note(x) + note(2 * x);
        if n > 5 { note(x); }
        (List.fold(subtract, 0 * x, *log), *pair)""",
        "",
        (-3 * X, np.int64(2), 2 * X),
    ),
    "recursion through a reference": (
        "let f = ref(fn(k) => k); f := fn(k) => if k == 0 { 1 } else { k * (*f)(k - 1) }; (*f)(n + 3)",
        "",
        np.int64(120),
    ),
    "loops": (
        "scan(n, (zeros([3]), Nil), fn((t, seen), i) => ((t + x[i], Cons(i, seen)), (t, i))).1",
        "",
        (np.float32([[0, 0, 0], X[0]]), np.arange(2)),
    ),
    "generic shapes": (
        "(last(x), last(cast(x[0], i32)))",
        "fn last<t>(v: t[..rest, k]) -> t[..rest] { sum(v, -1) + zeros(rest, t) + k }",
        (X.sum(-1) + 3, np.int32(9)),
    ),
    "function annotations": (
        "twice(fn(y) => y * y, x)",
        "fn twice<T>(f: fn(T) -> T, y: T) -> T { f(f(y)) }",
        X**4,
    ),
    "formulas": (
        """c[i, j] += x[i, k] * x[j, k]; s[] *= x[i, j]; low[i] min= relu(x[i, j] - x[i, -1] + 3);
        let order = [2, 0]; picked[i] = x[0, order[i]] where i in 1:2; (c, s, low, picked)""",
        "",
        (X @ X.T, X.prod(), np.float32([1, 1]), X[0, :1]),
    ),
    "formulas in recursion": (
        "f(n)[:, 0]",
        """fn f(k) {
          if k == 0 { ones([2, 2]) } else { let a = f(k - 1); c[i, j] += a[i, m] * a[m, j]; c }
        }""",
        np.float32([8, 8]),
    ),
    "gradients": (
        """let loss = fn(p, s) => sum(List.fold(multiply, p.a, List.of_rows(p.b))) * s;
        grad(loss)((a = x[0], b = x), 2)""",
        "",
        (np.float32(156), 2 * X[0] * X[1], 2 * X[0] * X[::-1], np.float32(78)),
    ),
    "functions that are not called": (
        "x",
        "fn a(y: f32[k, 2], axis: i64) { sum(y, axis) } fn b(y) { y @ 1 } fn c(y: f32[k]) { y[1:] }",
        X,
    ),
    "top-level lets": (
        "let v: Vector = x[0]; v * scale",
        "let size = 3; let scale = [1.0, 2, 3]; type Vector = f32[size];",
        X[0] ** 2,
    ),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", MEANINGS)
def test_meaning(name, target):
    body, items, expected = MEANINGS[name]
    program = parse(main_of(body, items))
    assert str(ingot.parse(str(program))) == str(program)
    outputs = ingot.compile(program, target).run({"x": X}).values()
    for output, wanted in zip(outputs, expected if isinstance(expected, tuple) else [expected], strict=True):
        assert (output.dtype, output.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(output, wanted, rtol=1e-6 if output.dtype == np.float32 else 1e-15)


# The error is at the $.
FAULTS = [
    ("x $+ cast(x, f64)", "", "add(f32[n, 3], f64[n, 3]): the operands differ in dtype"),
    ("x[0] $@ zeros([4, 2])", "", "matmul(f32[3], f32[4, 2]): the inner dims differ"),
    ("cast(x, i32) $* 0.5", "", "multiply(i32[n, 3], f32[]): the operands differ in dtype"),
    ("cast(x, u8) $+ 256", "", "256 does not fit in u8"),
    ("if true { x } else { $(x, x) }", "", "expected f32[n, 3], but found (f32[n, 3], f32[n, 3])"),
    ("if $x { 1 } else { 2 }", "", "expected bool[], but found f32[n, 3]"),
    ("let y: f32[n, 4] = $x; y", "", "expected f32[n, 4], but found f32[n, 3]"),
    ("$same(x[0], x[0, :2])", "fn same<T>(a: T, b: T) { a }", "expected f32[3], but found f32[2]"),
    ("$dot(x[0], x[0, :2])", "fn dot(a: f32[k], b: f32[k]) { a @ b }", "expected f32[3], but found f32[2]"),
    (
        "f(n)",
        "fn f(k) -> f32[2] { if k > 0 { f(k - 1) } else { $zeros([3]) } }",
        "expected f32[2], but found f32[3]",
    ),
    ("$List.length(x)", "", "expected List<_>, but found f32[n, 3]"),
    ("$Cons(x, list(1))", "", "expected List<f32[n, 3]>, but found List<i64[]>"),
    ("let r = ref(x); r $:= None; x", "", "expected f32[n, 3], but found Option<_>"),
    ("let r = ref(Nil); r := $Cons(*r, *r); x", "", "List<_> would have to contain itself"),
    ("match x { $None => 1, Some(_) => 2 }", "", "expected Option<_>, but found f32[n, 3]"),
    (
        "$match list(Some(x)) { Nil => 0, Cons(Some(_), _) => 1 }",
        "",
        "this match has no arm for Cons(None, _)",
    ),
    ("$match (n, true) { (0, _) => 0, (_, true) => 1 }", "", "this match has no arm for (_, false)"),
    ("match None { _ => 0, $None => 1 }", "", "earlier arms make this arm unreachable"),
    (
        "match None { None => 0, $Nil => 1 }",
        "",
        "this pattern is for the type List, and an earlier one for the type Option",
    ),
    ("match None { None => 0, $Some => 1 }", "", "Some has 1 field, not 0"),
    ("x", "fn unused(a) { $b }", "b is not defined"),
    ("$write_cache(x)", "", "write_cache is not defined"),
    ("x", "fn unused(a: f32[4]) -> i64 { $a }", "expected i64[], but found f32[4]"),
    ("$x = 1; x", "", "only a formula such as c[i, j] is assigned to"),
    ("c[i] $= x[i, j]; c", "", 'index "j" is not on the left'),
    ("$grad(exp)(x)", "", "grad needs a function that gives a float scalar, and not f32[n, 3]"),
    ("x", "fn $main() { 1 }", "main is already defined"),
    ("x", "type A { B($Lisp<f32>) }", "there is no type Lisp"),
    ("$x(1)", "", "expected a function, but found f32[n, 3]"),
    ("$List.map(relu)", "", "List.map takes 2 arguments, not 1"),
    ("$softmax(x, axes = 1)", "", "softmax has no argument axes; it has axis"),
    ("$x[0, 3]", "", "index 3 is out of range for an axis of size 3"),
    ("$(a = x).b", "", "(a: f32[n, 3]) has no field b"),
    (
        "let $(a, b) = (x, x, x); a",
        "",
        "expected a tuple of 2 items, but found (f32[n, 3], f32[n, 3], f32[n, 3])",
    ),
    ("x $x", "", 'expected ";" or "}", but found "x"'),
    ("1 < n $< 3", "", "comparisons do not chain; join them with &&"),
    ("$ref(x)", "", "inputs and outputs cannot hold functions or references, such as ref(f32[?, 3])"),
    ("f(Nil)", "fn f(rows: List<f32[k]>) { zeros([$k]) }", "cannot infer k from the arguments"),
    ("$f(1)", "fn f(k) { 1 + f(k) }", "cannot infer the type of this result"),
    ("a", "let a = $b; let b = 1;", "b is used before its let has run"),
    ('$weight("w")', "", "the text names no weights file"),
]


@pytest.mark.parametrize(("body", "items", "message"), FAULTS)
def test_an_error_has_its_place(body, items, message):
    text = main_of(body, items)
    lines = text[: text.index("$")].split("\n")
    with pytest.raises(ingot.Error) as error:
        parse(text.replace("$", ""))
    assert str(error.value).startswith(f"<text>:{len(lines) + 1}:{len(lines[-1]) + 1}: {message}")


def doubling(levels, first):
    calls = "".join(f"fn f{k + 1}(y) {{ f{k}(f{k}(y)) }}\n" for k in range(levels))
    return f"fn f0(y) {{ {first} }}\n{calls}"


def test_calls_of_calls_do_not_multiply():
    assert len(str(parse(main_of("f40(x)", doubling(40, "y + 1")))).splitlines()) < 20_000
    np.testing.assert_array_equal(
        ingot.compile(parse(main_of("f12(x)", doubling(12, "y + 1"))), "interpreter")(X), X + 4096
    )


def test_partial_evaluation_stops_inlining(tmp_path):
    parse(main_of("f40(x)", doubling(40, "y + 1"))).save(path := tmp_path / "doubling.graph")
    shown = subprocess.run([COMMAND, "show", path, "--stage", "optimized"], capture_output=True, check=True)
    assert len(shown.stdout.splitlines()) < 10 * len(path.read_text().splitlines()) + 5000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (main_of("(" * 10_000 + "x" + ")" * 10_000), "nest more than 500 deep"),
        (main_of("x" + " + x" * 50_000), "nest more than 500 deep"),
        (main_of("let f = fn(g) => g(g); f(f)"), "nest more than 500 deep"),
        (main_of("Flat(x)", "type Nest<T> { Flat(T), Deeper(Nest<List<T>>) }"), "nest more than 500 deep"),
        (main_of("if n > 0 { x } else " * 70 + "{ x }"), "regions nest more than 64 deep"),
        (main_of("let t = x;" + "let t = (t, t);" * 60 + "Some(t)"), "more than 2000000 steps"),
        (main_of("f40(relu)(x)", doubling(40, "y")), "more than 2000000 steps"),
    ],
    ids=["parentheses", "chain", "self-application", "nested type", "regions", "tuples", "instances"],
)
def test_runaway_programs_are_refused(text, message):
    with pytest.raises(ingot.Error, match=rf"^<text>:\d+:\d+: .*{message}"):
        parse(text)


@pytest.mark.parametrize("target", TARGETS)
def test_arms_within_arms_do_not_multiply(target):
    arms = "".join(
        f"match (pick(k / {3**level}), y) {{ (A, y) => y + {level}, (_, y) => " for level in range(12)
    )
    program = parse(f"""type Letter {{ A, B, C, D }}
        fn pick(k) {{ match k % 3 {{ 0 => A, 1 => B, _ => D }} }}
        fn main(k: i64, y: f32[n]) {{ {arms} -y {"}" * 12} }}""")
    assert len(str(program).splitlines()) < 2000
    model = ingot.compile(program, target)
    assert [model(k, X[0]).tolist() for k in (0, 3**7 - 1, 3**12 - 1)] == [
        [1, 2, 3],
        [8, 9, 10],
        [-1, -2, -3],
    ]


def test_main_names_its_inputs_and_outputs():
    model = ingot.compile(
        parse("fn main(p: (w: f32[n], f32[?])) { (loss = sum(p.w), state = (h = p.1, n), p.w) }"),
        "interpreter",
    )
    assert [(port.name, port.shape) for port in model.inputs] == [("p.w", ("n",)), ("p.1", ("p.1.dim0",))]
    assert [port.name for port in model.outputs] == ["loss", "state.h", "state.1", "output2"]


def test_a_formula_in_the_type_of_an_input_is_checked():
    model = ingot.compile(parse("fn main(x: f32[n], y: f32[n + 1]) { x + y[1:] }"), "interpreter")
    assert model(X[0, :2], X[1]).tolist() == [6, 8]
    with pytest.raises(ingot.Error, match=r"is not f32\[n \+ 1\]"):
        model(X[0], X[1])


def test_dims_survive_objects():
    program = parse(main_of("let r = ref(list(x)); List.fold(add, x, *r)"))
    assert ingot.compile(program, "interpreter").outputs[0].shape == ("n", 3)


def test_a_tail_call_ends_its_block():
    text = str(
        parse(
            main_of(
                "go(x, 5)", "fn go(y: f32[m, 3], k) -> f32[m, 3] { if k > 0 { go(y + 1, k - 1) } else { y } }"
            )
        )
    )
    assert re.search(r"(\S+): \S+ 3\] = call\(.*\n\s*yield \1\n", text)


def test_a_run_time_error_names_the_line():
    model = ingot.compile(parse("fn main(x: f32[n]) {\n  let y: f32[3] = x;\n  y\n}"), "interpreter")
    with pytest.raises(ingot.Error, match=r'"<text>:3": f32\[n\] is not f32\[3\]'):
        model(X[0, :2])


def save_safetensors(path, w):
    header = f'{{"a b":{{"dtype":"F32","shape":[2,3],"data_offsets":[0,{w.nbytes}]}}}}'.encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + w.tobytes())


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("w.safetensors", save_safetensors),
        ("w.npz", lambda path, w: np.savez(path, **{"a b": w})),
        ("w.npz", lambda path, w: np.savez_compressed(path, **{"a b": np.asfortranarray(w).astype(">f4")})),
    ],
)
def test_weights(tmp_path, name, save):
    save(tmp_path / name, X)
    source = tmp_path / "net.graph"
    source.write_text(f'\ufeffingot 1\r\nweights "{name}"\r\nfn main(x: f32[3]) {{ weight("a b") @ x }}\r\n')
    np.testing.assert_array_equal(ingot.compile(source, "interpreter")(X[0]), X @ X[0])
    source.write_text(f'ingot 1 weights "{name}"\nfn main() {{ weight("b") }}')
    with pytest.raises(ingot.Error, match=f'net.graph:2:13: "{name}" has no tensor "b"'):
        ingot.read(source)


def test_the_stored_file_of_version_1():
    model = ingot.compile(TESTS / "ir/graph/stored/language1.graph", "interpreter")
    assert {name: array.tolist() for name, array in model.run({"x": X}).items()} == {
        "total": [10, 14, 18],
        "calls": 2,
    }
