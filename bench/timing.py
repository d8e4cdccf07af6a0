"""Timing on a machine whose speed drifts.

In each of several rounds, every rival is timed for a short slot. A ratio is formed within each round, and the
median of those ratios is reported.
"""

import argparse
import time
from collections.abc import Callable, Mapping, Sequence
from statistics import median

from bench.models.inputs import Arrays

Timer = Callable[[], float]  # times one slot, and returns the milliseconds of a call

SLOT_SECONDS = 0.2
PAUSE_SECONDS = 0.15  # idle thread pools spin for a while, and would slow the next rival


def time_calls(call: Callable[[Arrays], object], inputs: Arrays, slot: float = SLOT_SECONDS) -> float:
    """The median time of a call, in milliseconds.

    The first call wakes the threads and refills the caches, so it counts only if it fills the whole slot.
    """
    seconds: list[float] = []
    clock = time.perf_counter
    deadline = clock() + slot
    while (start := clock()) < deadline or not seconds:
        call(inputs)
        seconds.append(clock() - start)
    return 1000 * median(seconds[1:] or seconds)


def time_in_rounds(
    rivals: Mapping[str, Timer], rounds: int, pause: float = PAUSE_SECONDS
) -> dict[str, list[float]]:
    """Returns each rival's milliseconds in each round. A different rival goes first in each."""
    names = list(rivals)
    times: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        leader = number % len(names)
        for name in names[leader:] + names[:leader]:
            time.sleep(pause)
            times[name].append(rivals[name]())
    return times


def median_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> float:
    return median(a / b for a, b in zip(numerators, denominators, strict=True))


def positive(text: str) -> int:
    """Parses a count of threads or of rounds on a command line."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)
