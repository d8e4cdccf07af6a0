"""Tokenizers from GGUF metadata and from folders. test_llama_cpp.py compares the former with llama.cpp's."""

import sys

import ingot
import pytest
import tokenizers

from tests.helpers.checkpoints import tiny_tokenizer
from tests.helpers.vocabularies import (
    byte_level_metadata,
    sentencepiece_bpe,
    sentencepiece_metadata,
    texts,
    tokenizer_of,
    write_tokenizer,
    write_vocabulary,
)


@pytest.fixture
def from_metadata(tmp_path):
    return lambda metadata, **more: tokenizer_of(write_vocabulary(tmp_path / "v.gguf", metadata, **more))


@pytest.mark.parametrize("space_prefix", [True, False])
def test_sentencepiece_metadata_gives_the_tokens_of_sentencepiece(from_metadata, space_prefix):
    tokenizer, reference = (
        from_metadata(sentencepiece_metadata(space_prefix)),
        sentencepiece_bpe(space_prefix),
    )
    assert any(map(reference.is_byte, reference.encode("".join(texts()))))
    for text in texts():
        tokens = tokenizer.encode(text)
        assert tokens == reference.encode(text, add_bos=True), text
        assert tokenizer.decode(tokens) == text.replace("▁", " ")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gpt-2", ["I", "'", "M", " camelCase", " ", " 12345", "(", "x", ");", "\n\n"]),
        ("smollm", ["I", "'", "M", " camelCase", "  ", *"12345", "(", "x", ");", "\n\n"]),
        ("llama-bpe", ["I", "'M", " camelCase", " ", " ", "123", "45", "(x", ");\n\n"]),
        ("qwen2", ["I", "'M", " camelCase", " ", " ", *"12345", "(x", ");\n\n"]),
        ("tekken", ["I", "'M", " camel", "Case", " ", " ", *"12345", "(x", ");\n\n"]),
        ("gpt-4o", ["I'M", " camel", "Case", " ", " ", "123", "45", "(x", ");\n\n"]),
    ],
)
def test_each_pre_tokenizer_cuts_its_words_and_loses_no_text(from_metadata, name, words):
    tokenizer, text = from_metadata(byte_level_metadata(name)), "I'M camelCase  12345(x);\n\n"
    spans = tokenizer._backend.pre_tokenizer.pre_tokenize_str(text)
    assert [text[begin:end] for _, (begin, end) in spans] == words
    for text in texts(30):
        assert tokenizer.decode(tokenizer.encode(text)) == text


def test_a_text_has_one_bos_token(from_metadata):
    tokenizer = from_metadata(byte_level_metadata("llama-bpe"))
    plain = tokenizer.encode("Hello", bos=False)
    assert tokenizer.encode("Hello") == tokenizer.encode("<|im_start|>Hello") == [1, *plain]
    assert tokenizer.decode([1, *plain]) == "Hello"
    assert tokenizer.decode([1, *plain], special=True) == "<|im_start|>Hello"
    assert from_metadata(byte_level_metadata("llama-bpe") | {"add_bos_token": False}).encode("Hello") == plain


@pytest.mark.parametrize(
    "template", ["{{ bos_token }}{{ messages[0].content }}", "{{ messages[0].content }}"]
)
def test_a_chat_has_one_bos_token(from_metadata, template):
    tokenizer = from_metadata(sentencepiece_metadata(), chat_template=template)
    tokens = tokenizer.encode_chat([{"role": "user", "content": "Hello"}], {})
    assert tokens == sentencepiece_bpe().encode("Hello", add_bos=True)


def test_the_added_tokens_of_phi_3_swallow_whitespace(from_metadata):
    text, reference = "</s>\n Hello", sentencepiece_bpe()
    assert from_metadata(sentencepiece_metadata(), name="Phi3").encode(text) == [
        1,
        2,
        *reference.encode("Hello"),
    ]
    assert from_metadata(sentencepiece_metadata()).encode(text) == [1, 2, *reference.encode("\n Hello")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pre": "martian"}, 'the pre-tokenizer "martian", which is not one of .*qwen2'),
        ({"model": "t5"}, 'a tokenizer of the kind "t5"'),
        ({"merges": "a b"}, "tokenizer.ggml.merges is missing"),
        ({"merges": ["no such"]}, "the tokenizer of .*v.gguf is damaged"),
    ],
)
def test_bad_metadata_is_refused_by_name(from_metadata, change, message):
    with pytest.raises(ingot.Error, match=message):
        from_metadata(byte_level_metadata("qwen2") | change)


def test_a_file_may_have_no_tokenizer(from_metadata):
    with pytest.raises(ingot.Error, match="has no tokenizer, so the model takes only tokens"):
        from_metadata({"model": "none"})


def test_a_folder_starts_texts_as_its_post_processor_does_and_never_truncates_them(tmp_path):
    source = tiny_tokenizer()
    plain = source.encode("Hello world and the world").ids
    source.post_processor = tokenizers.processors.TemplateProcessing(
        "<|im_start|> $A <|im_end|>", special_tokens=[("<|im_start|>", 1), ("<|im_end|>", 2)]
    )
    source.enable_truncation(3)
    source.enable_padding(length=50)
    assert tokenizer_of(write_tokenizer(tmp_path, source)).encode("Hello world and the world") == [1, *plain]


@pytest.mark.parametrize("file", ["tokenizer.json", "tokenizer_config.json"])
def test_a_damaged_file_is_named(tmp_path, file):
    (write_tokenizer(tmp_path, tiny_tokenizer()) / file).write_text('{"model": ')
    with pytest.raises(ingot.Error, match=rf"(tokenizer of {tmp_path} is damaged|cannot read .*{file})"):
        tokenizer_of(tmp_path)


def test_a_lone_surrogate_is_refused(tmp_path):
    with pytest.raises(ingot.Error, match=r"not valid Unicode: it holds '\\udc80'"):
        tokenizer_of(write_tokenizer(tmp_path, tiny_tokenizer())).encode("a\udc80")


@pytest.mark.parametrize("package", ["tokenizers", "jinja2"])
def test_a_missing_package_gives_the_command_that_installs_it(tmp_path, monkeypatch, package):
    write_tokenizer(tmp_path, tiny_tokenizer(), chat_template="x")
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(
        ingot.Error, match=rf"package {package}; .*`pip install 'ingot-compiler\[language\]'`"
    ):
        tokenizer_of(tmp_path).encode_chat([{"role": "user", "content": "Hello"}], {})
