"""`ingot chat` and `ingot generate`. The C++ command parses their flags, and reports what they raise."""

import contextlib
import inspect
import re
import signal
import sys
from collections.abc import Iterator
from typing import Any

from ingot._language.model import Generation, GenerationStatistics, LanguageModel
from ingot._native import Error

Keywords = dict[str, Any]

_ERASE_LINE = "\r\x1b[K"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def run(command: str, keywords: Keywords) -> None:
    """The keywords are named as the parameters of `LanguageModel` and of its `generate` are."""
    loading = {
        name: keywords.pop(name) for name in inspect.signature(LanguageModel).parameters & keywords.keys()
    }
    if command == "chat":
        system = keywords.pop("system", None)
        _Chat(_load(loading), system, keywords).run()
    else:
        prompt = keywords.pop("prompt")
        prompt = sys.stdin.read() if prompt == "-" else prompt
        _stream(_load(loading).generate(prompt, **keywords), [])


class _Chat:
    """Each line of standard input is a message."""

    def __init__(self, model: LanguageModel, system: str | None, options: Keywords) -> None:
        self._model = model
        self._options = options
        self._system = [] if system is None else [{"role": "system", "content": system}]
        self._history: list[dict[str, str]] = []
        self._is_interactive = sys.stdin.isatty()

    def run(self) -> None:
        # A model that cannot chat, or that takes no system message, fails before the user types.
        self._model.tokenize([*self._system, {"role": "user", "content": "Hello"}])
        if self._is_interactive:
            with contextlib.suppress(ImportError):
                import readline  # noqa: F401 (it gives `input` line editing)
            _note("Ctrl-C stops a reply, and Ctrl-D ends the chat.")
        while True:
            try:
                self._exchange()
            except EOFError:
                return
            except KeyboardInterrupt:
                _note("")
            except Error as error:
                if not self._is_interactive:
                    raise
                _note(f"error: {error}")

    def _exchange(self) -> None:
        line = self._read_line()
        if not line.strip():
            return
        pieces: list[str] = []
        with _keyboard_interrupts():
            kept = self._fitted([*self._history, {"role": "user", "content": line}])
            generation = self._model.generate([*self._system, *kept], **self._options)
            try:
                _stream(generation, pieces)
            finally:
                self._history = [*kept, {"role": "assistant", "content": "".join(pieces)}]

    def _read_line(self) -> str:
        if not self._is_interactive:
            return input().removesuffix("\r")
        with _keyboard_interrupts():
            try:
                if sys.stdout.isatty():
                    return input("> ")
                _note("> ", end="")
                return input()
            except EOFError:
                _note("")
                raise

    def _fitted(self, messages: list[dict[str, str]]) -> list[dict[str, str]]:
        """Drops the oldest exchanges until the reply has `--max-tokens`, or a quarter of the context."""
        context = self._model.context
        room = min(self._options.get("max_tokens", context), context // 4)
        for first in range(0, len(messages), 2):
            length = len(self._model.tokenize([*self._system, *messages[first:]]))
            if length + room <= context:
                break
        if length >= context:
            raise Error(f"the message makes a prompt of {length} tokens, and the context holds {context}")
        if first > 0:
            _note(
                f"The chat has outgrown its {context} tokens, so its oldest {first} messages are forgotten."
            )
        return messages[first:]


@contextlib.contextmanager
def _keyboard_interrupts() -> Iterator[None]:
    """Here Ctrl-C raises KeyboardInterrupt. Elsewhere it ends the process, as it does in every command."""
    earlier = signal.getsignal(signal.SIGINT)
    if earlier is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)


def _load(keywords: Keywords) -> LanguageModel:
    if not sys.stderr.isatty():
        return LanguageModel(**keywords)

    def show(step: str, done: int, total: int) -> None:
        share = f" {100 * done // total}%" if total > 0 else ""
        sys.stderr.write(f"{_ERASE_LINE}{_printable(step)}{share}")
        sys.stderr.flush()

    try:
        return LanguageModel(**keywords, progress=show)
    finally:
        show("", 0, 0)


def _stream(generation: Generation, pieces: list[str]) -> None:
    """Prints the text as it comes, and then the speed. `pieces` keeps the text even if Ctrl-C stops it."""
    try:
        for piece in generation:
            pieces.append(piece)
            _write(piece)
    except KeyboardInterrupt:
        generation.cancel()
    _write("\n")
    if generation.finish == "context":
        _note("The text has reached the end of the context.")
    _note(_speeds(generation.statistics))


def _speeds(statistics: GenerationStatistics) -> str:
    def rate(tokens: int, seconds: float) -> str:
        return f" at {tokens / seconds:.1f} tokens/s" if tokens > 0 and seconds > 0 else ""

    computed = statistics.prompt_tokens - statistics.reused_tokens
    generated = statistics.generated_tokens
    # The first token comes from the prompt's last step.
    return (
        f"[prompt {computed}{rate(computed, statistics.prompt_seconds)}, "
        f"output {generated}{rate(generated - 1, statistics.decoding_seconds)}]"
    )


def _printable(text: str) -> str:
    """Escapes control characters, so that a model cannot send escape sequences to the terminal."""
    return _CONTROL_CHARACTER.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def _write(text: str) -> None:
    shown = _printable(text) if sys.stdout.isatty() else text
    try:
        sys.stdout.buffer.write(shown.encode(sys.stdout.encoding, "backslashreplace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        raise Error(f"cannot write to standard output: {error.strerror}") from None


def _note(text: str, end: str = "\n") -> None:
    print(_printable(text), end=end, file=sys.stderr, flush=True)
