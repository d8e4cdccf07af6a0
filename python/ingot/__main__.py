"""The `ingot` command of the wheel, which runs the C++ command and adds .pt2 files and language models."""

import os
import signal
import sys

from ingot import _native
from ingot._compiler import READERS


def _run_language_command(name: str, keywords: dict[str, object]) -> None:
    from ingot._language import commands  # The other commands start without it.

    commands.run(name, keywords)


def run(command_line: list[str]) -> int:
    return _native.command(list(map(os.fsencode, command_line)), READERS, _run_language_command)


def main() -> int:
    # These end the process as they do the C++ program: at once, and with no traceback. A job that a shell has
    # put in the background ignores SIGINT, and must go on doing so.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
