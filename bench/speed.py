"""Times Ingot beside ONNX Runtime and OpenVINO, on the same files, inputs and threads.

A machine's speed drifts, so the engines take turns over several rounds. A ratio is formed within each
round, and the median of those is reported.
"""

import argparse
import json
import sys
import time
from dataclasses import asdict, dataclass
from importlib.metadata import version
from statistics import geometric_mean, median

from catalog import EXPORTERS, MODELS, Arrays, Model
from engines import ENGINES, TOLERANCE, Runner, relative_error, shapes_of
from report import cpu_name, markdown_table

TURN_SECONDS = 0.3
PAUSE_SECONDS = 0.15  # idle thread pools spin for a while, and would slow the next engine
LEAST_RUNS = 3
LEAST_VARIATION = 100 * TOLERANCE


@dataclass(frozen=True)
class Result:
    model: str
    weights: str
    threads: int
    milliseconds: dict[str, float]
    speedups: dict[str, float]  # of the first engine over each of the others


def check(model: Model, runners: dict[str, Runner]) -> None:
    """Refuses to time engines that disagree, or whose outputs are so constant that agreeing means nothing."""
    inputs = model.inputs()
    outputs = {engine: run(inputs) for engine, run in runners.items()}
    first = next(iter(outputs))
    for engine, run in runners.items():
        if (error := relative_error(outputs[first], outputs[engine])) > TOLERANCE:
            sys.exit(
                f"error: {model.name}: {first} and {engine} differ, with a relative error of {error:.1e}"
            )
        if relative_error(run(model.inputs(seed=1)), outputs[engine]) < LEAST_VARIATION:
            sys.exit(f"error: {model.name}: the outputs of {engine} do not vary with the input")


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


def measure(model: Model, exporter: str, engines: list[str], threads: int, rounds: int) -> Result:
    print(f"timing {model.name}, threads: {threads}", file=sys.stderr)
    inputs = model.inputs()
    runners = {
        engine: ENGINES[engine](model.path(exporter), shapes_of(inputs), threads) for engine in engines
    }
    check(model, runners)
    times: dict[str, list[float]] = {engine: [] for engine in engines}
    for number in range(rounds):
        leader = number % len(engines)
        for engine in engines[leader:] + engines[:leader]:
            times[engine].append(take_turn(runners[engine], inputs))
    first, *others = engines
    return Result(
        model.name,
        model.weights,
        threads,
        {engine: median(times[engine]) for engine in engines},
        {other: median(a / b for a, b in zip(times[other], times[first], strict=True)) for other in others},
    )


def summarize(results: list[Result]) -> Result:
    def means(rows: list[dict[str, float]]) -> dict[str, float]:
        return {engine: geometric_mean(row[engine] for row in rows) for engine in rows[0]}

    milliseconds = means([result.milliseconds for result in results])
    speedups = means([result.speedups for result in results])
    return Result("geometric mean", "", results[0].threads, milliseconds, speedups)


def tabulate(results: list[Result], engines: list[str]) -> str:
    header = ["model", "weights", "threads", *(f"{engine} ms" for engine in engines)]
    header += [f"speed-up over {engine}" for engine in engines[1:]]
    rows = [
        [result.model, result.weights, str(result.threads)]
        + [f"{figure:.2f}" for figure in (*result.milliseconds.values(), *result.speedups.values())]
        for result in results
    ]
    return markdown_table(header, rows, labels=2)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, help="default: all that the exporter has")
    parser.add_argument("--exporter", choices=EXPORTERS, default="torchscript")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="the first is rated")
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=6)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    exporter, engines = arguments.exporter, list(dict.fromkeys(arguments.engines))
    names = arguments.models or [name for name, model in MODELS.items() if exporter in model.exporters]
    for name in names:
        if not MODELS[name].path(exporter).exists():
            parser.error(f"there is no {MODELS[name].path(exporter)}")

    results = []
    for threads in arguments.threads:
        group = [measure(MODELS[name], exporter, engines, threads, arguments.rounds) for name in names]
        results += [*group, summarize(group)]

    setting = {"cpu": cpu_name(), "exporter": exporter, "rounds": arguments.rounds}
    setting |= {engine: version(engine) for engine in engines if engine != "ingot"}
    if arguments.json:
        print(json.dumps({**setting, "results": list(map(asdict, results))}, indent=2))
    else:
        print("; ".join(f"{key}: {value}" for key, value in setting.items()), end="\n\n")
        print(tabulate(results, engines))


if __name__ == "__main__":
    main()
