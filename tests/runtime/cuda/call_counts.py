"""What the emulated CUDA driver has been asked to do."""

import ctypes
from contextlib import contextmanager


@contextmanager
def counting(*names):
    """Gives a list that holds, after the block, how often each of these happened in it."""
    count = ctypes.CDLL("libcuda.so.1").emulator_count
    for name in names:
        count(name.encode())
    counts = []
    yield counts
    counts.extend(count(name.encode()) for name in names)
