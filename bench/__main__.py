"""Times Ingot beside ONNX Runtime and OpenVINO, on the same files, inputs and threads.

Each suite writes SUITE.json to the folder of results after every measurement.
"""

import argparse
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path

import ingot

from bench import results
from bench.comparison import UnfitError
from bench.engines.sessions import PEERS
from bench.engines.worker import WorkerError
from bench.models import torch_catalog
from bench.models.catalog import CONVOLUTIONAL, HELD_OUT, MAIN, QUANTIZED
from bench.models.operators import CASES
from bench.report import cpu_has, cpu_name
from bench.results import Record, Result
from bench.suites import (
    accuracy,
    bf16,
    contributions,
    decoding,
    int8,
    language,
    latency,
    narrow,
    operators,
    others,
    programs,
    routes,
    scaling,
    serving,
    standalone,
    startup,
    torch_speed,
    training,
    w4,
)
from bench.timing import positive


@dataclass(frozen=True)
class Suite:
    title: str
    models: Sequence[str]
    measure: Callable[..., Result]  # from a model's name, threads, rounds and the options
    report: Callable[[list[Result]], str]
    rounds: int
    threads: Sequence[int] = (1, 2)
    options: Sequence[str] = ()  # the command-line options that `measure` takes by name
    extension: str = ""  # an instruction set extension that the CPU must have
    packages: Sequence[str] = PEERS  # the report states their versions


SUITES = {
    "main": Suite(
        "Batch 1", MAIN, latency.measure, partial(latency.report, mean_goal=1.3, least_goal=1.0), rounds=6
    ),
    "batch": Suite(
        "Batch 8", MAIN, partial(latency.measure, batch=8), partial(latency.report, mean_goal=1.1), rounds=3
    ),
    "held-out": Suite(
        "Further architectures", HELD_OUT, latency.measure, partial(latency.report, mean_goal=1.1), rounds=6
    ),
    "avx2": Suite(
        "Ingot and OpenVINO held to AVX2",
        CONVOLUTIONAL,
        latency.measure_avx2,
        partial(latency.report, mean_goal=1.1),
        rounds=4,
    ),
    "operators": Suite(
        "Single operators, beside ONNX Runtime",
        list(CASES),
        operators.measure,
        operators.report,
        rounds=9,
        threads=[1],
    ),
    "scaling": Suite(
        "Compile time of large graphs",
        scaling.SUBJECTS,
        scaling.measure,
        scaling.report,
        rounds=3,
        threads=[1],
    ),
    "decoding": Suite("GPT-2, one token at a time", ["gpt2"], decoding.measure, decoding.report, rounds=6),
    "language": Suite(
        "Language models, beside llama.cpp",
        list(language.SUBJECTS),
        language.measure,
        language.report,
        rounds=3,
        threads=[2],
        options=["environments"],
        packages=["llama-cpp-python"],
    ),
    "int8": Suite("Quantized to int8", QUANTIZED, int8.measure, int8.report, rounds=5),
    "bf16": Suite("In bfloat16", MAIN, bf16.measure, bf16.report, rounds=6, extension="bf16"),
    "w4": Suite("GPT-2 decoding with 8- and 4-bit weights", ["gpt2"], w4.measure, w4.report, rounds=5),
    "accuracy": Suite(
        "What quantization costs in accuracy",
        accuracy.SUBJECTS,
        accuracy.measure,
        accuracy.report,
        rounds=1,
        threads=[2],
    ),
    "startup": Suite(
        "From process start to first result", MAIN, startup.measure, startup.report, rounds=5, threads=[2]
    ),
    "startup-warm": Suite(
        "From process start to first result, with free memory that the machine has kept",
        MAIN,
        partial(startup.measure, is_warm=True),
        startup.report,
        rounds=5,
        threads=[2],
    ),
    "serving": Suite(
        f"Under the load of {serving.CLIENTS} clients",
        serving.SUBJECTS,
        serving.measure,
        serving.report,
        rounds=6,
        threads=[2],
    ),
    "library": Suite(
        "A stand-alone library beside its module",
        standalone.SUBJECTS,
        standalone.measure,
        standalone.report,
        rounds=8,
    ),
    "passes": Suite(
        "What each pass contributes",
        MAIN,
        contributions.measure,
        contributions.report,
        rounds=3,
        threads=[1],
        options=["passes"],
    ),
    "programs": Suite(
        "Programs in the language, beside PyTorch eager",
        list(programs.INPUTS),
        programs.measure,
        programs.report,
        rounds=6,
        options=["environments"],
    ),
    "others": Suite(
        "PyTorch, IREE and TVM",
        others.SUBJECTS,
        others.measure,
        others.report,
        rounds=3,
        options=["environments"],
    ),
    "torch": Suite(
        "torch.compile with Ingot, beside its default back end, each with and without freezing",
        torch_catalog.SUBJECTS,
        torch_speed.measure,
        torch_speed.report,
        rounds=4,
        options=["environments"],
    ),
    "narrow": Suite(
        "Models in f16 and bf16, beside the same in f32",
        list(narrow.DTYPES),
        narrow.measure,
        narrow.report,
        rounds=5,
        threads=[1],
        options=["environments"],
    ),
    "routes": Suite(
        "One model by way of each format",
        routes.SUBJECTS,
        routes.measure,
        routes.report,
        rounds=5,
        options=["environments"],
    ),
    "training": Suite(
        "A training step, beside PyTorch eager",
        training.SUBJECTS,
        training.measure,
        training.report,
        rounds=6,
        options=["environments"],
    ),
}
USUAL_SUITES = [name for name, suite in SUITES.items() if "environments" not in suite.options]


def run_suite(name: str, arguments: argparse.Namespace, path: Path) -> None:
    """A model that fails is recorded, and does not cost the others their measurements."""
    suite = SUITES[name]
    rounds = arguments.rounds or suite.rounds
    options = {option: getattr(arguments, option) for option in suite.options}
    models = [model for model in suite.models if model in (arguments.models or suite.models)]
    record = Record(
        {"cpu": cpu_name(), "rounds": str(rounds)} | {each: version(each) for each in suite.packages}
    )
    for model, threads in product(models, arguments.threads or suite.threads):
        print(f"{name}: {model}, threads: {threads}", end="", file=sys.stderr, flush=True)
        start = time.perf_counter()
        try:
            record.results.append(suite.measure(model, threads, rounds, **options))
        except (UnfitError, WorkerError, ingot.Error) as error:
            record.failures.append(f"{model}, threads: {threads}: {error}")
        record.save(path)
        print(f" ({time.perf_counter() - start:.0f} s)", file=sys.stderr)


def describe(suite: Suite, record: Record) -> str:
    parts = [f"## {suite.title}", "; ".join(f"{key}: {value}" for key, value in record.setting.items())]
    if record.results:
        parts.append(suite.report(record.results))
    if lacking := [name for name in suite.models if all(name != each.model for each in record.results)]:
        parts.append(f"These figures leave out {', '.join(lacking)}.")
    return "\n\n".join([*parts, *(f"FAILED: {failure}" for failure in record.failures)])


def parse(suites: Mapping[str, Suite]) -> argparse.Namespace:
    listing = "\n".join(f"  {name:14}{suite.title}" for name, suite in suites.items())
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"suites:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    models = list(dict.fromkeys(model for suite in suites.values() for model in suite.models))
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: {' '.join(USUAL_SUITES)}")
    parser.add_argument(
        "--models", nargs="+", choices=models, metavar="MODEL", help="as a suite's report names them"
    )
    parser.add_argument("--threads", nargs="+", type=positive, help="default: the suite's own")
    parser.add_argument("--rounds", type=positive, help="default: the suite's own")
    parser.add_argument(
        "--passes", nargs="+", default=contributions.PASSES, help=f"default: {' '.join(contributions.PASSES)}"
    )
    parser.add_argument("--results", type=Path, default=results.FOLDER, help="default: build/bench")
    parser.add_argument(
        "--environments",
        type=Path,
        default=others.TOOLCHAIN,
        help="holds pytorch, iree, tvm and openvino-genai; default: .toolchain",
    )
    parser.add_argument("--again", action="store_true", help="print the saved results, and measure nothing")
    arguments = parser.parse_args()

    def has_work(name: str) -> bool:
        if arguments.again:
            return bool((arguments.results / f"{name}.json").exists())
        return any(model in suites[name].models for model in arguments.models or models)

    lack = f"results in {arguments.results}" if arguments.again else "such models"
    for name in arguments.suites:
        if name not in suites:
            parser.error(f"there is no suite {name}; there are {', '.join(suites)}")
        if not has_work(name):
            parser.error(f"the suite {name} has no {lack}")
    arguments.suites = arguments.suites or list(filter(has_work, suites if arguments.again else USUAL_SUITES))
    if not arguments.suites:
        parser.error(f"no suite has {lack}")
    return arguments


def main() -> None:
    arguments = parse(SUITES)
    failures = 0
    for name in arguments.suites:
        path = arguments.results / f"{name}.json"
        if not arguments.again:
            if not cpu_has(extension := SUITES[name].extension):
                print(f"The suite {name} is left out, since this CPU has no {extension}.", end="\n\n")
                continue
            run_suite(name, arguments, path)
        record = Record.load(path)
        print(describe(SUITES[name], record), end="\n\n", flush=True)
        failures += len(record.failures)
    if failures:
        sys.exit(f"error: {failures} of the measurements failed")


if __name__ == "__main__":
    main()
