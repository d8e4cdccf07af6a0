"""Work that a `select` throws away is skipped. The profile counts the work; nothing is timed."""

import json
import os
from pathlib import Path

import ingot
import numpy as np
import onnx
import pytest

from tests.helpers.command import output_of
from tests.helpers.onnx_models import Case, Weight, assert_agrees, assert_same, floats

WIDTH = 160
PRODUCT = 2 * WIDTH * WIDTH  # for each row


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flops_of_products(path, feed, arguments=""):
    np.savez("feed.npz", **feed)
    report = json.loads(output_of(f"profile {path} --json --runs 1 --warmup 0 -i feed.npz {arguments}"))
    return sum(kernel["flops"] for kernel in report["kernels"] if "matmul" in kernel["operators"])


def program(inputs, body):
    Path("model.graph").write_text(f"ingot 1 function main({inputs}) {{ {body} }}".replace("W", str(WIDTH)))
    return ingot.read("model.graph")


def assert_as_interpreted(source, feeds):
    compiled, interpreted = ingot.compile(source), ingot.compile(source, target="interpreter")
    for feed in feeds:
        for actual, expected in zip(compiled.run(feed).values(), interpreted.run(feed).values(), strict=True):
            assert_same(actual, expected)


def test_only_the_chosen_side_of_nested_flags_runs():
    source = program(
        "outer: bool[], inner: bool[1], x: f32[n, W], w: f32[W, W]",
        """once = matmul(x, w)
        flipped = negate(x)  a = matmul(flipped, w)  twice = matmul(a, w)
        either = select(inner, once, twice)
        y = select(outer, x, either)
        return y""",
    )
    data = {"x": floats(3, WIDTH), "w": floats(WIDTH, WIDTH) / WIDTH}
    products = {(True, True): 0, (False, True): 1, (False, False): 2}
    feeds = [{"outer": np.array(outer), "inner": np.array([inner]), **data} for outer, inner in products]
    assert_as_interpreted(source, feeds)
    assert [flops_of_products("model.graph", feed) / (3 * PRODUCT) for feed in feeds] == [0, 1, 2]


def test_what_reads_skipped_work_is_skipped_too():
    """The second choice divides by what the first one's branch gives, which is zeros if that is not taken."""
    source = program(
        "flag: bool[], x: f32[4, W], w: f32[W, W], numbers: i32[4, W]",
        """product = matmul(x, w)  first = select(flag, product, x)
        divisor = cast(product, to = i32)  quotient = divide(numbers, divisor)
        second = select(flag, quotient, numbers)
        return first, second""",
    )
    data = {"x": np.ones((4, WIDTH), "f"), "w": np.ones((WIDTH, WIDTH), "f")}
    data["numbers"] = np.arange(4 * WIDTH, dtype=np.int32).reshape(4, WIDTH)
    assert_as_interpreted(source, [{"flag": np.array(flag), **data} for flag in (False, True)])


@pytest.mark.parametrize(
    ("mixing", "is_skipped"),
    [
        ("z = softmax(y, axis = 1)", True),
        ("z = softmax(y, axis = 0)", False),
        ("z = slice(y, starts = [n - 1, 0], steps = [-1, 1], shape = [n, W])", False),
        ("t = transpose(y, permutation = [1, 0])  u = tanh(t)  z = transpose(u, permutation = [1, 0])", True),
    ],
)
def test_rows_are_skipped_unless_others_depend_on_them(mixing, is_skipped):
    source = program(
        "keep: bool[n, 1], x: f32[n, W], w: f32[W, W]",
        f"y = matmul(x, w)  {mixing}  result = select(keep, x, z)  return result",
    )
    data = {"x": floats(5, WIDTH), "w": floats(WIDTH, WIDTH) / WIDTH}
    feeds = [{"keep": np.array(keep, bool)[:, None], **data} for keep in ([1, 0, 1, 1, 0], [0] * 5, [1] * 5)]
    assert_as_interpreted(source, feeds)
    rows = flops_of_products("model.graph", feeds[0]) // PRODUCT
    assert rows == (2 if is_skipped else 5)


def test_a_decoder_skips_the_rows_that_have_finished():
    """Each row counts down its token, and has finished when that is 0."""
    source = program(
        "tokens: i64[n], start: f32[n, W], table: f32[9, W], w: f32[W, W]",
        """yes = constant(value = bool[] {true})  one = constant(value = i64[] {1})
        done = less(tokens, one)
        going, last, state, all = loop(yes, tokens, start, done, count = 8, turn = t)
            (go: bool[], token: i64[n], h: f32[n, W], finished: bool[n]) {
          word = gather(table, token, axis = 0)  mixed = add(word, h)
          product = matmul(mixed, w)  fresh = tanh(product)
          least = reduce_min(fresh, axes = [1])  flat = reshape(least, shape = [n])
          whole = cast(flat, to = i64)  lower = subtract(token, one)  next = add(lower, whole)
          column = reshape(finished, shape = [n, 1])  kept = select(column, h, fresh)
          running = not(finished)  chosen = select(running, next, token)
          ends = less(next, one)  now = or(finished, ends)
          yield go, chosen, kept, now
        }
        return last, state""",
    )
    tokens = np.array([3, 0, 7, 1, 4])
    feed = {"tokens": tokens, "start": floats(5, WIDTH), "table": floats(9, WIDTH)}
    feed["w"] = floats(WIDTH, WIDTH) / WIDTH
    assert_as_interpreted(source, [feed])
    assert flops_of_products("model.graph", feed) // PRODUCT == tokens.sum()
    assert flops_of_products("model.graph", feed, "--disable predicate") // PRODUCT == 8 * len(tokens)


@pytest.mark.parametrize(
    ("operator", "gates", "attributes"),
    [
        ("RNN", 1, {"direction": "reverse"}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("LSTM", 4, {"direction": "bidirectional"}),
    ],
)
def test_a_recurrent_layer_works_only_within_each_length(operator, gates, attributes):
    sides = 2 if attributes.get("direction") == "bidirectional" else 1
    weights = [Weight(floats(sides, gates * WIDTH, WIDTH, seed=seed) / WIDTH) for seed in (0, 1)]
    operands = [floats(6, 7, WIDTH), *weights, None, np.int32([2, 5, 0, 1, 5, 1, 3])]
    outputs = 3 if operator == "LSTM" else 2
    model, feed = Case(operator, *operands, outputs=outputs, hidden_size=WIDTH, **attributes).build()
    assert_agrees(model, "cpu", feed, *({**feed, "x4": np.full(7, length, np.int32)} for length in (0, 6)))
    onnx.save(model, "model.onnx")
    rows = flops_of_products("model.onnx", feed) / (2 * sides * gates * PRODUCT)
    assert int(rows) == feed["x4"].sum()


STEPS = [
    "{y} = matmul({a}, w)",
    "{y} = matmul({a}, weight)",
    "{y} = add({a}, {b})",
    "{y} = tanh({a})",
    "{y}.0 = reduce_max({a}, axes = [{axis}])  {y} = subtract({b}, {y}.0)",
    "{y}.0 = concat({a}, {b}, axis = 1)  {y} = slice({y}.0, starts = [0, 3], steps = [1, 1], shape = [n, W])",
    "{y} = if(first) {{ {y}.0 = matmul({a}, w) yield {y}.0 }} {{ yield {b} }}",
    *["{y} = select({flag}, {a}, {b})", "{y} = select({flag}, {b}, {a})"] * 2,
]


@pytest.mark.parametrize("seed", range(6 * int(os.environ.get("INGOT_TRIALS", "1"))))
def test_random_choices(seed):
    random = np.random.default_rng(seed)
    flags = random.choice(["first", "second", "rows", "others", "opposite"], 2)
    values, body = ["x"], "weight = constant(value = f32[W, W] {0.01})  opposite = not(rows)"
    for number in range(14):
        a, b = values[-1], random.choice(values[-4:])
        values.append(f"v{number}")
        step = random.choice(STEPS)
        body += " " + step.format(y=values[-1], a=a, b=b, flag=random.choice(flags), axis=random.integers(2))
    source = program(
        "first: bool[], second: bool[1, 1], rows: bool[n, 1], others: bool[n, 1], x: f32[n, W], w: f32[W, W]",
        f"{body} return {values[-1]}, also = {random.choice(values)}",
    )
    feeds = []
    for count in (0, 1, 2, 5, 9):
        shapes = {"first": (), "second": (1, 1), "rows": (count, 1), "others": (count, 1)}
        feed = {name: np.asarray(random.random(shape) < 0.5) for name, shape in shapes.items()}
        feeds.append({**feed, "x": floats(count, WIDTH), "w": floats(WIDTH, WIDTH) / WIDTH})
    assert_as_interpreted(source, feeds)
