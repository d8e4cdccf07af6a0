"""The suite that times the compiler on large graphs, at their usual size and at ten times that.

Compile time is processor time, summed over the compiler's threads, so it does not depend on how many cores
are free. Each graph also runs beside ONNX Runtime, at its usual size.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import ingot
import onnx

from bench.comparison import check_agreement
from bench.engines.sessions import Session, load_onnxruntime
from bench.models.inputs import Arrays
from bench.models.large_graphs import GRAPHS
from bench.report import figure, table_of, verdict
from bench.results import Result
from bench.suites.latency import check_error
from bench.timing import time_in_rounds

SUBJECTS = list(GRAPHS)
FACTOR = 10
MOST_SECONDS = 3
MOST_GROWTH = 1.5 * FACTOR


def save(name: str, size: int, path: Path) -> Arrays:
    """Returns inputs for the saved model."""
    model, inputs = GRAPHS[name].build(size)
    onnx.save(model, path)
    return inputs


def timed_compile(path: Path, threads: int) -> tuple[Session, float]:
    """Returns the model and the seconds that it took. Its dims stay symbolic."""
    start = time.process_time()
    model = ingot.compile(path, threads=threads, cache=False)
    return Session(model.run), time.process_time() - start


def measure(name: str, threads: int, rounds: int) -> Result:
    size = GRAPHS[name].usual_size
    with tempfile.TemporaryDirectory() as folder:
        tiny, usual, large = (Path(folder, f"{stem}.onnx") for stem in ("tiny", "usual", "large"))
        save(name, 2, tiny)
        inputs = save(name, size, usual)
        save(name, FACTOR * size, large)
        timed_compile(tiny, threads)  # The first compile of a process loads LLVM.
        ours, seconds = timed_compile(usual, threads)
        figures = {"size": size, "seconds": seconds, "large seconds": timed_compile(large, threads)[1]}
        sessions = {"ingot": ours, "onnxruntime": load_onnxruntime(usual, {}, threads)}
    error = check_agreement({engine: session.run(inputs) for engine, session in sessions.items()})
    timers = {engine: partial(session.time, inputs) for engine, session in sessions.items()}
    return Result(name, threads, time_in_rounds(timers, rounds), error, figures)


def growth(result: Result) -> float:
    return result.figures["large seconds"] / result.figures["seconds"]


def report(results: list[Result]) -> str:
    rows = [
        {
            "graph": result.model,
            "size": f"{result.figures['size']:.0f}",
            "compile s": figure(result.figures["seconds"]),
            f"at {FACTOR} times the size": figure(result.figures["large seconds"]),
            "growth": f"{growth(result):.1f}",
        }
        | {f"{engine} ms": figure(result.milliseconds(engine)) for engine in result.rounds}
        | {"speed-up": f"{result.speedup(['onnxruntime']):.2f}"}
        for result in results
    ]
    slowest = max(result.figures["seconds"] for result in results)
    steepest = max(map(growth, results))
    least = min(result.speedup(["onnxruntime"]) for result in results)
    verdicts = [
        verdict(f"each compiles in under {MOST_SECONDS} s", f"{slowest:.2f}", slowest < MOST_SECONDS),
        verdict(f"growth of at most {MOST_GROWTH:.0f}", f"{steepest:.1f}", steepest <= MOST_GROWTH),
        verdict("each runs at least as fast as in ONNX Runtime", f"{least:.2f}", least >= 1),
    ]
    return "\n".join([table_of(rows), "", *verdicts, check_error(results)])
