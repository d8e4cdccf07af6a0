"""Measures what symbolic dims cost: in time, against the model compiled for the one shape, and in memory,
over 1,000 different shapes.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np

from bench.comparison import TOLERANCE, relative_error
from bench.engines.sessions import load_ingot, shapes_of
from bench.models import inputs
from bench.models.catalog import MODELS
from bench.models.inputs import Arrays, Runner
from bench.report import cpu_name, table_of
from bench.timing import median_ratio, positive, time_in_rounds

MOST_SLOWDOWN = 1.15
MOST_GROWTH_MEGABYTES = 5


@dataclass(frozen=True)
class Subject:
    make_inputs: Callable[..., Arrays]  # from the dims
    timed: tuple[int, ...]
    ranges: tuple[range, ...]  # of each dim, for the walk over 1,000 shapes


SUBJECTS = {
    "minilm": Subject(inputs.sentence_pairs, (1, 128), (range(1, 9), range(1, 126))),
    "resnet50-symbolic": Subject(
        inputs.images, (1, 224, 224), (range(1, 3), range(32, 92, 3), range(32, 107, 3))
    ),
}


@dataclass(frozen=True)
class Result:
    model: str
    threads: int
    fixed_milliseconds: float
    symbolic_milliseconds: float
    slowdown: float
    growth_megabytes: float

    def failures(self) -> list[str]:
        limits = {
            "time": self.slowdown <= MOST_SLOWDOWN,
            "memory": self.growth_megabytes <= MOST_GROWTH_MEGABYTES,
        }
        return [name for name, kept in limits.items() if not kept]

    def row(self) -> dict[str, str]:
        return {
            "model": self.model,
            "over the limit": ", ".join(self.failures()) or "nothing",
            "threads": str(self.threads),
            "fixed ms": f"{self.fixed_milliseconds:.2f}",
            "symbolic ms": f"{self.symbolic_milliseconds:.2f}",
            "ratio": f"{self.slowdown:.2f}",
            "growth MB": f"{self.growth_megabytes:.1f}",
        }


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def growth_megabytes(run: Runner, subject: Subject) -> float:
    """How far resident memory ever rises above what the largest shape needs."""
    shapes = list(product(*subject.ranges))
    largest = subject.make_inputs(*shapes[-1])
    run(largest)
    run(largest)  # malloc maps a large block at first, and takes it from its heap from then on
    start = peak = resident_megabytes()
    for index in np.random.default_rng(0).permutation(len(shapes)):
        # The words stay the same, since with INGOT_MAP_FILES an embedding's rows turn resident when read.
        shaped = shapes_of(subject.make_inputs(*shapes[index]))
        run({name: largest[name][tuple(map(slice, shape))] for name, shape in shaped.items()})
        peak = max(peak, resident_megabytes())
    return peak - start


def measure(name: str, threads: int, rounds: int) -> Result:
    print(f"measuring {name}, threads: {threads}", file=sys.stderr)
    subject, path = SUBJECTS[name], MODELS[name].path("torchscript")
    timed = subject.make_inputs(*subject.timed)
    fixed, symbolic = load_ingot(path, shapes_of(timed), threads), load_ingot(path, {}, threads)
    if (error := relative_error(symbolic.run(timed), fixed.run(timed))) > TOLERANCE:
        sys.exit(f"error: {name}: the two compiled models differ, with a relative error of {error:.1e}")
    times = time_in_rounds(
        {"fixed": partial(fixed.time, timed), "symbolic": partial(symbolic.time, timed)}, rounds
    )
    slowdown = median_ratio(times["symbolic"], times["fixed"])
    growth = growth_megabytes(symbolic.run, subject)
    return Result(name, threads, median(times["fixed"]), median(times["symbolic"]), slowdown, growth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=SUBJECTS, default=SUBJECTS)
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=8)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    results = [
        measure(name, threads, arguments.rounds) for threads in arguments.threads for name in arguments.models
    ]

    if arguments.json:
        print(json.dumps({"cpu": cpu_name(), "results": list(map(asdict, results))}, indent=2))
    else:
        rows = [result.row() for result in results]
        print(f"cpu: {cpu_name()}; ratio limit: {MOST_SLOWDOWN}; growth limit: {MOST_GROWTH_MEGABYTES} MB\n")
        print(table_of(rows, labels=2))
    if failed := sum(bool(result.failures()) for result in results):
        sys.exit(f"error: {failed} of {len(results)} measurements are over a limit")


if __name__ == "__main__":
    main()
