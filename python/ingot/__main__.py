"""The `ingot` command of the wheel, which is the `main` of the C++ program with more formats."""

import os
import signal
import sys

from ingot import _native
from ingot._compiler import READERS


def main() -> int:
    # Python's handlers would wait for native code to return.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    return _native.command([os.fsencode(argument) for argument in sys.argv], READERS)


if __name__ == "__main__":
    sys.exit(main())
