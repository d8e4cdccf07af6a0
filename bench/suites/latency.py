"""The suites that time one run of a model beside the peers."""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from statistics import geometric_mean

from bench.comparison import TOLERANCE, check_agreement, check_variation
from bench.engines.sessions import LOADERS, PEERS, Session, load_ingot, shapes_of
from bench.engines.worker import Worker
from bench.models.catalog import Model, for_batch
from bench.report import figure, table_of, verdict
from bench.results import Result, by_threads
from bench.timing import time_in_rounds

MOST_COMPILE_SECONDS = 10


def check_and_time(
    model: Model, batch: int, rivals: Mapping[str, Session | Worker], rounds: int
) -> tuple[dict[str, list[float]], float]:
    """Each rival's times, and the first one's error. The runs that check them also warm them up."""
    inputs = model.timed_inputs(batch)
    outputs = {name: rival.run(inputs) for name, rival in rivals.items()}
    error = check_agreement(outputs)
    check_variation(outputs["ingot"], rivals["ingot"].run(model.timed_inputs(batch, seed=1)))
    return time_in_rounds(
        {name: partial(rival.time, inputs) for name, rival in rivals.items()}, rounds
    ), error


def measure_against(
    peers: Mapping[str, Session | Worker], name: str, threads: int, rounds: int, batch: int, target: str
) -> Result:
    model = for_batch(name, batch)
    start = time.perf_counter()
    ours = load_ingot(model.path(), shapes_of(model.timed_inputs(batch)), threads, target)
    figures = {"compile seconds": time.perf_counter() - start}
    return Result(name, threads, *check_and_time(model, batch, {"ingot": ours, **peers}, rounds), figures)


def measure(name: str, threads: int, rounds: int, batch: int = 1) -> Result:
    model = for_batch(name, batch)
    shapes = shapes_of(model.timed_inputs(batch))
    peers = {peer: LOADERS[peer](model.path(), shapes, threads) for peer in PEERS}
    return measure_against(peers, name, threads, rounds, batch, "cpu")


def measure_avx2(name: str, threads: int, rounds: int) -> Result:
    """oneDNN reads its limit once in a process, so OpenVINO gets a process of its own."""
    model = for_batch(name, 1)
    with Worker(sys.executable, {"ONEDNN_MAX_CPU_ISA": "AVX2"}) as peer:
        peer.load(LOADERS["openvino"], model.path(), shapes_of(model.timed_inputs()), threads)
        return measure_against({"openvino": peer}, name, threads, rounds, 1, "x86-64-v3")


def speedup(result: Result) -> float:
    return result.speedup(peer for peer in PEERS if peer in result.rounds)


def check_error(results: Sequence[Result]) -> str:
    worst = max(result.error for result in results)
    return verdict(f"relative error within {TOLERANCE:.0e}", f"{worst:.1e}", worst <= TOLERANCE)


def summarize(
    speedups: Iterable[float], threads: int, mean_goal: float, least_goal: float | None = None
) -> tuple[list[dict[str, str]], list[str]]:
    """The rows that end a group of speed-ups, and the verdicts on them."""
    ordered = sorted(speedups)
    summaries = [
        ("geometric mean", geometric_mean(ordered), mean_goal),
        ("the same without the best", geometric_mean(ordered[:-1] or ordered), None),
        ("minimum", ordered[0], least_goal),
    ]
    rows = [
        {"model": f"**{label}**", "threads": str(threads), "speed-up": f"**{value:.2f}**"}
        for label, value, _ in summaries
    ]
    return rows, [
        verdict(f"{label} of at least {goal}, threads: {threads}", f"{value:.3f}", value >= goal)
        for label, value, goal in summaries
        if goal is not None
    ]


def report(results: list[Result], mean_goal: float, least_goal: float | None = None) -> str:
    rows, verdicts = [], []
    for threads, group in by_threads(results).items():
        for result in group:
            rows.append(
                {"model": result.model, "threads": str(threads)}
                | {f"{engine} ms": figure(result.milliseconds(engine)) for engine in result.rounds}
                | {"speed-up": f"{speedup(result):.2f}", "error": f"{result.error:.1e}"}
                | {"compile s": f"{result.figures['compile seconds']:.1f}"}
            )
        summary, judged = summarize(map(speedup, group), threads, mean_goal, least_goal)
        rows += summary
        verdicts += judged
    slowest = max(result.figures["compile seconds"] for result in results)
    verdicts += [
        check_error(results),
        verdict(
            f"compiles under {MOST_COMPILE_SECONDS} s", f"{slowest:.1f} s", slowest < MOST_COMPILE_SECONDS
        ),
    ]
    return "\n".join([table_of(rows), "", *verdicts])
