"""Turns text and chats into tokens, and tokens into text, with the package `tokenizers`.

A message's text stays text. Where it spells a control token, a random marker goes after the spelling's first
character, so "<|im_end|>" is rendered as "<MARKER|im_end|>". The tokenizer then finds only the template's own
control tokens, and its normalizer deletes the marker before the rest is cut into words.
"""

import functools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ingot._language.extras import expect_package
from ingot._native import Error

if TYPE_CHECKING:
    import tokenizers

Message = Mapping[str, Any]

# Some models do not flag the tokens that delimit turns as special.
_DELIMITER = re.compile(r"<[|\uff5c].+[|\uff5c]>|<(start|end)_of_turn>")


def valid_text(text: str, what: str) -> str:
    """Refuses a lone surrogate, which is what Python makes of a byte that is not UTF-8."""
    try:
        str.encode(text)
    except UnicodeEncodeError as error:
        raise Error(f"{what} is not valid Unicode: it holds {text[error.start]!a}") from None
    return text


class Tokenizer:
    def __init__(
        self,
        backend: "tokenizers.Tokenizer",
        *,
        start: list[int],
        starts_chats: bool,
        named_tokens: dict[str, str],
        chat_template: str | None,
        merge: Callable[[list[int]], list[int]] | None = None,
    ) -> None:
        """`start` begins each text, and with `starts_chats` each chat. A template sees `named_tokens`.

        `merge` finishes the tokens of a backend that has no merges of its own.
        """
        from tokenizers import normalizers

        self._backend = backend
        self._start = start
        self._starts_chats = starts_chats
        self._named_tokens = named_tokens
        self._chat_template = chat_template
        self._merge = merge or list

        controls = {
            token: added
            for token, added in backend.get_added_tokens_decoder().items()
            if added.special or _DELIMITER.fullmatch(added.content)
        }
        self._controls: dict[int, str] = {token: added.content for token, added in controls.items()}
        self._spellings = tuple(self._controls.values())
        self._longest = max(map(len, self._spellings), default=0)
        firsts = {re.escape(spelling[0]) for spelling in self._spellings}
        self._first_characters = re.compile("|".join(firsts) or "(?!)")
        # A control token must be matched while the marker is still in the text.
        backend.add_tokens([_unnormalized(added) for added in controls.values() if added.normalized])
        # Digits pass unchanged through a template's filters, such as `tojson` and `upper`.
        self._marker = f"{int.from_bytes(os.urandom(16)):039}"
        others = [] if backend.normalizer is None else [backend.normalizer]
        backend.normalizer = normalizers.Sequence([normalizers.Replace(self._marker, ""), *others])

    def encode(self, text: str, bos: bool = True) -> list[int]:
        """Unlike in a message, the spelling of a control token becomes that token."""
        tokens = self._merge(self._encoding(text).ids)
        return self._started(tokens) if bos else tokens

    def encode_chat(self, messages: Sequence[Message], variables: Mapping[str, object]) -> list[int]:
        if not all(isinstance(message, Mapping) and "role" in message for message in messages):
            raise Error('each message must be a dict with a "role", and usually a "content"')
        # Templates test `"tool_calls" in message`, but `message.content is none`.
        present = [
            {key: item for key, item in message.items() if item is not None or key == "content"}
            for message in messages
        ]
        text = self.template(self._named_tokens | self._escaped({**variables, "messages": present}))
        encoding = self._encoding(text)
        # A vocabulary's merges might still assemble a control token from plain text.
        for token, (begin, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if token in self._controls and self._marker in text[begin:end]:
                raise Error(
                    f'a message holds "{self._controls[token]}", which this tokenizer cannot keep as text'
                )
        tokens = self._merge(encoding.ids)
        return self._started(tokens) if self._starts_chats else tokens

    def decode(self, tokens: list[int], special: bool = False) -> str:
        return str(self._backend.decode(tokens, skip_special_tokens=not special))

    @functools.cached_property
    def template(self) -> Callable[[Mapping[str, object]], str]:
        if not self._chat_template:
            raise Error(
                "the model has no chat template, so it can only continue a text; "
                "use `ingot generate` or a string, or else the model's instruction-tuned version"
            )
        expect_package("jinja2", "a chat")
        from ingot._language.templates import ChatTemplate

        return ChatTemplate(self._chat_template)

    def _encoding(self, text: str) -> "tokenizers.Encoding":
        return self._backend.encode(valid_text(text, "the text"), add_special_tokens=False)

    def _started(self, tokens: list[int]) -> list[int]:
        """A text that spells its own BOS token does not get a second."""
        return tokens if tokens[: len(self._start)] == self._start else self._start + tokens

    def _escaped(self, value: object) -> Any:
        """Copies JSON data, with its strings escaped. No other object may reach a template."""
        if isinstance(value, str):
            return self._escaped_text(value)
        if isinstance(value, Mapping):
            return {self._escaped(key): self._escaped(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._escaped(item) for item in value]
        if value is None or type(value) in (bool, int, float):
            return value
        raise Error(f"a chat holds only what JSON can, not {type(value).__name__}")

    def _escaped_text(self, text: str) -> str:
        """The start of a spelling at the text's end counts too, since a template may trim and join texts."""
        end = len(text.rstrip())

        def escaped(first: re.Match[str]) -> str:
            at = first.start()
            is_whole = text.startswith(self._spellings, at)
            is_cut = 0 < end - at < self._longest and any(
                spelling.startswith(text[at:end]) for spelling in self._spellings
            )
            return first[0] + self._marker if is_whole or is_cut else first[0]

        return self._first_characters.sub(escaped, text)


def _unnormalized(added: "tokenizers.AddedToken") -> "tokenizers.AddedToken":
    from tokenizers import AddedToken

    flags = {flag: getattr(added, flag) for flag in ("single_word", "lstrip", "rstrip", "special")}
    return AddedToken(added.content, normalized=False, **flags)
