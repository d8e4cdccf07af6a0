"""Tokenizers that are trained on the spot, GGUF files that hold only a tokenizer, and awkward texts."""

import functools
import io
import json
import random

import gguf
import sentencepiece
import tokenizers
from ingot._language.folder import Folder
from ingot._language.gguf_file import GgufFile
from ingot._language.model import load_tokenizer

from tests.helpers.checkpoints import SPECIAL_TOKENS, write_gguf_file

TEXTS = [
    "Hello, world! I'm sure it's John's; they'VE said we'll DON'T.",
    "Größe, naïve café, cafe\u0301, İstanbul, ǅ and Ångström",
    "Привет, мир! приветМир. Γειά Κόσμε",
    "日本語のテキスト、中文文本。한국어 텍스트",
    "مرحبا بالعالم שלום עולם नमस्ते दुनिया สวัสดีชาวโลก ខ្មែរ",
    "🙂 🦙🚀 👨\u200d👩\u200d👧 🇳🇴 ❤\ufe0f e\u20e3",
    "def f(x):\n\tif x >= 10:\n        return [x ** 2, 'a\\n']  # ok\n\n\nprint(f(3))",
    "for (int i = 0; i < n; ++i) { a[i] += b->c | ~d ^ $e; } // camelCase HTTPServer `x`/\n/y",
    "3 33 333 3333 1234567890 3.14159 1,000  42 ½ ²³ ٣٤٥٦",
    " leading",
    "  two, trailing   ",
    "\n \n\n \t\t \r\n\r\n   \n    x" + " " * 37 + "y",
    "no\u00a0break\u2003em\u3000wide\u2028line\u200bzero\x0bv\x0cf\x85n",
    "▁ ▁▁x <s <| |> <0x41>",
    "",
    " ",
]


def texts(count=200):
    """Returns TEXTS, and `count` more that are spliced from their fragments."""
    generator, whole = random.Random(0), " ".join(TEXTS)

    def fragment():
        start = generator.randrange(len(whole))
        return whole[start : start + generator.randint(1, 8)]

    return TEXTS + ["".join(fragment() for _ in range(generator.randint(1, 10))) for _ in range(count)]


def tokenizer_of(path):
    return load_tokenizer(Folder(path) if path.is_dir() else GgufFile(path))


@functools.cache
def byte_level_bpe():
    """Its merges cross the boundaries of words, so any difference between two pre-tokenizers shows."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=2000,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=tokenizer.pre_tokenizer.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts(400), trainer)
    return tokenizer


@functools.cache
def sentencepiece_bpe(space_prefix=True):
    """It has Llama 2's settings. Rare characters fall back to bytes."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts(400)),
        model_writer=model,
        model_type="bpe",
        vocab_size=900,
        byte_fallback=True,
        character_coverage=0.98,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        add_dummy_prefix=space_prefix,
        num_threads=1,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def byte_level_metadata(pre_tokenizer):
    model = json.loads(byte_level_bpe().to_str())["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    return {
        "model": "gpt2",
        "pre": pre_tokenizer,
        "tokens": tokens,
        "token_type": [
            int(gguf.TokenType.CONTROL if token in SPECIAL_TOKENS else gguf.TokenType.NORMAL)
            for token in tokens
        ],
        "merges": [" ".join(pair) for pair in model["merges"]],
        "bos_token_id": 1,
        "eos_token_id": 2,
    }


def sentencepiece_metadata(space_prefix=True):
    model = sentencepiece_bpe(space_prefix)
    ids = range(model.vocab_size())
    tests = {"UNKNOWN": model.is_unknown, "CONTROL": model.is_control, "BYTE": model.is_byte}
    kinds = [next((kind for kind, test in tests.items() if test(i)), "NORMAL") for i in ids]
    return {
        "model": "llama",
        "tokens": [model.id_to_piece(i) for i in ids],
        "scores": [model.get_score(i) for i in ids],
        "token_type": [int(gguf.TokenType[kind]) for kind in kinds],
        "add_space_prefix": space_prefix,
    }


def gguf_keys(metadata):
    return {f"tokenizer.ggml.{key}": value for key, value in metadata.items()}


def write_vocabulary(path, metadata, chat_template=None, name="vocabulary"):
    """Writes a GGUF file with no tensors. `metadata` has the keys that follow `tokenizer.ggml.`."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(name)
    for key, value in gguf_keys(metadata).items():
        is_id = key.endswith("_id")
        writer.add_key_value(
            key, value, gguf.GGUFValueType.UINT32 if is_id else gguf.GGUFValueType.get_type(value)
        )
    if chat_template:
        writer.add_chat_template(chat_template)
    write_gguf_file(writer)
    return path


def write_tokenizer(folder, tokenizer, **config):
    """Writes a folder with no weights. `config` is its tokenizer_config.json."""
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder
