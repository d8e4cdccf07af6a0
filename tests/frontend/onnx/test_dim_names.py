"""In ONNX, dims of one name may differ. Every result here is held against ONNX Runtime's."""

import itertools
import re

import ingot
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from tests.helpers.command import output_of
from tests.helpers.libraries import Library
from tests.helpers.onnx_models import (
    TARGETS,
    assert_agrees,
    assert_same,
    floats,
    integers,
    onnx_runtime,
    parse,
)

JOINED = "g (float[batch, n, 2] x, float[batch, n, 2] past) => (y) { y = Concat<axis = 1>(past, x) }"
SUM = "g (float[batch, n] a, float[batch, n] b) => (y) { y = Add(a, b) }"


def attention(past, total):
    """Two layers with caches and a mask, whose lengths have the given names."""
    layer = """
        keys{i} = Concat<axis = 1>(past{i}, h{i})
        turned{i} = Transpose<perm = [0, 2, 1]>(keys{i})
        scores{i} = MatMul(h{i}, turned{i})
        masked{i} = Add(scores{i}, bias)
        weights{i} = Softmax(masked{i})
        h{next} = MatMul(weights{i}, keys{i})"""
    return parse(f"""g (float[batch, n, 4] h0, float[batch, {total}] mask, float[batch, {past}, 4] past0,
                        float[batch, {past}, 4] past1) => (h2, keys0, keys1) <int64[1] middle = {{1}}> {{
        bias = Unsqueeze(mask, middle)
        {layer.format(i=0, next=1)}
        {layer.format(i=1, next=2)}
    }}""")


def encoder():
    """As in BERT, the ids decide the positions, and the types and the mask are only broadcast."""
    model = parse("""g (int64[batch, n] ids, int64[batch, n] types, float[batch, n] mask) => (y)
                       <int64[1] first = {0}, int64[1] middle = {1}> {
        length = Shape<start = 1>(ids)
        places = Slice(table, first, length)
        words = Gather(table, ids)
        kinds = Gather(table, types)
        x = Sum(words, kinds, places)
        turned = Transpose<perm = [0, 2, 1]>(x)
        scores = MatMul(x, turned)
        bias = Unsqueeze(mask, middle)
        masked = Add(scores, bias)
        weights = Softmax(masked)
        y = MatMul(weights, x)
    }""")
    model.graph.initializer.append(numpy_helper.from_array(floats(8, 4), "table"))
    return model


def tokens(ids, types, mask):
    return {
        "ids": integers(*ids, low=0, high=8),
        "types": integers(*types, low=0, high=2),
        "mask": floats(*mask),
    }


def symbols_of(model):
    """The symbols of the inputs in the imported program."""
    inputs = re.search(r"function main\((.*)\)", str(ingot.read(model)))[1]
    dims = ", ".join(re.findall(r"\[(.*?)\]", inputs)).split(", ")
    return {dim.strip('"') for dim in dims if not dim.isdigit()}


@pytest.mark.parametrize(
    "body",
    [
        "y = Sum(a, b, c)",
        "s = Add(a, b)  y = Concat<axis = 0>(s, c)",
        "s = Mul(a, b)  t = ReduceSum<keepdims = 0>(b)  y = Sum(s, t, c)",
        "s = Softmax(b)  y = Sum(a, s, c)",
        "s = CumSum(b, zero)  y = Sum(a, s, c)",
        "s = Add(a, b)  t = Add(b, c)  y = Concat<axis = 0>(s, t)",
        "s = Shape(b)  t = Cast<to = 1>(s)  y = Sum(a, b, c, t)",
        "s = Shape(b)  t = Expand(a, s)  y = Add(t, c)",
        "s = MatMul(a, b)  y = Add(s, c)",
        "s = Unsqueeze(a, first)  t = Transpose(s)  y = Sum(t, b, c)",
        "s = Slice(b, last, far, first, last)  y = Sum(a, s, c)",
        "s = Concat<axis = 0>(a, a)  unused = MatMul(s, b)  y = Sum(a, b, c)",
        "s = Add(a, three)  y = Sum(s, b, c)",
    ],
)
def test_each_call_gives_onnx_runtimes_result_or_fails_as_it_does(body):
    model = parse(f"""g (float[n] a, float[n] b, float[n] c) => (y)
        <int64 zero = {{0}}, int64[1] first = {{0}}, int64[1] last = {{-1}}, int64[1] far = {{-99}},
         float[3] three = {{1, 2, 3}}> {{ {body} }}""")
    reference, compiled = onnx_runtime(model), ingot.compile(model, target="interpreter")
    for lengths in itertools.product([1, 2, 3], repeat=3):
        feed = {name: floats(n, seed=ord(name)) for name, n in zip("abc", lengths, strict=True)}
        try:
            [expected] = reference.run(None, feed)
        except (Fail, InvalidArgument, RuntimeException):
            with pytest.raises(ingot.Error):
                compiled.run(feed)
        else:
            assert_same(compiled.run(feed)["y"], expected)


@pytest.mark.parametrize("how", [*TARGETS, "opencl", "saved", "text", "devices", "variants"])
def test_dims_differ_wherever_the_model_runs(how, tmp_path):
    model = parse("""g (float[batch, n] a, float[batch, n] b, float[n] c) => (y, z) {
        y = Add(a, b)
        z = Neg(c)
    }""")
    if how == "saved":
        ingot.compile(model).save(tmp_path / "net.ingot")
        compiled = ingot.load(tmp_path / "net.ingot")
    elif how == "text":
        compiled = ingot.compile(ingot.parse(str(ingot.read(model))))
    elif how == "devices":
        compiled = ingot.compile(model, devices=[ingot.Device("cpu")] * 2, disable=["share-dims"])
    else:
        compiled = ingot.compile(model, target="x86-64-v2,x86-64-v3" if how == "variants" else how)
    assert [port.shape for port in compiled.inputs] == [("batch", "n"), ("batch", "n"), ("n",)]
    assert [port.shape for port in compiled.outputs] == [("batch", "n"), ("n",)]
    for a, b in [((2, 3), (2, 3)), ((1, 3), (2, 1)), ((2, 3), (1, 1)), ((1, 1), (1, 1)), ((0, 3), (1, 3))]:
        y, z = compiled(floats(*a), floats(*b, seed=1), floats(5))
        assert_same(y, floats(*a) + floats(*b, seed=1))
        assert_same(z, -floats(5))
    with pytest.raises(ingot.Error, match="does not broadcast"):
        compiled(floats(2, 3), floats(2, 4), floats(5))


def test_a_model_with_one_version_refuses_dims_that_differ():
    a, b = floats(2, 3), floats(1, 3)
    with pytest.raises(ingot.Error, match=r"has set batch to 2; .* with share-dims disabled"):
        ingot.compile(parse(SUM), devices=[ingot.Device("cpu")] * 2)(a, b)
    with pytest.raises(ingot.Error, match="has set batch to 2"):
        ingot.compile(parse(SUM), "interpreter", disable=["general-version"])(a, b)


def test_only_dims_that_may_differ_need_a_general_version(tmp_path):
    def has_general(model, **options):
        ingot.compile(model, **options).save(tmp_path / "net.ingot")
        return b"general\0" in (tmp_path / "net.ingot").read_bytes()[:512]

    assert "main.general" not in str(ingot.read(parse(JOINED)))
    assert has_general(parse(SUM))
    assert not has_general(parse(SUM), dims={"batch": 2, "n": 3})


def test_dims_that_are_only_broadcast_or_must_be_equal_are_one_symbol():
    assert symbols_of(parse(SUM)) == {"batch", "n"}
    assert symbols_of(parse(JOINED)) == {"batch", "n", "n#past"}
    assert symbols_of(encoder()) == {"batch", "n"}
    assert symbols_of(attention("past", "total")) == {"batch", "n", "past", "total"}


@pytest.mark.parametrize("target", TARGETS)
def test_an_encoder_broadcasts_any_of_its_inputs(target):
    shapes = [(2, 5), (1, 5), (2, 1), (1, 1)]
    feeds = [tokens(*each) for each in itertools.product(shapes, repeat=3)]
    # A mask cannot be longer than the keys.
    feeds = [x for x in feeds if x["mask"].shape[1] <= max(x["ids"].shape[1], x["types"].shape[1])]
    assert_agrees(encoder(), target, *feeds)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "shapes",
    [((2, 1), (2, 1), (2, 5)), ((2, 5), (2, 5), (2, 3)), ((2, 5), (3, 5), (2, 5)), ((2, 5), (2, 5), (2, 0))],
)
def test_an_encoder_refuses_inputs_that_do_not_fit(target, shapes):
    with pytest.raises(ingot.Error, match=r"inner dims differ|does not broadcast"):
        ingot.compile(encoder(), target=target).run(tokens(*shapes))


def dense_layer():
    model = parse("""g (float[batch, 256] a, float[batch, 256] b) => (y) {
        sum = Add(a, b)
        y = MatMul(sum, w)
    }""")
    model.graph.initializer.append(numpy_helper.from_array(floats(256, 512) / 16, "w"))
    return model


def test_the_versions_share_their_weights(tmp_path):
    feed = {"a": floats(3, 256), "b": floats(1, 256)}
    assert_agrees(dense_layer(), "cpu", feed)
    ingot.compile(dense_layer()).save(tmp_path / "net.ingot")
    ingot.read(dense_layer()).save(tmp_path / "net.graph")
    for name in ["net.ingot", "net.graph.safetensors"]:
        assert (tmp_path / name).stat().st_size < 1.5 * 256 * 512 * 4


def test_the_versions_share_a_sparse_weight(tmp_path):
    model = dense_layer()
    positions = numpy_helper.from_array(np.arange(256 * 512, dtype=np.int64))
    values = numpy_helper.from_array(floats(256 * 512), model.graph.initializer.pop().name)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, positions, [256, 512]))
    ingot.compile(model).save(tmp_path / "net.ingot")
    assert (tmp_path / "net.ingot").stat().st_size < 1.5 * 256 * 512 * 4


@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v3", "x86-64-v4"])
@pytest.mark.parametrize(("precision", "weight_bytes"), [("f32", 4), ("w8", 1)])
def test_the_versions_share_weights_that_only_one_would_merge_or_scale(
    target, precision, weight_bytes, tmp_path
):
    model = parse("""g (float[batch, n, 256] x, float[batch, 1, n] bias) => (y) <float scale = {0.3}> {
        unscaled = MatMul(x, wq)  query = Mul(unscaled, scale)  key = MatMul(x, wk)  value = MatMul(x, wv)
        turned = Transpose<perm = [0, 2, 1]>(key)
        scores = MatMul(query, turned)
        masked = Add(scores, bias)
        weights = Softmax(masked)
        y = MatMul(weights, value)
    }""")
    for seed, name in enumerate(["wq", "wk", "wv"]):
        model.graph.initializer.append(numpy_helper.from_array(floats(256, 256, seed=seed) / 64, name))
    assert_agrees(model, "cpu", {"x": floats(1, 5, 256), "bias": floats(2, 1, 5)})
    onnx.save(model, tmp_path / "net.onnx")
    output_of(
        f"compile {tmp_path}/net.onnx --target {target} --precision {precision} -o {tmp_path}/net.ingot"
    )
    matrix_bytes, code_bytes = 256 * 256 * weight_bytes, 100_000
    assert (tmp_path / "net.ingot").stat().st_size < 3.2 * matrix_bytes + code_bytes


@pytest.mark.parametrize("precision", ["w8", "int8"])
def test_a_quantized_model_broadcasts(precision):
    a, b = floats(3, 256), floats(1, 256)
    whole = np.repeat(b, 3, axis=0)
    model = ingot.compile(dense_layer(), precision=precision, calibration=[{"a": a, "b": whole}])
    assert_same(model(a, b), model(a, whole))


def test_a_general_version_must_match_its_entry_point():
    program = ingot.parse("""ingot 1
    function main(a: f32[n], b: f32[n]) { y = add(a, b) return y }
    function main.general(a: f32[n], b: f32[m]) { return a, b }""")
    with pytest.raises(ingot.Error, match="must have the inputs and outputs of the entry point"):
        ingot.compile(program, "interpreter")


def test_a_mask_that_is_read_through_a_lookup_shares_its_symbols():
    model = parse("""g (float[batch, n, 4] x, float[batch, n] mask) => (y)
                       <int64 zero = {0}, int64 one = {1}, int64[1] middle = {1}, int64[1] open = {-1}> {
        shape = Shape(x)
        length = Gather(shape, one)
        places = Range(zero, length, one)
        batch = Shape<end = 1>(x)
        rows = Concat<axis = 0>(batch, open)
        flat = Reshape(mask, rows)
        picked = Gather<axis = 1>(flat, places)
        bias = Unsqueeze(picked, middle)
        turned = Transpose<perm = [0, 2, 1]>(x)
        scores = MatMul(x, turned)
        masked = Add(scores, bias)
        y = Softmax(masked)
    }""")
    assert symbols_of(model) == {"batch", "n"}
    assert_agrees(model, "interpreter", *({"x": floats(2, n, 4), "mask": floats(2, 5)} for n in (5, 3)))


def test_given_shapes_may_differ():
    feed = tokens((2, 1), (2, 5), (2, 5))
    shapes = {name: array.shape for name, array in feed.items()}
    fixed = ingot.compile(encoder(), target="interpreter", shapes=shapes)
    assert_same(fixed.run(feed)["y"], onnx_runtime(encoder()).run(None, feed)[0])


@pytest.mark.parametrize("target", TARGETS)
def test_a_decoder_whose_lengths_all_have_one_name_starts_with_empty_caches(target):
    model = attention("n", "n")
    assert symbols_of(model) == {"batch", "n", "n#mask", "n#past0"}
    decoder = ingot.compile(model, target=target).stateful({"keys0": "past0", "keys1": "past1"})
    reference, caches = onnx_runtime(model), [floats(2, 0, 4)] * 2
    for length in [3, 1, 2]:
        feed = {"h0": floats(2, length, 4), "mask": floats(2, caches[0].shape[1] + length)}
        expected, *caches = reference.run(None, feed | {"past0": caches[0], "past1": caches[1]})
        assert_same(decoder.run(feed)["h2"], expected)


def test_a_missing_state_takes_its_dims_from_their_namesakes():
    model = parse("g (float[batch] x, float[batch] h) => (y, next) { y = Neg(x)  next = Exp(h) }")
    cell = ingot.compile(model, target="interpreter").stateful({"next": "h"})
    cell.run({"x": floats(3)})
    assert cell.state["h"].tolist() == [1, 1, 1]


def test_a_name_fixes_all_its_dims_and_shapes_fix_each():
    def shapes_with(text, **options):
        return [port.shape for port in ingot.compile(parse(text), "interpreter", **options).inputs]

    assert shapes_with(JOINED, dims={"n": 3}) == [("batch", 3, 2)] * 2
    assert shapes_with(JOINED, shapes={"x": (4, 1, 2)}) == [(4, 1, 2), (4, "n", 2)]
    assert shapes_with(SUM, shapes={"a": (4, 1), "b": (4, 3)}) == [(4, 1), (4, 3)]


def test_a_host_batches_by_name_and_runs_an_uneven_request_alone():
    model = parse("""g (float[batch, 2] a, float[batch, 2] b, float[batch] c) => (y, z) {
        y = Add(a, b)
        z = Neg(c)
    }""")
    rows = [(2, 2, 2), (1, 3, 3), (2, 2, 5), (2, 2, 3), (1, 1, 1)]
    feeds = [{"a": floats(a, 2), "b": floats(b, 2, seed=1), "c": floats(c)} for a, b, c in rows]
    with ingot.Host() as host:
        host.add("net", ingot.compile(model), ingot.Batching(rows=6, wait=60))
        answers = [host.submit("net", feed) for feed in feeds]
        host.remove("net")
        for feed, answer in zip(feeds, answers, strict=True):
            assert_same(answer.result()["y"], feed["a"] + feed["b"])
            assert_same(answer.result()["z"], -feed["c"])
        assert host.counters().runs == 4


def test_a_library_takes_a_difference_for_each_further_dim_of_a_name(tmp_path):
    library = Library(parse(JOINED), tmp_path)
    assert re.findall(r"int64_t (\w+); /\*", library.header) == ["batch", "n", "extra_n_past"]
    for length in [3, 0]:
        library.assert_agrees({"x": floats(2, 3, 2), "past": floats(2, length, 2, seed=1)})


@pytest.mark.parametrize("embeds", [True, False])
def test_a_library_has_a_second_header_for_dims_that_differ(embeds, tmp_path):
    library = Library(dense_layer(), tmp_path, embed_weights=embeds)
    assert re.findall(r"int64_t (\w+); /\*", library.header) == ["batch"]
    assert "net_general.h" in library.header
    library.assert_agrees({"a": floats(3, 256), "b": floats(3, 256, seed=1)})
    library.use_header("net_general")
    library.assert_agrees({"a": floats(3, 256), "b": floats(1, 256)})


def test_names_in_graph_text_are_constraints():
    program = ingot.parse("ingot 1 function main(a: f32[n], b: f32[n]) { y = add(a, b) return y }")
    with pytest.raises(ingot.Error, match="has set n to 3"):
        ingot.compile(program, target="interpreter")(floats(3), np.float32([1]))


def test_a_gradient_and_new_weights_keep_the_general_version():
    model = parse("""g (float[n] a, float[n] b) => (y) <float[1] w = {2}> {
        sum = Add(a, b)  scaled = Mul(sum, w)  y = ReduceSum<keepdims = 0>(scaled) }""")
    program = ingot.read(model).with_weights({"w": np.float32([3])})
    y, of_b = ingot.compile(ingot.grad(program, ["b"]), "interpreter")(np.float32([1, 2]), np.float32([10]))
    assert (y, of_b.tolist()) == (69, [6])
