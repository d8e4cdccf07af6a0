"""Reads a Hugging Face folder's tokenizer, chat template and sampling settings, as transformers does."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ingot._language.tokenizer import Tokenizer
from ingot._native import Error

if TYPE_CHECKING:
    import tokenizers

_SAMPLING = ("temperature", "top_k", "top_p", "min_p", "repetition_penalty")
_NAMED_TOKENS = ("bos_token", "eos_token", "unk_token", "pad_token", "sep_token", "cls_token", "mask_token")
_TOKEN_FIELDS = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")


def read_json(path: Path) -> dict[str, Any]:
    """Returns the object in a file, which is empty if there is no file."""
    if not path.is_file():
        return {}
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise Error(f"cannot read {path}: {error}") from None
    if not isinstance(value, dict):
        raise Error(f"{path} does not hold a JSON object")
    return value


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def sampling(self) -> dict[str, Any]:
        config = read_json(self.path / "generation_config.json")
        if not config.get("do_sample"):
            return {}
        return {"temperature": 1.0} | {key: config[key] for key in _SAMPLING if config.get(key) is not None}

    def expect_tokenizer(self) -> None:
        if not (self.path / "tokenizer.json").is_file():
            raise Error(f"{self.path} has no tokenizer.json, so the model takes only tokens")

    def tokenizer(self) -> Tokenizer:
        import tokenizers

        backend = tokenizers.Tokenizer.from_file(str(self.path / "tokenizer.json"))
        backend.no_truncation()
        backend.no_padding()
        config = read_json(self.path / "tokenizer_config.json")
        if "added_tokens_decoder" not in config:
            config |= read_json(self.path / "special_tokens_map.json")
        if self._is_llama_sentencepiece(backend, config):
            _set_space_prefix(backend, config)
        named = {name: _spelling(config[name]) for name in _NAMED_TOKENS if config.get(name)}
        _add_configured_tokens(backend, config, named)
        return Tokenizer(
            backend,
            start=_start_tokens(backend),
            starts_chats=False,
            named_tokens=named,
            chat_template=self._chat_template(config),
        )

    def _is_llama_sentencepiece(self, backend: "tokenizers.Tokenizer", config: dict[str, Any]) -> bool:
        """Mistral and Phi-3 name the same class, but transformers takes their tokenizer.json as it is."""
        return (
            config.get("tokenizer_class") in ("LlamaTokenizer", "LlamaTokenizerFast")
            and getattr(backend.model, "byte_fallback", False)
            and read_json(self.path / "config.json").get("model_type") == "llama"
        )

    def _chat_template(self, config: dict[str, Any]) -> str | None:
        file = self.path / "chat_template.jinja"
        template = file.read_text(encoding="utf-8") if file.is_file() else config.get("chat_template")
        if isinstance(template, list):
            return next((entry["template"] for entry in template if entry["name"] == "default"), None)
        return template


def _spelling(token: str | dict[str, Any]) -> str:
    return token if isinstance(token, str) else str(token["content"])


def _set_space_prefix(backend: "tokenizers.Tokenizer", config: dict[str, Any]) -> None:
    """A space goes before the text. With `legacy`, one goes after each added token too."""
    from tokenizers import decoders, pre_tokenizers

    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    scheme = "never"
    if config.get("add_prefix_space") is not False:
        scheme = "always" if config.get("legacy") else "first"
        steps.append(decoders.Strip(" ", left=1))
    backend.normalizer = None
    backend.pre_tokenizer = pre_tokenizers.Metaspace("▁", prepend_scheme=scheme, split=False)
    backend.decoder = decoders.Sequence(steps)


def _add_configured_tokens(
    backend: "tokenizers.Tokenizer", config: dict[str, Any], named: dict[str, str]
) -> None:
    """tokenizer_config.json may list added tokens that tokenizer.json lacks, or give them other flags."""
    from tokenizers import AddedToken

    listed = sorted(config.get("added_tokens_decoder", {}).items(), key=lambda item: int(item[0]))
    added = [AddedToken(**{key: token[key] for key in _TOKEN_FIELDS if key in token}) for _, token in listed]
    known = {token.content for token in [*backend.get_added_tokens_decoder().values(), *added]}
    extra = config.get("additional_special_tokens") or config.get("extra_special_tokens") or []
    special = [*named.values(), *map(_spelling, extra.values() if isinstance(extra, dict) else extra)]
    added += [AddedToken(text, special=True, normalized=False) for text in special if text not in known]
    backend.add_tokens(added)


def _start_tokens(backend: "tokenizers.Tokenizer") -> list[int]:
    """Returns what the post-processor puts before a text. It alone decides, whatever `add_bos_token` says."""
    encoding = backend.encode("a")
    return list(encoding.ids[: [*encoding.special_tokens_mask, 0].index(0)])
