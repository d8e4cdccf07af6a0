"""The suite that times Ingot on one model that comes in by each route, beside its ONNX file.

TOSA's and TFLite's files are those that `./dev check tosa` and `./dev check tflite` have converted. TFLite's
is Keras's build of the same architecture, with weights of its own, so it is not compared with the others'
outputs.
"""

from functools import partial
from pathlib import Path

import numpy as np

from bench.comparison import check_agreement, check_variation
from bench.engines.sessions import Session, load_ingot, shapes_of
from bench.engines.torch_routes import Route, by_compile, by_export, load_workers
from bench.engines.worker import Worker
from bench.models.catalog import FOLDER, MODELS
from bench.models.inputs import Arrays
from bench.report import figure, table_of, verdict
from bench.results import Result
from bench.suites.latency import check_error
from bench.timing import Timer, time_in_rounds

SUBJECTS = ("resnet18", "mobilenetv2", "minilm", "bert")
FROM_PYTORCH: dict[str, Route] = {
    "torch.export": by_export,
    "torch.compile": by_compile,
    "torch.compile, modules unguarded": partial(by_compile, guards_modules=False),
}
MOST_SLOWDOWN = 1.1


def load_converted(path: Path, threads: int) -> Session:
    """A classifier, whatever the converter has named its input and its output."""
    import ingot

    model = ingot.compile(path, threads=threads, cache=False)
    return Session(lambda arrays: model(*arrays.values()), lambda logits: {"logits": logits})


def channels_last(arrays: Arrays) -> Arrays:
    return {name: np.ascontiguousarray(np.moveaxis(array, 1, -1)) for name, array in arrays.items()}


def measure(name: str, threads: int, rounds: int, environments: Path) -> Result:
    model = MODELS[name]
    inputs, others = model.timed_inputs(), model.timed_inputs(seed=1)
    rivals: dict[str, Session | Worker] = {"onnx": load_ingot(model.path(), shapes_of(inputs), threads)}
    rivals |= load_workers(model, FROM_PYTORCH, threads, environments)
    if (path := FOLDER / f"{name}.tosa.mlirbc").exists():
        rivals["tosa"] = load_converted(path, threads)
    outputs = {route: rival.run(inputs) for route, rival in rivals.items()}
    error = check_agreement(outputs)
    check_variation(outputs["onnx"], rivals["onnx"].run(others))
    timers: dict[str, Timer] = {route: partial(rival.time, inputs) for route, rival in rivals.items()}
    if (path := FOLDER / f"{name}.tflite").exists():
        keras, pixels = load_converted(path, threads), channels_last(inputs)
        check_variation(keras.run(pixels), keras.run(channels_last(others)))
        timers["tflite"] = partial(keras.time, pixels)
    return Result(name, threads, time_in_rounds(timers, rounds), error)


def slowdowns(result: Result) -> dict[str, float]:
    return {route: result.speedup([route], ours="onnx") for route in result.rounds if route != "onnx"}


def report(results: list[Result]) -> str:
    rows = [
        {"model": result.model, "threads": str(result.threads)}
        | {"onnx ms": figure(result.milliseconds("onnx"))}
        | {route: f"{ratio:.2f}" for route, ratio in slowdowns(result).items()}
        for result in results
    ]
    verdicts = []
    for route in (*FROM_PYTORCH, "tosa", "tflite"):
        if ratios := [slowdowns(result)[route] for result in results if route in result.rounds]:
            goal = f"{route} takes at most {MOST_SLOWDOWN} times as long as ONNX"
            verdicts.append(verdict(goal, f"{max(ratios):.2f}", max(ratios) <= MOST_SLOWDOWN))
        else:
            verdicts.append(
                f"- {route} is left out, since `./dev check {route}` has converted none of these models"
            )
    return "\n".join([table_of(rows), "", *verdicts, check_error(results)])
