"""The suite that times Ingot beside OpenVINO when both may compute in bfloat16."""

from functools import partial

import ingot

from bench.comparison import TOLERANCES, check_variation, check_within, relative_error
from bench.engines.sessions import Session, load_onnxruntime, load_openvino, shapes_of
from bench.models.catalog import MODELS
from bench.report import figure, table_of
from bench.results import Result, by_threads
from bench.suites.latency import summarize
from bench.timing import time_in_rounds


def measure(name: str, threads: int, rounds: int) -> Result:
    model = MODELS[name]
    path, inputs = model.path(), model.timed_inputs()
    shapes = shapes_of(inputs)
    rivals = {
        "ingot": Session(ingot.compile(path, "cpu", shapes, "bf16", threads=threads).run),
        "openvino": load_openvino(path, shapes, threads, "bf16"),
    }
    exact = load_onnxruntime(path, shapes, threads).run(inputs)
    errors = {engine: relative_error(rival.run(inputs), exact) for engine, rival in rivals.items()}
    # Random weights can amplify any engine's rounding past the usual bound.
    check_within("ingot", errors["ingot"], max(TOLERANCES["bf16"], errors["openvino"]))
    check_variation(rivals["ingot"].run(inputs), rivals["ingot"].run(model.timed_inputs(seed=1)))
    times = time_in_rounds({engine: partial(rival.time, inputs) for engine, rival in rivals.items()}, rounds)
    scores = {engine: {"error": error} for engine, error in errors.items()}
    return Result(name, threads, times, errors["ingot"], scores=scores)


def report(results: list[Result]) -> str:
    rows, verdicts = [], []
    for threads, group in by_threads(results).items():
        speedups = [result.speedup(["openvino"]) for result in group]
        rows += [
            {"model": result.model, "threads": str(threads)}
            | {f"{engine} ms": figure(result.milliseconds(engine)) for engine in result.rounds}
            | {"speed-up": f"{speedup:.2f}"}
            | {f"{engine} error": f"{scores['error']:.1e}" for engine, scores in result.scores.items()}
            for result, speedup in zip(group, speedups, strict=True)
        ]
        summary, judged = summarize(speedups, threads, mean_goal=1, least_goal=1)
        rows += summary
        verdicts += judged
    return "\n".join([table_of(rows), "", *verdicts])
