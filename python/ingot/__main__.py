"""The `ingot` command of the wheel, which is the `main` of the C++ program."""

import os
import signal
import sys

from ingot import _native


def main() -> int:
    # Python's handlers would wait for native code to return.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    return _native.command([os.fsencode(argument) for argument in sys.argv])


if __name__ == "__main__":
    sys.exit(main())
