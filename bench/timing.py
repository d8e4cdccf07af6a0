"""Timing on a machine whose speed drifts.

Rivals take turns over several rounds. A ratio is formed within each round, and the median of those counts.
"""

import argparse
import time
from collections.abc import Mapping, Sequence
from statistics import median

from inputs import Arrays, Runner

TURN_SECONDS = 0.3
PAUSE_SECONDS = 0.15  # idle thread pools spin for a while, and would slow the next rival
LEAST_RUNS = 3


def take_turn(run: Runner, inputs: Arrays) -> float:
    """The median time of a run, in milliseconds."""
    time.sleep(PAUSE_SECONDS)
    run(inputs)  # wakes the threads and refills the caches
    seconds: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < deadline or len(seconds) < LEAST_RUNS:
        run(inputs)
        seconds.append(time.perf_counter() - start)
    return 1000 * median(seconds)


def take_turns(rivals: Mapping[str, Runner], inputs: Arrays, rounds: int) -> dict[str, list[float]]:
    """Each rival's milliseconds in each round."""
    names = list(rivals)
    times: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        leader = number % len(names)
        for name in names[leader:] + names[:leader]:
            times[name].append(take_turn(rivals[name], inputs))
    return times


def median_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> float:
    return median(a / b for a, b in zip(numerators, denominators, strict=True))


def positive(text: str) -> int:
    """For counts of threads and of rounds on a command line."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)
