"""Times the compiler on Llamas that differ only in their number of layers.

They are narrow, so that reading their weights takes next to no time. They have the formats of Q4_K_M.
Compile time is processor time, summed over the compiler's threads, as in the suite `scaling`.
"""

import time
from functools import partial
from pathlib import Path

import ingot

from bench.models.gguf_files import narrow_llama
from bench.report import table_of, verdict
from bench.results import Result
from bench.timing import time_in_rounds

SUBJECTS = ["layers"]
FEW, MANY = 16, 64
MOST_GROWTH = 1.5


def time_compile(path: Path, threads: int) -> float:
    start = time.process_time()
    ingot.LanguageModel(path, threads=threads, cache=False)
    return 1000 * (time.process_time() - start)


def measure(name: str, threads: int, rounds: int) -> Result:
    timers = {str(layers): partial(time_compile, narrow_llama(layers), threads) for layers in (FEW, MANY)}
    return Result(name, threads, time_in_rounds(timers, rounds))


def report(results: list[Result]) -> str:
    rows, verdicts = [], []
    for result in results:
        rows += [
            {
                "layers": layers,
                "threads": str(result.threads),
                "processor seconds to compile": f"{result.milliseconds(layers) / 1000:.2f}",
            }
            for layers in result.rounds
        ]
        growth = result.speedup([str(MANY)], str(FEW))
        goal = f"{MANY} layers compile in at most {MOST_GROWTH} times the time of {FEW}"
        verdicts.append(verdict(f"{goal}, threads: {result.threads}", f"{growth:.2f}", growth <= MOST_GROWTH))
    return "\n".join([table_of(rows), "", *verdicts])
