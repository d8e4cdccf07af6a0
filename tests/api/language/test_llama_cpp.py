"""A GGUF file's tokens are those of llama.cpp. `./dev check language` runs this."""

import pytest
from ingot._language.pre_tokenizers import PRE_TOKENIZERS

from tests.helpers.vocabularies import (
    byte_level_metadata,
    sentencepiece_metadata,
    texts,
    tokenizer_of,
    write_vocabulary,
)

pytestmark = pytest.mark.long

WITH_ADDED_TOKENS = ["a<|im_end|>b", "<|im_end|> \n b<|im_end|>", "a </s> \n b<s> c</s></s>d", "x<think>  y"]


def expect_the_same_tokens(path):
    import llama_cpp

    parameters = llama_cpp.llama_model_default_params()
    parameters.vocab_only = True
    reference = llama_cpp._internals.LlamaModel(path_model=str(path), params=parameters, verbose=False)
    tokenizer = tokenizer_of(path)
    for text in texts(1000) + WITH_ADDED_TOKENS:
        assert tokenizer.encode(text) == reference.tokenize(text.encode(), add_bos=True, special=True), text


@pytest.mark.parametrize("name", PRE_TOKENIZERS)
def test_byte_level_bpe(tmp_path, name):
    expect_the_same_tokens(write_vocabulary(tmp_path / "v.gguf", byte_level_metadata(name)))


@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize(("name", "space_prefix"), [("Llama", True), ("Phi3", True), ("Gemma", False)])
def test_sentencepiece(tmp_path, name, space_prefix, has_ties):
    metadata = sentencepiece_metadata(space_prefix)
    if has_ties:
        metadata["scores"] = [score // 200 for score in metadata["scores"]]
    for piece, kind in {"<|endoftext|>": 3, "<|im_end|>": 3, "<think>": 4}.items():
        for key, value in {"tokens": piece, "scores": 0.0, "token_type": kind}.items():
            metadata[key].append(value)
    expect_the_same_tokens(write_vocabulary(tmp_path / "v.gguf", metadata, name=name))
