"""How soon this machine can read so many bytes, doing nothing else: the floor for a step of decoding."""

import ctypes
import mmap
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np

LINE_BYTES = 64
VARIANTS = list(product((1, 2, 4, 8), (0, 16)))  # streams for each thread, and lines to prefetch ahead
PASSES = 3


@cache
def library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("read_memory.c"), Path(folder, "read_memory.so")
        compiler = os.environ.get("CC", "cc")
        subprocess.run(
            [compiler, "-O2", "-march=native", "-shared", "-fPIC", source, "-o", built], check=True
        )
        loaded = ctypes.CDLL(str(built))
    loaded.read_memory.argtypes = [ctypes.c_void_p, *[ctypes.c_size_t] * 3]
    loaded.read_memory.restype = ctypes.c_uint64
    return loaded


class Reader:
    def __init__(self, size: int, threads: int) -> None:
        share = size // threads // LINE_BYTES * LINE_BYTES
        pages = mmap.mmap(-1, threads * share, mmap.MAP_PRIVATE)
        pages.madvise(mmap.MADV_HUGEPAGE)
        words = np.frombuffer(pages, np.uint64)
        # Written, or the pages would all be one page of zeros; and all different, so that none are merged.
        words[:] = np.arange(words.size, dtype=np.uint64)
        self.shares = np.split(words, threads)
        self.total = int(words.sum())
        self.read = library().read_memory

    def time_pass(self, pool: ThreadPoolExecutor, streams: int, ahead: int) -> float:
        start = time.perf_counter()
        sums = [
            pool.submit(self.read, share.ctypes.data, share.nbytes // LINE_BYTES, streams, ahead)
            for share in self.shares
        ]
        total = sum(future.result() for future in sums)
        seconds = time.perf_counter() - start
        assert total % 2**64 == self.total
        return 1000 * seconds

    def time(self) -> float:
        """The milliseconds of the best variant."""
        with ThreadPoolExecutor(len(self.shares)) as pool:
            return min(median(self.time_pass(pool, *variant) for _ in range(PASSES)) for variant in VARIANTS)
