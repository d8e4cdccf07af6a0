"""`ingot chat` and `ingot generate`. The C++ command parses their flags, and reports what they raise."""

import contextlib
import inspect
import io
import os
import re
import signal
import sys
from pathlib import Path
from typing import Any

from ingot._language.model import Generation, GenerationStatistics, LanguageModel
from ingot._native import Error

Keywords = dict[str, Any]

_ERASE_LINE = "\r\x1b[K"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def run(command: str, keywords: Keywords) -> None:
    """Each keyword is a parameter of `LanguageModel` or of its `generate`, or is `system` or `prompt`."""
    _prepare_streams()
    parameters = inspect.signature(LanguageModel).parameters
    loading = {name: keywords.pop(name) for name in parameters if name in keywords}
    if command == "chat":
        system = keywords.pop("system", None)
        _Chat(_load(loading), system, keywords).run()
    else:
        prompt = keywords.pop("prompt")
        prompt = sys.stdin.read() if prompt == "-" else prompt
        _stream(_load(loading).generate(prompt, **keywords), [])


def _prepare_streams() -> None:
    # Python has None for a stream that was closed, as by `2>&-`.
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("r+"))  # noqa: SIM115 (it stays open)
    # A bad byte then fails the message that holds it, and not whichever lines are read with it.
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="surrogateescape")


class _Chat:
    """Each line of standard input is a message."""

    def __init__(self, model: LanguageModel, system: str | None, options: Keywords) -> None:
        self._model = model
        self._options = options
        self._system = [] if system is None else [{"role": "system", "content": system}]
        self._history: list[dict[str, str]] = []

    def run(self) -> None:
        # A model that cannot chat, or that takes no system message, fails before the user types.
        self._model.tokenize([*self._system, {"role": "user", "content": "Hello"}])
        if sys.stdin.isatty():
            self._run_on_terminal()
        else:
            for line in sys.stdin:
                self._reply(line.rstrip("\r\n"))

    def _run_on_terminal(self) -> None:
        """Here neither an error nor Ctrl-C ends the process, as they do in every other command."""
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 (it gives `input` line editing)
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        _note("Ctrl-C stops a reply, and Ctrl-D ends the chat.")
        while True:
            try:
                self._reply(_typed_line())
            except EOFError:
                _note("")
                return
            except KeyboardInterrupt:
                _note("")
            except Error as error:
                _note(f"error: {error}")

    def _reply(self, line: str) -> None:
        if not line.strip():
            return
        kept = self._fitted([*self._history, {"role": "user", "content": line}])
        generation = self._model.generate([*self._system, *kept], **self._options)
        pieces: list[str] = []
        try:
            _stream(generation, pieces)
        finally:
            self._history = [*kept, {"role": "assistant", "content": "".join(pieces)}]

    def _fitted(self, messages: list[dict[str, str]]) -> list[dict[str, str]]:
        """Returns the latest messages, which leave room for the reply.

        Whatever stays after a forgotten message must be computed again. So a full chat shrinks to half
        of the context, and the next turns find their prompts in the key-value cache.
        """

        def length(first: int) -> int:
            return len(self._model.tokenize([*self._system, *messages[first:]]))

        context, last = self._model.context, len(messages) - 1
        if length(0) + min(self._options.get("max_tokens", context), context // 4) <= context:
            return messages
        if (alone := length(last)) >= context:
            raise Error(f"the message makes a prompt of {alone} tokens, and the context holds {context}")
        first = next((first for first in range(0, last, 2) if length(first) <= context // 2), last)
        if first > 0:
            _note(
                f"The chat has outgrown its {context} tokens, so its oldest {first} messages are forgotten."
            )
        return messages[first:]


def _typed_line() -> str:
    if sys.stdout.isatty():
        return input("> ")
    _note("> ", end="")
    return input()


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
