"""Attention in narrow floats, with a soft cap or with relative positions, is one correct kernel."""

import re

import ingot
import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from tests.helpers.gpu import command
from tests.helpers.onnx_models import assert_agrees, floats, parse

HEADS, DEPTH = 3, 20
SIZES = [(1, 1), (1, 50), (3, 3), (37, 70), (0, 4)]

# `distance` is each key's position minus each query's. The last query lines up with the last key.
POSITIONS = """
    m = Shape<start=2, end=3>(q)  n = Shape<start=2, end=3>(k)  queries = Squeeze(m)  keys = Squeeze(n)
    past = Sub(keys, queries)  own = Range(past, keys, one)  i = Unsqueeze(own, last)
    j = Range(zero, keys, one)
    distance = Sub(j, i)  visible = LessOrEqual(j, i)
"""

# Each computes `scores` from `products`.
SCORES = {
    "soft cap": "a = Div(products, two)  b = Tanh(a)  c = Mul(b, two)  scores = Where(visible, c, lowest)",
    "buckets": """
        ahead = Greater(distance, zero)  side = Cast<to=7>(ahead)  half = Mul(side, eight)
        far = Abs(distance)
        real = Cast<to=1>(far)  octaves = Log(real)  scaled = Mul(octaves, two)  coarse = Cast<to=7>(scaled)
        capped = Min(coarse, seven)  is_near = Less(far, four)  within = Where(is_near, far, capped)
        bucket = Add(half, within)  looked_up = Gather(table, bucket)
        bias = Transpose<perm=[2,0,1]>(looked_up)
        masked = Add(bias, padding)  scores = Add(products, masked)""",
    "alibi": """
        far = Abs(distance)  real = Cast<to=1>(far)  bias = Mul(real, slopes)
        scores = Sub(products, bias)""",
    "table": """
        clipped = Clip(distance, minus_eight, seven)  by_head = Transpose(table)
        bias = Gather<axis=1>(by_head, clipped)  a = Add(products, bias)
        scores = Where(visible, a, lowest)""",
    "window and padding": """
        recent = Greater(distance, minus_eight)  band = And(recent, visible)
        is_token = Equal(padding, nothing)
        allowed = And(band, is_token)  mask = Where(allowed, nothing, lowest)
        scores = Add(products, mask)""",
}


def written_out(scores, outputs="y", more=""):
    integers = {"zero": 0, "one": 1, "four": 4, "seven": 7, "eight": 8, "minus_eight": -8, "last": [-1]}
    reals = {"nothing": 0, "two": 2, "scale": 0.3, "lowest": np.finfo(np.float32).min}
    return parse(
        f"""g (float[2,{HEADS},m,{DEPTH}] q, float[2,{HEADS},n,{DEPTH}] k, float[2,{HEADS},n,{DEPTH}] v,
               float[2,1,1,n] padding, float[16,{HEADS}] table) => ({outputs}) {{
            {POSITIONS}
            t = Transpose<perm=[0,1,3,2]>(k)  p = MatMul(q, t)  products = Mul(p, scale)
            {scores}
            weights = Softmax(scores)  y = MatMul(weights, v)  {more}
        }}""",
        slopes=np.float32([0.5, 0.1, 0.02]).reshape(HEADS, 1, 1),
        **integers,
        **{name: np.float32(value) for name, value in reals.items()},
    )


def heads(queries, keys, dtype=np.float32):
    lengths = {"q": queries, "k": keys, "v": keys}
    return {
        name: floats(2, HEADS, length, DEPTH, dtype=dtype, seed=ord(name)) for name, length in lengths.items()
    }


def feed_of(queries, keys):
    padding = np.where(np.arange(2 * keys).reshape(2, 1, 1, keys) % 5 == 3, -1e4, 0).astype(np.float32)
    return heads(queries, keys) | {"padding": padding, "table": floats(16, HEADS)}


def shown(model, folder, *options):
    onnx.save(model, folder / "model.onnx")
    result = command("show", folder / "model.onnx", *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_stores_no_scores(model, folder):
    for target in ("cpu", "opencl"):
        program = shown(model, folder, "--stage=instr", "--dim=m=700", "--dim=n=900", f"--target={target}")
        assert "attention" in program
        assert "700, 900" not in program


@pytest.mark.parametrize("name", SCORES)
def test_scores_and_biases_do_not_reach_memory(name, tmp_path):
    model = written_out(SCORES[name])
    assert_stores_no_scores(model, tmp_path)
    assert_agrees(model, "cpu", *(feed_of(*size) for size in SIZES))


def test_a_cap_and_a_bias_on_a_gpu():
    scores = SCORES["buckets"].replace("scores = Add(products,", "c = Tanh(products) scores = Add(c,")
    assert_agrees(written_out(scores), "opencl", feed_of(19, 35))


def test_a_mask_before_the_cap_keeps_its_meaning():
    scores = "a = Where(visible, products, lowest)  scores = Tanh(a)"
    assert_agrees(written_out(scores), "cpu", feed_of(5, 9))


def test_a_distance_outside_the_table_is_an_error():
    scores = (
        "by_head = Transpose(table)  bias = Gather<axis=1>(by_head, distance)  scores = Add(products, bias)"
    )
    model = ingot.compile(written_out(scores))
    assert model.run(feed_of(16, 16))["y"].shape == (2, HEADS, 16, DEPTH)
    assert model.run(feed_of(0, 40))["y"].size == 0
    with pytest.raises(ingot.Error, match='"bias" takes -16 to 15'):
        model.run(feed_of(17, 17))


@pytest.mark.parametrize("attributes", ["is_causal=1", "left_window_size=6"])
def test_the_operator_with_a_soft_cap(attributes, tmp_path):
    shape = f"float[2,{HEADS},{{}},{DEPTH}]".format
    model = parse(
        f"g ({shape('m')} q, {shape('n')} k, {shape('n')} v) => (y) "
        f"{{ y = Attention<softcap=1.5, {attributes}>(q, k, v) }}",
        opset=25,
    )
    assert_stores_no_scores(model, tmp_path)
    feed = heads(21, 40)
    assert_allclose(
        ingot.compile(model)(*feed.values()), ingot.compile(model, "interpreter")(*feed.values()), atol=1e-5
    )


def test_the_gradient_of_a_soft_cap(tmp_path):
    def gradients(body):
        path = tmp_path / "loss.graph"
        path.write_text(f"""ingot 1
            function main(q: f32[5, 4], k: f32[7, 4], bias: f32[5, 7]) {{
              {body}
              squares = multiply(y, y)
              loss = reduce_sum(squares, axes = [0, 1])
              return loss
            }}""")
        model = ingot.compile(ingot.grad(path, ["q", "k", "bias"]), "interpreter")
        return model(floats(5, 4), floats(7, 4), floats(5, 7))

    whole = """keep = constant(value = bool[1, 1] {true})
              y = attention(q, k, k, keep, bias, scale = 1, softcap = 1, fill = 0,
                            causal = false, zeroes_empty_rows = false)"""
    steps = """t = transpose(k, permutation = [1, 0])
              products = matmul(q, t)
              capped = tanh(products)
              scores = add(capped, bias)
              weights = softmax(scores, axis = 1)
              y = matmul(weights, k)"""
    for actual, expected in zip(gradients(whole), gradients(steps), strict=True):
        assert_allclose(actual, expected, atol=1e-5)


NARROW = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


def narrow_decoder(kind, attend):
    """A layer with a cache, whose heads share their keys and values."""
    dtype = NARROW[kind]
    return parse(
        f"""g ({kind}[2,{HEADS + 2},m,{DEPTH}] x, {kind}[2,1,n,{DEPTH}] past_k, {kind}[2,1,n,{DEPTH}] past_v)
            => (y, k, v) {{ q, new_k, new_v = Split<axis=1>(x, counts)  {attend} }}""",
        opset=24,
        counts=[HEADS, 1, 1],
        zero=0,
        one=1,
        last=[-1],
        scale=np.array(DEPTH**-0.5, dtype),
        nothing=np.array(0, dtype),
        lowest=np.array(ml_dtypes.finfo(dtype).min, dtype),
    )


def as_exported(kind):
    return f"""
        k = Concat<axis=2>(past_k, new_k)  v = Concat<axis=2>(past_v, new_v)  {POSITIONS}
        t = Transpose<perm=[0,1,3,2]>(k)  p = MatMul(q, t)  products = Mul(p, scale)
        mask = Where(visible, nothing, lowest)  scores = Add(products, mask)  wide = Cast<to=1>(scores)
        w = Softmax(wide)  weights = Cast<to={getattr(onnx.TensorProto, kind.upper())}>(w)
        y = MatMul(weights, v)"""


def causal_attention(q, k, v):
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    visible = np.tri(q.shape[2], k.shape[2], k.shape[2] - q.shape[2], dtype=bool)
    weights = np.exp(q @ k.swapaxes(2, 3) * float(DEPTH**-0.5)) * visible
    return weights / weights.sum(3, keepdims=True) @ v


@pytest.mark.parametrize(
    ("kind", "target"), [("float16", "cpu"), ("bfloat16", "x86-64-v2"), ("float16", "opencl")]
)
@pytest.mark.parametrize("is_operator", [False, True])
def test_a_narrow_cache_is_appended_to_and_read_in_place(kind, target, is_operator, tmp_path):
    operator = 'y, k, v = Attention<is_causal=1>(q, new_k, new_v, "", past_k, past_v)'
    model = narrow_decoder(kind, operator if is_operator else as_exported(kind))
    program = shown(model, tmp_path, "--stage=fused", f"--target={target}")
    assert program.count("append(") == 2
    assert "attention(" in program
    assert ("causal = true" in program) == (is_operator or kind == "bfloat16")
    assert not re.search(r"f32\[[^\]]*\bn\b", program), "the cache is widened in memory"

    dtype = NARROW[kind]
    decoder = ingot.compile(model, target).stateful(carry={"k": "past_k", "v": "past_v"})
    k = v = np.zeros((2, 1, 0, DEPTH), dtype)
    for step, tokens in enumerate([37, 1, 1, 3, 70, 1]):
        x = floats(2, HEADS + 2, tokens, DEPTH, dtype=dtype, seed=step)
        q, new_k, new_v = np.split(x, [HEADS, HEADS + 1], axis=1)
        k, v = np.concatenate([k, new_k], 2), np.concatenate([v, new_v], 2)
        y = decoder.run({"x": x})["y"]
        assert y.dtype == dtype
        # The result is rounded once, and so are the scale and, on a GPU, the weights.
        assert_allclose(
            y.astype(np.float64), causal_attention(q, k, v), atol=4 * float(ml_dtypes.finfo(dtype).eps)
        )


def test_the_lowest_f16_does_not_hide_a_much_higher_score():
    model = parse(
        """g (float16[1,2,1] q, float16[1,2,1] k, float16[1,2,1] v) => (y) {
            t = Transpose<perm=[0,2,1]>(k)  p = MatMul(q, t)  scores = Add(p, mask)
            weights = Softmax(scores)  y = MatMul(weights, v)
        }""",
        mask=np.float16([[0, -65504], [0, 0]]),
    )
    q, k, v = np.float16([[200, 200], [-200, 200], [1, 2]]).reshape(3, 1, 2, 1)
    assert ingot.compile(model)(q, k, v).ravel().tolist() == [2, 2]


@pytest.mark.parametrize("target", ["cpu", "x86-64-v3"])
def test_a_wide_query_reads_a_narrow_cache(target):
    model = parse(
        f"""g (float[2,{HEADS},m,{DEPTH}] q, float16[2,{HEADS},n,{DEPTH}] k, float16[2,{HEADS},n,{DEPTH}] v)
            => (y) {{
            wide_k = Cast<to=1>(k)  wide_v = Cast<to=1>(v)  t = Transpose<perm=[0,1,3,2]>(wide_k)
            scores = MatMul(q, t)  weights = Softmax(scores)  y = MatMul(weights, wide_v)
        }}"""
    )
    feeds = (heads(*size, np.float16) | {"q": heads(*size)["q"]} for size in SIZES)
    assert_agrees(model, target, *feeds)
