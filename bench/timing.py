"""Timing on a machine whose speed drifts.

Rivals take turns over several rounds. A ratio is formed within each round, and the median of those counts.
"""

import argparse
import time
from collections.abc import Callable, Mapping, Sequence
from statistics import median

from bench.models.inputs import Arrays

Turn = Callable[[], float]  # gives milliseconds

TURN_SECONDS = 0.2
PAUSE_SECONDS = 0.15  # idle thread pools spin for a while, and would slow the next rival


def time_calls(call: Callable[[Arrays], object], inputs: Arrays) -> float:
    """The median time of a call, in milliseconds.

    The first call wakes the threads and refills the caches, so it counts only if it fills the whole turn.
    """
    seconds: list[float] = []
    clock = time.perf_counter
    deadline = clock() + TURN_SECONDS
    while (start := clock()) < deadline or not seconds:
        call(inputs)
        seconds.append(clock() - start)
    return 1000 * median(seconds[1:] or seconds)


def take_turns(rivals: Mapping[str, Turn], rounds: int) -> dict[str, list[float]]:
    """Each rival's milliseconds in each round. They take it in turn to go first."""
    names = list(rivals)
    times: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        leader = number % len(names)
        for name in names[leader:] + names[:leader]:
            time.sleep(PAUSE_SECONDS)
            times[name].append(rivals[name]())
    return times


def median_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> float:
    return median(a / b for a, b in zip(numerators, denominators, strict=True))


def positive(text: str) -> int:
    """For counts of threads and of rounds on a command line."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)
