"""`ingot.LanguageModel`. docs/reference/language-models.md describes it."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any, NamedTuple, Self, SupportsIndex, TypeVar

from ingot import _native
from ingot._language import hub
from ingot._language.extras import expect_package
from ingot._language.folder import Folder
from ingot._language.gguf_file import GgufFile
from ingot._language.tokenizer import Message, Tokenizer, valid_text
from ingot._native import Error

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_Result = TypeVar("_Result")


class GenerationStatistics(NamedTuple):
    prompt_tokens: int
    # The prompt's tokens that were found in the key-value cache, and so were not computed.
    reused_tokens: int
    generated_tokens: int
    # The tokens that speculation guessed, and those of them that were right.
    drafted_tokens: int
    accepted_tokens: int
    # The time up to the first token, and the time after it.
    prompt_seconds: float
    decoding_seconds: float


class Generation:
    """An iterator of the strings that a model generates, each of whole characters. Dropping it cancels it."""

    def __init__(self, native: _native.Generation, reply_tokenizer: Tokenizer | None) -> None:
        self._native = native
        self._reply_tokenizer = reply_tokenizer
        self.tokens: list[int] = []
        """The tokens so far. The last may be an end token, which has no text."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        while piece := self._native.next():
            text, tokens = piece
            self.tokens += tokens
            if text and self._reply_tokenizer:
                # SentencePiece puts a space before the first word of a reply, which is not part of it.
                if not self._reply_tokenizer.decode(self.tokens).startswith(" "):
                    text = text.removeprefix(" ")
                self._reply_tokenizer = None
            if text:
                return text
        raise StopIteration

    @property
    def finish(self) -> str:
        """One of running, end_token, stop_string, max_tokens, context, cancelled and failed."""
        return self._native.finish().name

    @property
    def statistics(self) -> GenerationStatistics:
        return GenerationStatistics(*self._native.statistics())

    def cancel(self) -> None:
        """Ends the iteration. Any thread may call this."""
        self._native.cancel()


class TokenSequence:
    """A sequence whose tokens the caller chooses. `len` gives the number that have been fed."""

    def __init__(self, model: _native.LanguageModel) -> None:
        self._native = model.start()
        self._vocabulary = model.vocabulary

    def feed(self, tokens: Iterable[SupportsIndex], all_logits: bool = False) -> NDArray[np.float32]:
        """Appends tokens, and returns the logits after the last, or with `all_logits` a row after each."""
        return self._native.feed(_as_tokens(tokens, self._vocabulary), bool(all_logits))

    def __len__(self) -> int:
        return self._native.length()


class LanguageModel:
    """A language model from a Hugging Face folder, a .gguf file or `hf:ORG/NAME`.

    The `precision` is f32, w8, w4, w8a8 or w4a8. By default the weights stay as they are stored. Generations
    that are open at the same time, on one thread or several, are computed in one batch.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        precision: str | None = None,
        target: str = "cpu",
        threads: int | None = None,
        *,
        context: int | None = None,
        cache_dtype: str | None = None,
        cache_tokens: int | None = None,
        architecture: str | os.PathLike[str] | None = None,
        cache: bool = True,
        progress: Callable[[str, int, int], object] | None = None,
    ) -> None:
        path = hub.locate(source)
        files = Folder(path) if path.is_dir() else GgufFile(path)
        # The tokenizer is built while the weights load. If that fails, only what needs text gets the error.
        self._tokenizer = _in_background(lambda: load_tokenizer(files))
        self._native = _native.LanguageModel(
            path,
            precision,
            target,
            threads,
            context,
            cache_dtype,
            cache_tokens,
            architecture,
            cache,
            progress,
        )
        wait([self._tokenizer])
        self._sampling = _recommended_sampling(files)

    @property
    def context(self) -> int:
        """The most tokens of a sequence."""
        return self._native.context

    @property
    def cache_tokens(self) -> int:
        """The capacity of the key-value cache, over all sequences."""
        return self._native.cache_tokens

    @property
    def vocabulary(self) -> int:
        """The number of logits."""
        return self._native.vocabulary

    @property
    def threads(self) -> int:
        return self._native.threads

    @property
    def end_tokens(self) -> list[int]:
        """The tokens that end a generation by default."""
        return self._native.end_tokens

    def tokenize(
        self,
        text: str | Sequence[Message],
        *,
        bos: bool = True,
        template_variables: Mapping[str, object] | None = None,
    ) -> list[int]:
        """Returns the tokens that `generate` makes of a string or of messages.

        With `bos=False`, a string does not get the model's BOS token, so it can continue a sequence.
        """
        if isinstance(text, str):
            return self._tokenizer.result().encode(text, bos)
        if not isinstance(text, list | tuple):
            raise TypeError(f"tokenize takes a string or a list of messages, not {type(text).__name__}")
        return self._tokenizer.result().encode_chat(text, template_variables or {})

    def detokenize(self, tokens: Iterable[SupportsIndex], *, special: bool = False) -> str:
        """Returns the text of tokens. Special tokens are left out, unless `special` is set."""
        return self._tokenizer.result().decode(_as_tokens(tokens, self.vocabulary), special)

    def generate(
        self,
        prompt: str | Sequence[Message] | Iterable[SupportsIndex],
        max_tokens: int | None = None,
        temperature: float | None = None,
        *,
        top_k: int | None = None,
        top_p: float | None = None,
        min_p: float | None = None,
        repetition_penalty: float | None = None,
        presence_penalty: float | None = None,
        frequency_penalty: float | None = None,
        seed: int | None = None,
        stop: str | Sequence[str] | None = None,
        end_tokens: Iterable[SupportsIndex] | None = None,
        speculate: bool = True,
        template_variables: Mapping[str, object] | None = None,
    ) -> Generation:
        """Continues a string or a list of tokens, or replies to messages, each with a role and content.

        A sampling option that is None takes the value that the model recommends. If it recommends none, or
        the temperature is 0, decoding is greedy.
        """
        if isinstance(prompt, bytes | bytearray | Mapping):
            raise TypeError(
                f"a prompt is a string, or a list of messages or tokens, not {type(prompt).__name__}"
            )
        _expect_one_axis(prompt)
        items: Any = prompt if isinstance(prompt, str) else list(prompt)
        is_chat = any(isinstance(item, Mapping) for item in items[:1])
        if is_chat or isinstance(prompt, str):
            items = self.tokenize(items, template_variables=template_variables)
            if not self._native.has_text:
                raise Error(
                    "the model's tokenizer is neither byte-level BPE nor SentencePiece, so Ingot cannot "
                    "stream its text; generate from tokens, with tokenize and detokenize"
                )

        chosen = {
            "temperature": temperature,
            "top_k": top_k,
            "top_p": top_p,
            "min_p": min_p,
            "repetition_penalty": repetition_penalty,
            "presence_penalty": presence_penalty,
            "frequency_penalty": frequency_penalty,
        }
        sampling = {} if temperature == 0 else dict(self._sampling)
        if (top_k, top_p, min_p) != (None, None, None):
            sampling.setdefault("temperature", 1.0)
        sampling |= {name: value for name, value in chosen.items() if value is not None}
        stops = [stop] if isinstance(stop, str) else stop or []
        native = self._native.generate(
            _as_tokens(items, self.vocabulary),
            max_tokens=None if max_tokens is None else operator.index(max_tokens),
            seed=seed,
            stop=[valid_text(text, "a stop string") for text in stops],
            end_tokens=None if end_tokens is None else _as_tokens(end_tokens, self.vocabulary),
            speculate=bool(speculate),
            **sampling,
        )
        return Generation(native, self._tokenizer.result() if is_chat else None)

    def start(self) -> TokenSequence:
        """Returns an empty sequence, whose `feed` takes tokens and returns logits."""
        return TokenSequence(self._native)


def _in_background(work: Callable[[], _Result]) -> Future[_Result]:
    """ThreadPoolExecutor would not do, since it refuses work once the program's main thread has returned."""
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # A panic in the package `tokenizers` is not an Exception.
            future.set_exception(error)

    threading.Thread(target=run).start()
    return future


def load_tokenizer(files: Folder | GgufFile) -> Tokenizer:
    files.expect_tokenizer()
    expect_package("tokenizers", "a language model's text")
    try:
        return files.tokenizer()
    except Error:
        raise
    except Exception as error:  # The package `tokenizers` raises this very class.
        raise Error(f"the tokenizer of {files.path} is damaged: {error}") from error


def _recommended_sampling(files: Folder | GgufFile) -> dict[str, Any]:
    """JSON does not tell 40 from 40.0, so top_k may be either. Other engines write -1 to keep all tokens."""
    sampling = files.sampling()
    for name, value in sampling.items():
        if type(value) not in (int, float) or (name == "top_k" and value % 1 != 0):
            kind = "a whole number" if name == "top_k" else "a number"
            raise Error(f"{files.path} recommends {value!r} for {name}, which must be {kind}")
    return {name: max(int(value), 0) if name == "top_k" else value for name, value in sampling.items()}


def _expect_one_axis(tokens: object) -> None:
    """Tokenizers return arrays of shape [1, n], which NumPy would refuse obscurely."""
    if (shape := getattr(tokens, "shape", None)) is not None and len(shape) != 1:
        raise TypeError(f"an array of tokens must have one axis, and this has the shape {list(shape)}")


def _as_tokens(items: Iterable[SupportsIndex], vocabulary: int) -> list[int]:
    if isinstance(items, str | bytes | bytearray):
        raise TypeError(f"tokens are a list of integers, not {type(items).__name__}; see `tokenize`")
    _expect_one_axis(items)
    tokens = [operator.index(item) for item in items]
    for token in tokens:
        if not 0 <= token < vocabulary:
            raise Error(f"the token {token} is not in the vocabulary, which goes from 0 to {vocabulary - 1}")
    return tokens
