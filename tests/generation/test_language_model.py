"""The engine on compiled models. engine_test.cpp tests its scheduling on a fake one."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import pytest

from tests.helpers.checkpoints import random_llama, tiny_tokenizer
from tests.helpers.paths import BUILD

RANDOM = np.random.default_rng(0)
TOKENS = RANDOM.integers(3, 320, 150).tolist()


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


@pytest.fixture(params=["folder", "quantized"])
def stored(request):
    return request.getfixturevalue(request.param)


def tokens_of(generation):
    list(generation)
    return generation.tokens


def test_f32_is_exact_for_the_stored_weights(stored):
    logits = ingot.LanguageModel(stored.path, "f32").start().feed(TOKENS, all_logits=True)
    np.testing.assert_allclose(logits, stored.logits(TOKENS), atol=1e-4, rtol=1e-4)


def test_logits_depend_on_neither_chunks_nor_threads_nor_the_batch(stored):
    expected = ingot.LanguageModel(stored.path, threads=1).start().feed(TOKENS, all_logits=True)
    model = ingot.LanguageModel(stored.path, threads=3)
    sequence, others = model.start(), []
    for count in [1, 1, 2, 3, 1, 70, 1, 5, 17, 1, 48]:
        others.append(model.generate(RANDOM.integers(3, 320, count + 1), 4, end_tokens=[]))
        start = len(sequence)
        logits = sequence.feed(TOKENS[start : start + count], all_logits=True)
        np.testing.assert_array_equal(logits, expected[start : start + count])
    assert all(other.statistics.generated_tokens > 0 for other in others)
    # This prefix ends within a cached page, which is copied.
    np.testing.assert_array_equal(model.start().feed(TOKENS[:100]), expected[99])


def test_each_request_gets_what_it_gets_alone_even_in_a_tiny_cache(stored):
    prompts = [TOKENS[:length] + TOKENS[5:15] * 3 for length in [1, 20, 60, 64, 90, 100, 130, 150]]

    def generate(model, index, speculate):
        temperature = 0.7 * (index % 2)
        return tokens_of(
            model.generate(prompts[index], 60, temperature, seed=index, end_tokens=[], speculate=speculate)
        )

    expected = [generate(ingot.LanguageModel(stored.path), index, False) for index in range(8)]
    model = ingot.LanguageModel(stored.path, cache_tokens=384)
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
