"""A folder's tokens, chats and greedy text are those of transformers."""

import json

import ingot
import pytest
import transformers
from ingot._language.hub import fetch
from tokenizers import Tokenizer, decoders, models, normalizers, processors

from tests.helpers.checkpoints import CHAT_TEMPLATE, tiny_tokenizer
from tests.helpers.vocabularies import (
    byte_level_bpe,
    sentencepiece_metadata,
    texts,
    tokenizer_of,
    write_tokenizer,
)

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": " 日本 🙂 1 < 2\n"}]
WITH_ADDED_TOKENS = ["a<|im_end|>b", "a </s> \n b<s> c</s></s>d", "x<think>  y <tool> z<pad>"]


def expect_the_same_tokens(folder, model_type):
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    tokenizer, reference = tokenizer_of(folder), transformers.AutoTokenizer.from_pretrained(folder)
    for text in texts() + WITH_ADDED_TOKENS:
        tokens = reference.encode(text)
        assert tokenizer.encode(text) == tokens, text
        assert tokenizer.decode(tokens, special=True) == reference.decode(tokens), text
    assert tokenizer.encode_chat(CHAT, {}) == chat_tokens(reference, CHAT)


def chat_tokens(reference, messages):
    return reference.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"add_bos_token": True, "bos_token": "<|im_start|>"},
        {"pad_token": "<pad>", "additional_special_tokens": ["<tool>"]},
        {"added_tokens_decoder": {"2000": {"content": "<tool>", "special": True, "rstrip": True}}},
    ],
)
def test_byte_level_bpe(tmp_path, config):
    source = byte_level_bpe() if "added_tokens_decoder" in config else tiny_tokenizer()
    write_tokenizer(
        tmp_path, source, tokenizer_class="PreTrainedTokenizerFast", chat_template=CHAT_TEMPLATE, **config
    )
    expect_the_same_tokens(tmp_path, "llama")


def like_llama_2():
    """Its tokenizer.json has the space prefix in the normalizer."""
    vocabulary = {piece: token for token, piece in enumerate(sentencepiece_metadata()["tokens"])}
    cuts = [(piece[:cut], piece[cut:]) for piece in list(vocabulary)[259:] for cut in range(1, len(piece))]
    merges = [(left, right) for left, right in cuts if left in vocabulary and right in vocabulary]
    source = Tokenizer(models.BPE(vocabulary, merges, byte_fallback=True))
    source.add_special_tokens(["<unk>", "<s>", "</s>"])
    source.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    source.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    source.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)]
    )
    return source


@pytest.mark.parametrize(
    ("model_type", "config"),
    [
        ("llama", {}),
        ("llama", {"legacy": True}),
        ("llama", {"add_prefix_space": False}),
        ("mistral", {"legacy": False}),
        ("phi3", {"legacy": False}),
    ],
)
def test_sentencepiece(tmp_path, model_type, config):
    source = like_llama_2()
    template = "{% for m in messages %}{{ bos_token }}[INST] {{ m.content }}{{ eos_token }}{% endfor %}"
    named = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    write_tokenizer(
        tmp_path, source, tokenizer_class="LlamaTokenizer", chat_template=template, **named, **config
    )
    expect_the_same_tokens(tmp_path, model_type)


@pytest.mark.long
def test_smollm2_has_the_same_tokens():
    """AutoTokenizer drops the step of tokenizer.json that isolates digits, which llama.cpp has too."""
    folder = fetch(f"hf:{SMOLLM2}")
    tokenizer, reference = tokenizer_of(folder), transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    for text in texts(1000) + WITH_ADDED_TOKENS:
        assert tokenizer.encode(text) == reference.encode(text), text


@pytest.mark.long
def test_smollm2_has_the_same_greedy_text():
    model, folder = ingot.LanguageModel(f"hf:{SMOLLM2}"), fetch(f"hf:{SMOLLM2}")
    reference = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    question = [{"role": "user", "content": "Write “hello” in Japanese and in Russian, with an emoji."}]
    for prompt in [question, "def fibonacci(n):"]:
        tokens = tokenizer.encode(prompt) if isinstance(prompt, str) else chat_tokens(tokenizer, prompt)
        inputs = transformers.BatchEncoding({"input_ids": [tokens]}, tensor_type="pt")
        expected = reference.generate(**inputs, max_new_tokens=48, do_sample=False)[0, len(tokens) :].tolist()
        generation = model.generate(prompt, max_tokens=48)
        assert "".join(generation) == tokenizer.decode(expected, skip_special_tokens=True)
        assert generation.tokens == expected
