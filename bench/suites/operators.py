"""The suite that times single operators beside ONNX Runtime, at a real model's size and at ten times that."""

from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import onnx

from bench.comparison import TOLERANCE, TOLERANCES, UnfitError, relative_error
from bench.engines.sessions import LOADERS, Session
from bench.models.inputs import Arrays
from bench.models.operators import CASES, Case, one
from bench.report import figure, table_of, verdict
from bench.results import Result, by_threads
from bench.timing import PAUSE_SECONDS, median_ratio, time_calls, time_in_rounds

ENGINES = ("ingot", "onnxruntime")
SCALES = (1, 10)
SLOT_SECONDS = 0.02
MEAN_GOAL, LEAST_GOAL = 1.5, 0.8
# Linear work grows tenfold and quadratic work a hundredfold. Data that leaves a cache costs several times as
# much for each byte, and more where it is first touched, which ONNX Runtime's growth then shows too.
MOST_GROWTH, MOST_RELATIVE_GROWTH = 40, 1.5


def load(case: Case, dtype: str, scale: int, threads: int) -> tuple[dict[str, Session], Arrays]:
    model, inputs = case.build(dtype, scale)
    with TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder) / "case.onnx")
        return {engine: LOADERS[engine](path, {}, threads) for engine in ENGINES}, inputs


@cache
def call_milliseconds(threads: int) -> dict[str, float]:
    """What each engine takes for a model that does next to nothing."""
    sessions, inputs = load(Case("y = Neg(a)", one(1)), "f32", 1, threads)
    return {engine: session.time(inputs) for engine, session in sessions.items()}


def measure(name: str, threads: int, rounds: int) -> Result:
    dtype = name.partition("/")[2]
    times: dict[str, list[float]] = {}
    worst = 0.0
    for scale in SCALES:
        sessions, inputs = load(CASES[name], dtype, scale, threads)
        error = relative_error(*(session.run(inputs) for session in sessions.values()))
        if error > TOLERANCES.get(dtype, TOLERANCE):
            raise UnfitError(f"the engines differ, with a relative error of {error:.1e}")
        worst = max(worst, error)
        timers = {
            f"{engine} {scale}": partial(time_calls, session.call, inputs, SLOT_SECONDS)
            for engine, session in sessions.items()
        }
        times |= time_in_rounds(timers, rounds, PAUSE_SECONDS if threads > 1 else 0)
    return Result(name, threads, times, worst, call_milliseconds(threads))


def work(result: Result, engine: str, scale: int) -> list[float]:
    """The milliseconds in each round without the cost of a call, and never less than that cost."""
    call = result.figures[engine]
    return [max(total - call, call) for total in result.rounds[f"{engine} {scale}"]]


def speedup(result: Result, scale: int) -> float:
    return median_ratio(work(result, "onnxruntime", scale), work(result, "ingot", scale))


def least_speedup(result: Result) -> float:
    return min(speedup(result, scale) for scale in SCALES)


def growth(result: Result, engine: str) -> float:
    return median_ratio(work(result, engine, SCALES[1]), work(result, engine, SCALES[0]))


def row_of(result: Result) -> dict[str, str]:
    return {
        "case": result.model,
        "threads": str(result.threads),
        **{f"{engine} ms": figure(result.milliseconds(f"{engine} 1")) for engine in ENGINES},
        **{f"speed-up at {scale}x": f"{speedup(result, scale):.2f}" for scale in SCALES},
        **{f"{engine} growth": f"{growth(result, engine):.1f}" for engine in ENGINES},
    }


def judge(results: list[Result], threads: int) -> list[str]:
    mean = geometric_mean(speedup(result, scale) for result in results for scale in SCALES)
    slow = [result.model for result in results if least_speedup(result) < LEAST_GOAL]
    steep = [
        result.model
        for result in results
        if growth(result, "ingot") > max(MOST_GROWTH, MOST_RELATIVE_GROWTH * growth(result, "onnxruntime"))
    ]
    subject = f"of {len(results)} cases, threads: {threads}"
    return [
        verdict(f"geometric mean of at least {MEAN_GOAL} {subject}", f"{mean:.2f}", mean >= MEAN_GOAL),
        verdict(f"none under {LEAST_GOAL} {subject}", ", ".join(slow) or "none", not slow),
        verdict(f"none that grows too fast {subject}", ", ".join(steep) or "none", not steep),
    ]


def report(results: list[Result]) -> str:
    """Lists the slowest cases first."""
    ordered = sorted(results, key=least_speedup)
    verdicts = [line for threads, group in by_threads(ordered).items() for line in judge(group, threads)]
    return "\n".join([table_of([row_of(result) for result in ordered]), "", *verdicts])
