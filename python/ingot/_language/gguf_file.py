"""Builds a tokenizer from a GGUF file's metadata, such that its tokens are those of llama.cpp."""

import functools
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ingot import _native
from ingot._language.pre_tokenizers import PRE_TOKENIZERS, PreTokenizer
from ingot._language.scored_merges import ScoredMerges
from ingot._language.tokenizer import Tokenizer
from ingot._native import Error

if TYPE_CHECKING:
    import tokenizers

_SAMPLING = {
    "temperature": "temp",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "repetition_penalty": "penalty_repeat",
}
_NAMED_TOKENS = {
    "bos_token": "bos_token_id",
    "eos_token": "eos_token_id",
    "eot_token": "eot_token_id",
    "eom_token": "eom_token_id",
    "unk_token": "unknown_token_id",
    "pad_token": "padding_token_id",
}
_SENTENCEPIECE_DEFAULTS = {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


class TokenType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


class GgufFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    @functools.cached_property
    def _settings(self) -> _native.Settings:
        return _native.read_settings(self.path)

    def sampling(self) -> dict[str, Any]:
        stored = {key: self._settings.get(f"general.sampling.{name}") for key, name in _SAMPLING.items()}
        given = {key: value for key, value in stored.items() if value is not None}
        return {"temperature": 1.0} | given if given else {}

    def expect_tokenizer(self) -> None:
        if self._get("model") in (None, "none", "no_vocab"):
            raise Error(f"{self.path} has no tokenizer, so the model takes only tokens")

    def tokenizer(self) -> Tokenizer:
        from tokenizers import AddedToken

        model = self._get("model")
        if model not in ("gpt2", "llama"):
            raise Error(f'{self.path} has a tokenizer of the kind "{model}"; Ingot reads "gpt2" and "llama"')
        pieces = self._list("tokens")
        types = self._list("token_type", len(pieces), TokenType.NORMAL)
        defaults = _SENTENCEPIECE_DEFAULTS if model == "llama" else {}
        ids = {name: self._get(key, defaults.get(key, -1)) for name, key in _NAMED_TOKENS.items()}
        named = {name: pieces[token] for name, token in ids.items() if 0 <= token < len(pieces)}

        vocabulary = {piece: token for token, piece in enumerate(pieces)}
        merge = None
        if model == "llama":
            backend, adds_bos = self._by_characters(vocabulary, named.get("unk_token")), True
            ordinary = {TokenType.NORMAL, TokenType.UNUSED}
            final = {token for token, kind in enumerate(types) if kind not in ordinary}
            merge = ScoredMerges(pieces, vocabulary, self._list("scores", len(pieces), 0.0), final)
        else:
            pre_tokenizer = self._pre_tokenizer()
            backend, adds_bos = self._byte_level(vocabulary, pre_tokenizer), pre_tokenizer.adds_bos

        # Phi-3's added tokens swallow the whitespace after them. GGUF has no key for that.
        is_phi3 = any(name in self._settings.get("general.name", "").lower() for name in ("phi-3", "phi3"))
        added_types = {TokenType.UNKNOWN, TokenType.CONTROL, TokenType.USER_DEFINED}
        end_tokens = {named.get(name) for name in ("eos_token", "eot_token", "eom_token")}
        backend.add_tokens(
            [
                AddedToken(
                    piece,
                    special=kind != TokenType.USER_DEFINED or piece in end_tokens,
                    normalized=False,
                    rstrip=is_phi3 and piece not in ("<unk>", "<s>", "<|endoftext|>"),
                )
                for piece, kind in zip(pieces, types, strict=True)
                if kind in added_types
            ]
        )
        has_bos = "bos_token" in named and self._get("add_bos_token", adds_bos)
        return Tokenizer(
            backend,
            start=[ids["bos_token"]] if has_bos else [],
            starts_chats=True,
            named_tokens=named,
            chat_template=self._settings.get("tokenizer.chat_template"),
            merge=merge,
        )

    def _get(self, key: str, default: object = None) -> Any:
        return self._settings.get(f"tokenizer.ggml.{key}", default)

    def _list(self, key: str, length: int | None = None, default: object = None) -> list[Any]:
        """Returns an array of the tokenizer. One that has a length may be left out of the file."""
        values = self._get(key, None if length is None else [default] * length)
        if not isinstance(values, list) or length not in (None, len(values)):
            raise Error(
                f"{self.path}: tokenizer.ggml.{key} is missing, or is not an array of the right length"
            )
        return values

    def _pre_tokenizer(self) -> PreTokenizer:
        name = self._get("pre") or "default"
        if name not in PRE_TOKENIZERS:
            known = ", ".join(sorted(PRE_TOKENIZERS))
            raise Error(f'{self.path} has the pre-tokenizer "{name}", which is not one of {known}')
        return PRE_TOKENIZERS[name]

    def _byte_level(self, vocabulary: dict[str, int], pre_tokenizer: PreTokenizer) -> "tokenizers.Tokenizer":
        from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

        merges = [tuple(merge.split(" ")) for merge in self._list("merges")]
        backend = Tokenizer(models.BPE(vocabulary, merges, ignore_merges=pre_tokenizer.takes_whole_words))
        splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in pre_tokenizer.patterns]
        to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        backend.pre_tokenizer = pre_tokenizers.Sequence([*splits, to_bytes])
        backend.decoder = decoders.ByteLevel()
        return backend

    def _by_characters(self, vocabulary: dict[str, int], unknown: str | None) -> "tokenizers.Tokenizer":
        """This is SentencePiece before its merges: a token for each character, or for each of its bytes."""
        from tokenizers import Tokenizer, decoders, models, normalizers

        backend = Tokenizer(models.BPE(vocabulary, [], unk_token=unknown, byte_fallback=True))
        encoding: list[Any] = [normalizers.Replace(" ", "▁")]
        decoding = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
        if self._get("add_space_prefix", True):
            encoding.append(normalizers.Prepend("▁"))
            decoding.append(decoders.Strip(" ", left=1))
        backend.normalizer = normalizers.Sequence(encoding)
        backend.decoder = decoders.Sequence(decoding)
        return backend
