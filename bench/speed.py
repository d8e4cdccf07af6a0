"""Times Ingot beside ONNX Runtime and OpenVINO, on the same files, inputs and threads."""

import argparse
import json
import sys
from dataclasses import asdict, dataclass
from importlib.metadata import version
from statistics import geometric_mean, median

from catalog import EXPORTERS, TIMED_MODELS, Model
from engines import ENGINES, TOLERANCE, relative_error, shapes_of
from inputs import Runner
from report import cpu_name, markdown_table
from timing import median_ratio, positive, take_turns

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
    inputs = model.timed_inputs()
    outputs = {engine: run(inputs) for engine, run in runners.items()}
    first = next(iter(outputs))
    for engine, run in runners.items():
        if (error := relative_error(outputs[first], outputs[engine])) > TOLERANCE:
            sys.exit(
                f"error: {model.name}: {first} and {engine} differ, with a relative error of {error:.1e}"
            )
        if relative_error(run(model.timed_inputs(seed=1)), outputs[engine]) < LEAST_VARIATION:
            sys.exit(f"error: {model.name}: the outputs of {engine} do not vary with the input")


def measure(model: Model, exporter: str, engines: list[str], threads: int, rounds: int) -> Result:
    print(f"timing {model.name}, threads: {threads}", file=sys.stderr)
    inputs = model.timed_inputs()
    runners = {
        engine: ENGINES[engine](model.path(exporter), shapes_of(inputs), threads) for engine in engines
    }
    check(model, runners)
    times = take_turns(runners, inputs, rounds)
    first, *others = engines
    return Result(
        model.name,
        model.weights,
        threads,
        {engine: median(times[engine]) for engine in engines},
        {other: median_ratio(times[other], times[first]) for other in others},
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=TIMED_MODELS, help="default: all that the exporter has"
    )
    parser.add_argument("--exporter", choices=EXPORTERS, default="torchscript")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="the first is rated")
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=6)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    exporter, engines = arguments.exporter, list(dict.fromkeys(arguments.engines))
    names = arguments.models or [name for name, model in TIMED_MODELS.items() if exporter in model.exporters]
    for name in names:
        if not TIMED_MODELS[name].path(exporter).exists():
            parser.error(f"there is no {TIMED_MODELS[name].path(exporter)}")

    results = []
    for threads in arguments.threads:
        group = [measure(TIMED_MODELS[name], exporter, engines, threads, arguments.rounds) for name in names]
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
