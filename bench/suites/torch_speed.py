"""The suite that times torch.compile with Ingot beside torch.compile with its default back end, Inductor.

Both run with their defaults and with their weights frozen. Each of the four has a process of its own, and is
called under no_grad. Inductor's cache is kept in the folder `compiled` beside the models.
"""

from functools import partial
from pathlib import Path

from bench.comparison import check_agreement, check_variation
from bench.engines.torch_routes import by_compile, load_workers
from bench.models.torch_catalog import timed_inputs
from bench.report import figure, table_of
from bench.results import Result, by_threads
from bench.suites.latency import check_error, summarize
from bench.timing import time_in_rounds

GOAL = 1.3
ROUTES = {
    "ingot": partial(by_compile, backend="ingot"),
    "inductor": partial(by_compile, backend="inductor"),
    "ingot frozen": partial(by_compile, backend="ingot", freezes=True),
    "inductor frozen": partial(by_compile, backend="inductor", freezes=True),
}


def measure(name: str, threads: int, rounds: int, environments: Path) -> Result:
    workers, inputs = load_workers(name, ROUTES, threads, environments), timed_inputs(name)
    outputs = {backend: worker.run(inputs) for backend, worker in workers.items()}
    error = check_agreement(outputs)
    check_variation(outputs["ingot"], workers["ingot"].run(timed_inputs(name, seed=1)))
    timers = {backend: partial(worker.time, inputs) for backend, worker in workers.items()}
    return Result(name, threads, time_in_rounds(timers, rounds), error)


def report(results: list[Result]) -> str:
    rows, verdicts = [], []
    for threads, group in by_threads(results).items():
        speedups = [result.speedup(["inductor"]) for result in group]
        frozen = [result.speedup(["inductor frozen"], ours="ingot frozen") for result in group]
        for result, speedup, frozen_speedup in zip(group, speedups, frozen, strict=True):
            rows.append(
                {"model": result.model, "threads": str(threads)}
                | {f"{backend} ms": figure(result.milliseconds(backend)) for backend in result.rounds}
                | {
                    "speed-up": f"{speedup:.2f}",
                    "frozen speed-up": f"{frozen_speedup:.2f}",
                    "error": f"{result.error:.1e}",
                }
            )
        summary, judged = summarize(speedups, threads, GOAL)
        frozen_summary, frozen_judged = summarize(frozen, threads, GOAL)
        rows += [
            row | {"frozen speed-up": other["speed-up"]}
            for row, other in zip(summary, frozen_summary, strict=True)
        ]
        verdicts += [*judged, *(line.replace("- ", "- frozen, ", 1) for line in frozen_judged)]
    return "\n".join([table_of(rows), "", *verdicts, check_error(results)])
