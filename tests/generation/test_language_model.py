"""The engine on compiled models. engine_test.cpp tests its scheduling on a fake one."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gguf
import ingot
import numpy as np
import pytest

from tests.helpers.checkpoints import ggml_type, random_llama, tiny_tokenizer
from tests.helpers.paths import BUILD

RANDOM = np.random.default_rng(0)
TOKENS = RANDOM.integers(3, 320, 150).tolist()


def random_mixture():
    """Returns a Qwen3 with 2 of 6 experts. Only Ingot can run it, since the reference knows only Llama."""
    sizes = {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 64, "head_dim": 64}
    model = random_llama(model_type="qwen3_moe", intermediate_size=6 * 64, norm_topk_prob=True, **sizes)
    random = np.random.default_rng(1)
    for layer in ["model.layers.0", "model.layers.1"]:
        model.weights[f"{layer}.mlp.gate.weight"] = random.standard_normal((6, 256)) / 8
        model.weights |= {f"{layer}.self_attn.{letter}_norm.weight": np.ones(64) for letter in "qk"}
        for name, axis in [("gate", 0), ("up", 0), ("down", 1)]:
            for i, part in enumerate(np.split(model.weights.pop(f"{layer}.mlp.{name}_proj.weight"), 6, axis)):
                model.weights[f"{layer}.mlp.experts.{i}.{name}_proj.weight"] = part.copy()
    return model


def on_grid(model, format):
    """Rounds the matrices, so that quantizing to `format` is exact. Those outside the layers keep 8 bits."""
    for name, weight in model.weights.items():
        if weight.ndim == 2:
            kind = ggml_type(format if ".layers." in name else "q8_0")
            model.weights[name] = gguf.dequantize(gguf.quantize(weight.astype(np.float32), kind), kind)
    return model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return random_llama().write_folder(tmp_path_factory.mktemp("folder"), "bf16")


@pytest.fixture(scope="module")
def quantized(tmp_path_factory):
    return random_llama().write_gguf(tmp_path_factory.mktemp("gguf") / "model.gguf", "q4_k")


@pytest.fixture(scope="module", autouse=True)
def compile_cache(tmp_path_factory):
    """Lets a test open a model again, with an empty key-value cache, without compiling it again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGOT_CACHE", "1")
        patch.setenv("INGOT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def mixture(tmp_path_factory):
    return random_mixture().write_folder(tmp_path_factory.mktemp("mixture"), "bf16")


@pytest.fixture(params=["folder", "quantized"])
def stored(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(
    params=[
        ("folder", None, "f32"),
        ("folder", "f32", "i8"),
        ("quantized", None, "f16"),
        ("mixture", None, "f32"),
        ("mixture", "w4a8", "i8"),
    ],
    ids=str,
)
def open_model(request):
    name, precision, cache_dtype = request.param
    return partial(
        ingot.LanguageModel, request.getfixturevalue(name).path, precision, cache_dtype=cache_dtype
    )


def tokens_of(generation):
    list(generation)
    return generation.tokens


def logits_of(stored, precision, **options):
    return ingot.LanguageModel(stored.path, precision, **options).start().feed(TOKENS, all_logits=True)


def relative_error(logits, expected):
    """Returns the median over the tokens, since rounding may send a few of them to other experts."""
    return np.median(np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1))


def test_f32_is_exact_for_the_stored_weights(stored):
    np.testing.assert_allclose(logits_of(stored, "f32"), stored.logits(TOKENS), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("cache_dtype", "unit"), [("f16", 2**-11), ("i8", 2**-7)])
def test_a_narrow_cache_adds_only_its_rounding(folder, cache_dtype, unit):
    error = relative_error(logits_of(folder, "f32", cache_dtype=cache_dtype), folder.logits(TOKENS))
    assert unit / 16 < error < unit


@pytest.mark.parametrize("bits", [8, 4])
def test_floats_are_quantized_while_they_load(bits, tmp_path):
    stored = on_grid(random_llama(), f"q{bits}_0").write_folder(tmp_path / "rounded")
    expected = stored.logits(TOKENS)
    np.testing.assert_allclose(logits_of(stored, f"w{bits}"), expected, atol=1e-4, rtol=1e-4)
    assert 2**-9 < relative_error(logits_of(stored, f"w{bits}a8"), expected) < 2**-5
    # Weights that are off the grid show that the format has that many bits.
    stored = random_llama().write_folder(tmp_path / "floats")
    assert 1 < relative_error(logits_of(stored, f"w{bits}"), stored.logits(TOKENS)) * 2**bits < 8


def test_experts_are_quantized_while_they_load(tmp_path):
    stored = on_grid(random_mixture(), "q4_0").write_folder(tmp_path)
    expected = logits_of(stored, "f32")
    np.testing.assert_allclose(logits_of(stored, "w4"), expected, atol=1e-4, rtol=1e-4)
    assert 2**-9 < relative_error(logits_of(stored, "w4a8"), expected) < 2**-5


def test_logits_depend_on_neither_chunks_nor_threads_nor_the_batch(open_model):
    expected = open_model(threads=1).start().feed(TOKENS, all_logits=True)
    model = open_model(threads=3)
    sequence, others = model.start(), []
    for count in [1, 1, 2, 3, 1, 70, 1, 5, 17, 1, 48]:
        others.append(model.generate(RANDOM.integers(3, 320, count + 1), 4, end_tokens=[]))
        start = len(sequence)
        logits = sequence.feed(TOKENS[start : start + count], all_logits=True)
        np.testing.assert_array_equal(logits, expected[start : start + count])
    assert all(other.statistics.generated_tokens > 0 for other in others)
    # This prefix ends within a cached page, which is copied.
    np.testing.assert_array_equal(model.start().feed(TOKENS[:100]), expected[99])


def test_each_request_gets_what_it_gets_alone_even_in_a_tiny_cache(open_model):
    prompts = [TOKENS[:length] + TOKENS[5:15] * 3 for length in [1, 20, 60, 64, 90, 100, 130, 150]]

    def generate(model, index, speculate):
        temperature = 0.7 * (index % 2)
        return tokens_of(
            model.generate(prompts[index], 60, temperature, seed=index, end_tokens=[], speculate=speculate)
        )

    expected = [generate(open_model(), index, False) for index in range(8)]
    model = open_model(cache_tokens=384)
    assert model.cache_tokens == 384
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda index: generate(model, index, True), range(8))) == expected


def test_the_c_api(folder):
    output = subprocess.check_output([BUILD / "tests/language_from_c", folder.path]).decode()
    tokens, text = output.split("\n", 1)
    expected = folder.greedy([5, 6, 7], 12)
    assert list(map(int, tokens.split())) == expected
    assert text == tiny_tokenizer().decode(expected)


def test_the_cache_bounds_the_context(folder):
    generation = ingot.LanguageModel(folder.path, cache_tokens=20).generate(TOKENS[:8], end_tokens=[])
    assert (tokens_of(generation), generation.finish) == (folder.greedy(TOKENS[:8], 12), "context")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "bf16"}, 'no precision "bf16"; it has f32, w8, w4, w8a8, w4a8'),
        ({"precision": "w8a8"}, "needs 8-bit weights or floats, and these are stored as q4_k"),
        ({"cache_dtype": "q4"}, 'no cache_dtype "q4"'),
        ({"target": "cuda"}, 'do not support the target "cuda"'),
        ({"target": "wasm32"}, 'cannot run the target "wasm32"'),
        ({"context": 0}, "context must be from 1"),
        ({"context": 257}, "context.*256"),
        ({"context": 100, "cache_tokens": 99}, "a cache of 99 tokens cannot hold the context of 100"),
        (
            {"cache_tokens": 2**30, "cache_dtype": "f32"},
            "with a cache of 1073741824 tokens needs .* of memory",
        ),
    ],
)
def test_bad_options_are_refused_before_compiling(quantized, options, message):
    steps = set()
    with pytest.raises(ingot.Error, match=message):
        ingot.LanguageModel(quantized.path, progress=lambda step, *_: steps.add(step), **options)
    assert steps <= {"reading"}
