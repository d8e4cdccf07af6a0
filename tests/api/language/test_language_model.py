"""`ingot.LanguageModel`, on small random Llamas."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import pytest

from tests.helpers.checkpoints import random_llama, reciting, tiny_tokenizer
from tests.helpers.vocabularies import gguf_keys, sentencepiece_bpe, sentencepiece_metadata

HELLO = [{"role": "user", "content": "Hello"}]
ENDLESS = {"end_tokens": []}


@pytest.fixture(scope="module", autouse=True)
def shared_code(tmp_path_factory):
    """The models here differ only in their weights, so the compile cache saves most compiles."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("INGOT_CACHE")
        patch.setenv("INGOT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return random_llama().write_folder(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def model(stored):
    return ingot.LanguageModel(stored.path, threads=1)


def tokens_of(generation):
    list(generation)
    return generation.tokens


def test_feed_gives_the_logits_of_the_reference(stored, model):
    tokens, sequence = model.tokenize("Hello world and the world"), model.start()
    expected = stored.logits(tokens)
    np.testing.assert_allclose(sequence.feed(tokens[:3], all_logits=True), expected[:3], atol=1e-4)
    last = sequence.feed(np.array(tokens[3:]))
    np.testing.assert_allclose(last, expected[-1], atol=1e-4)
    assert (last.dtype, last.shape, len(sequence)) == (np.float32, (model.vocabulary,), len(tokens))
    assert (model.context, model.threads, model.end_tokens) == (256, 1, [2])


def test_strings_messages_and_tokens_are_continued_greedily(stored, model):
    chat = "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"
    tokens = tiny_tokenizer().encode(chat).ids
    assert model.tokenize(chat) == model.tokenize(HELLO) == tokens
    for prompt in [chat, HELLO, tokens, np.array(tokens)]:
        generation = model.generate(prompt, max_tokens=8, **ENDLESS)
        assert generation.finish == "running"
        assert tokens_of(generation) == stored.greedy(tokens, 8)
        assert generation.finish == "max_tokens"
        assert (generation.statistics.prompt_tokens, generation.statistics.generated_tokens) == (
            len(tokens),
            8,
        )


def test_a_gguf_file_brings_its_tokenizer_and_template(tmp_path, model):
    stored = random_llama().write_gguf(tmp_path / "model.gguf")
    generation = ingot.LanguageModel(str(stored.path)).generate(HELLO, 8, **ENDLESS)
    assert "".join(generation) == model.detokenize(stored.greedy(model.tokenize(HELLO), 8))


def test_streaming_never_splits_a_character(tmp_path):
    tokens = tiny_tokenizer().encode("x🦙ß中!<|im_end|>").ids
    assert len(tokens) == len(set(tokens)) > 10
    model = ingot.LanguageModel(reciting(tokens).write_folder(tmp_path).path)
    generation = model.generate("x")
    assert (list(generation), generation.tokens, generation.finish) == ([*"🦙ß中!"], tokens[1:], "end_token")
    stopped = model.generate("x", stop="中!")
    assert ("".join(stopped), stopped.finish) == ("🦙ß", "stop_string")


def test_a_reply_loses_the_space_prefix_of_sentencepiece_and_a_continuation_keeps_it(tmp_path):
    vocabulary = sentencepiece_bpe()
    words = [
        i for i in range(900) if vocabulary.id_to_piece(i)[0] == "▁" and vocabulary.decode([i]).isalpha()
    ]
    first, *rest = (vocabulary.decode([word]) for word in words[:3])
    metadata = gguf_keys(sentencepiece_metadata() | {"eos_token_id": 2})
    metadata["tokenizer.chat_template"] = "{{ messages[0].content }}"
    llama = reciting([*words[:3], 2], vocab_size=900)
    model = ingot.LanguageModel(
        llama.write_gguf(tmp_path / "m.gguf", tokenizer=False, metadata=metadata).path
    )
    assert "".join(model.generate(first)) == " " + " ".join(rest)
    assert "".join(model.generate([{"role": "user", "content": first}])) == " ".join(rest)


def test_sampling_follows_the_seed_and_the_recommended_settings(tmp_path, model):
    def sample(model, **options):
        return tokens_of(model.generate("Hello", 12, **ENDLESS, **options))

    greedy = sample(model)
    assert sample(model, temperature=1, seed=1) == sample(model, temperature=1, seed=1) != greedy
    assert sample(model, temperature=1, seed=1) != sample(model, temperature=1, seed=2)
    assert sample(model, top_p=0.9, seed=1) == sample(model, temperature=1, top_p=0.9, seed=1)
    assert sample(model, temperature=1, top_k=1) == greedy

    folder = random_llama().write_folder(tmp_path).path
    recommended = {"temperature": 0.7, "top_k": 20, "repetition_penalty": 9.0}
    (folder / "generation_config.json").write_text(json.dumps({"do_sample": True, **recommended}))
    advised = ingot.LanguageModel(folder)
    assert sample(advised, seed=1) == sample(model, seed=1, **recommended) != greedy
    assert sample(advised, seed=1, top_k=3) == sample(model, seed=1, **recommended | {"top_k": 3})
    assert sample(advised, temperature=0) == greedy

    (folder / "generation_config.json").write_text('{"do_sample": true, "top_k": 1.0}')
    assert sample(ingot.LanguageModel(folder)) == greedy
    (folder / "generation_config.json").write_text('{"do_sample": true, "temperature": "0.7"}')
    with pytest.raises(ingot.Error, match=r"recommends '0\.7' for temperature, which must be a number"):
        sample(ingot.LanguageModel(folder))


def test_a_gguf_file_may_recommend_a_penalty_and_a_top_k_of_minus_1(tmp_path, model):
    metadata = {"general.sampling.top_k": -1, "general.sampling.penalty_repeat": 9.0}
    advised = ingot.LanguageModel(random_llama().write_gguf(tmp_path / "m.gguf", metadata=metadata).path)
    expected = tokens_of(model.generate([5], 40, 1, repetition_penalty=9, seed=1, **ENDLESS))
    assert tokens_of(advised.generate([5], 40, seed=1, **ENDLESS)) == expected
    assert tokens_of(advised.generate([5], 40, repetition_penalty=1, seed=1, **ENDLESS)) != expected


def test_numpy_scalars_and_none_are_options(model):
    options = {"top_k": np.int32(5), "seed": np.uint8(1), "speculate": np.False_, "stop": None}
    generation = model.generate(np.array([5, 6], np.uint8), np.int64(4), np.float32(0.5), **options)
    assert tokens_of(generation) == tokens_of(model.generate([5, 6], 4, 0.5, top_k=5, seed=1))


def test_a_thread_may_outlive_the_main_one_and_a_daemon_may_be_generating_at_exit(stored, model):
    script = f"""
import ingot, threading

def generate_for_ever(model):
    while True:
        list(model.generate([5], end_tokens=[]))

def work():
    threading.main_thread().join()
    model = ingot.LanguageModel({str(stored.path)!r}, threads=1)
    threading.Thread(target=generate_for_ever, args=[model], daemon=True).start()
    print(ascii("".join(model.generate("Hello", 20))))

threading.Thread(target=work).start()
"""
    expected = ascii("".join(model.generate("Hello", 20)))
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == expected + "\n"


def test_threads_get_what_they_get_alone(model):
    def generated(token):
        return tokens_of(model.generate([token], 20, **ENDLESS))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(generated, range(8))) == list(map(generated, range(8)))


def test_cancel_ends_the_iteration(model):
    generation = model.generate("Hello", **ENDLESS)
    next(generation)
    generation.cancel()
    assert (list(generation), generation.finish) == ([], "cancelled")


def test_the_model_works_after_ctrl_c(model):
    def generate_for_ever():
        while True:
            tokens_of(model.generate([5], **ENDLESS))

    expected = tokens_of(model.generate([5], 20, **ENDLESS))
    earlier = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        with pytest.raises(KeyboardInterrupt):
            generate_for_ever()
    finally:
        signal.signal(signal.SIGVTALRM, earlier)
    assert tokens_of(model.generate([5], 20, **ENDLESS)) == expected


def test_a_model_without_a_tokenizer_takes_tokens(tmp_path, monkeypatch):
    stored, steps = random_llama().write_folder(tmp_path, tokenizer=False), []
    for package in ["tokenizers", "jinja2"]:
        monkeypatch.setitem(sys.modules, package, None)
    model = ingot.LanguageModel(stored.path, progress=lambda *step: steps.append(step))
    assert tokens_of(model.generate([7, 8], 4, **ENDLESS)) == stored.greedy([7, 8], 4)
    assert any(0 < done == total for _, done, total in steps)
    with pytest.raises(ingot.Error, match=r"has no tokenizer\.json, so the model takes only tokens"):
        model.generate("Hello")


def test_another_kind_of_tokenizer_stops_only_the_streaming_of_text(tmp_path):
    stored = random_llama().write_folder(tmp_path)
    tokenizer = json.loads((tmp_path / "tokenizer.json").read_text())
    tokenizer["decoder"] = {"type": "WordPiece", "prefix": "##", "cleanup": True}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    model = ingot.LanguageModel(tmp_path)
    prompt = model.tokenize("Hello")
    assert tokens_of(model.generate(prompt, 4, **ENDLESS)) == stored.greedy(prompt, 4)
    with pytest.raises(ingot.Error, match="neither byte-level BPE nor SentencePiece"):
        model.generate("Hello")

    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(ingot.Error, match='architecture "bert"'):
        ingot.LanguageModel(tmp_path)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda model: model.generate([320]), ingot.Error, "token 320 is not in the vocabulary"),
        (lambda model: model.start().feed([2**40]), ingot.Error, "is not in the vocabulary"),
        (lambda model: model.detokenize([-1]), ingot.Error, "token -1 is not in the vocabulary"),
        (lambda model: model.generate("x" * 300), ingot.Error, "300.*256"),
        (lambda model: model.generate(""), ingot.Error, "prompt"),
        (lambda model: model.generate("x", temperature=-1), ingot.Error, "temperature"),
        (lambda model: model.generate("x", seed=-1), ingot.Error, "a seed is an integer"),
        (lambda model: model.generate(b"x"), TypeError, "not bytes"),
        (lambda model: model.generate(bytearray(b"x")), TypeError, "not bytearray"),
        (lambda model: model.start().feed(b"x"), TypeError, "not bytes"),
        (lambda model: model.generate(np.array([[5, 6]])), TypeError, r"one axis.*\[1, 2\]"),
        (lambda model: model.start().feed(np.array([[5, 6]])), TypeError, r"one axis.*\[1, 2\]"),
        (lambda model: model.generate("x", 2.5), TypeError, "'float' object cannot be"),
        (lambda model: model.generate("x", stop="\udcff"), ingot.Error, "a stop string is not valid Unicode"),
        (lambda model: model.generate(HELLO[0]), TypeError, "not dict"),
        (lambda model: model.generate(["x", "y"]), TypeError, "'str' object"),
        (lambda model: ingot.LanguageModel("missing.gguf"), ingot.Error, "missing.gguf"),
    ],
)
def test_bad_input_is_refused(model, call, kind, message):
    with pytest.raises(kind, match=message):
        call(model)


def test_importing_ingot_imports_nothing_for_language_models():
    script = (
        "import ingot, sys; print(sorted({'ingot._language', 'tokenizers', 'jinja2'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
    assert all(getattr(ingot, name) and name in dir(ingot) for name in ingot.__all__)
