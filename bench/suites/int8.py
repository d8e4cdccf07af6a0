"""The suite that times models in int8, each engine's quantized by its own tool on the same real samples.

A peer runs in each of its forms, and the fastest counts, however inexact it is.
"""

import tempfile
from functools import cache, partial
from pathlib import Path

import ingot

from bench.comparison import UnfitError, check_within, quantized_bound, relative_error
from bench.engines.quantizers import FAST, NNCF, STATIC
from bench.engines.sessions import PEERS, Session, load_onnxruntime, load_openvino, shapes_of
from bench.models.catalog import MODELS, Model
from bench.models.inputs import Arrays
from bench.models.samples import samples_for
from bench.report import cpu_has, figure, table_of, verdict
from bench.results import Result, by_threads
from bench.suites.latency import summarize
from bench.timing import time_in_rounds

MEAN_GOAL, FLOAT_GOAL, SIZE_GOAL = 1.05, 2, 0.3

FLOAT = "float32 in onnxruntime"
ARRIVED = "ingot on onnxruntime's static file"
ARRIVED_SLACK = 1.5  # times ONNX Runtime's own error on that file


def compile_int8(model: Model, threads: int) -> ingot.Model:
    """The compile cache spares all but the first call the calibration."""
    calibration = samples_for(model).calibration
    shapes = shapes_of(calibration[0])
    return ingot.compile(model.path(), "cpu", shapes, "int8", calibration=calibration, threads=threads)


def module_bytes(compiled: ingot.Model) -> int:
    with tempfile.NamedTemporaryFile(suffix=".ingot") as file:
        compiled.save(file.name)
        return Path(file.name).stat().st_size


@cache
def float_bytes(model: Model) -> dict[str, float]:
    """The module may be the larger, since Winograd's weights are."""
    compiled = ingot.compile(model.path(), shapes=shapes_of(model.timed_inputs()))
    return {"f32 module": module_bytes(compiled), "f32 ONNX file": model.path().stat().st_size}


def load_peers(model: Model, inputs: Arrays, threads: int) -> dict[str, Session]:
    shapes = shapes_of(inputs)
    peers = {FLOAT: load_onnxruntime(model.path(), shapes, threads)}
    for recipe in FAST[model.kind]:
        peers[f"onnxruntime, {recipe.name}"] = load_onnxruntime(recipe.path(model), shapes, threads)
    for rest in ("f32", "bf16") if cpu_has("bf16") else ("f32",):
        peers[f"openvino, the rest in {rest}"] = load_openvino(NNCF.path(model), shapes, threads, rest)
    return peers


def measure(name: str, threads: int, rounds: int) -> Result:
    model = MODELS[name]
    inputs, *_, other_inputs = samples_for(model).evaluation
    compiled = compile_int8(model, threads)
    rivals = {"ingot": Session(compiled.run), **load_peers(model, inputs, threads)}
    exact = rivals[FLOAT].run(inputs)
    errors = {label: relative_error(rival.run(inputs), exact) for label, rival in rivals.items()}
    check_within("ingot", errors["ingot"], quantized_bound(exact, rivals[FLOAT].run(other_inputs)))
    absent = {}
    try:
        arrived = Session(ingot.compile(STATIC.path(model), threads=threads).run)
        errors[ARRIVED] = relative_error(arrived.run(inputs), exact)
        check_within("it", errors[ARRIVED], ARRIVED_SLACK * errors[f"onnxruntime, {STATIC.name}"])
        rivals[ARRIVED] = arrived
    except (UnfitError, ingot.Error) as error:
        absent[ARRIVED] = str(error)
    sizes = {"int8 module": module_bytes(compiled)} | float_bytes(model)
    times = time_in_rounds({label: partial(rival.time, inputs) for label, rival in rivals.items()}, rounds)
    scores = {label: {"error": error} for label, error in errors.items()}
    return Result(name, threads, times, errors["ingot"], sizes, absent, scores)


def forms(result: Result, peers: str | tuple[str, ...] = PEERS) -> list[str]:
    return [rival for rival in result.rounds if rival.startswith(peers)]


def size_shares(result: Result) -> dict[str, float]:
    sizes = dict(result.figures)
    ours = sizes.pop("int8 module")
    return {name: ours / size for name, size in sizes.items()}


def time_row(result: Result) -> dict[str, str]:
    row = {"model": result.model, "threads": str(result.threads)}
    for engine in ("ingot", *PEERS):
        rivals = [engine] if engine == "ingot" else forms(result, engine)
        row[f"{engine} ms"] = figure(min(map(result.milliseconds, rivals)))
    row["speed-up"] = f"{result.speedup(forms(result)):.2f}"
    row["over onnxruntime f32"] = f"{result.speedup([FLOAT]):.2f}"
    if ARRIVED in result.rounds:
        row["on onnxruntime's file"] = f"{result.speedup([f'onnxruntime, {STATIC.name}'], ARRIVED):.2f}"
    return row


def form_rows(group: list[Result]) -> list[dict[str, str]]:
    """Every form of one model."""
    return [
        {"model": group[0].model, "engine": rival, "error": f"{scores['error']:.3f}"}
        | {
            f"ms, threads: {each.threads}": figure(each.milliseconds(rival))
            for each in group
            if rival in each.rounds
        }
        for rival, scores in group[0].scores.items()
    ]


def size_row(result: Result) -> dict[str, str]:
    row = {"model": result.model, "int8 module MB": figure(result.figures["int8 module"] / 1e6)}
    return row | {f"of the {name}": f"{share:.1%}" for name, share in size_shares(result).items()}


def report(results: list[Result]) -> str:
    rows: list[dict[str, str]] = []
    verdicts = []
    for threads, group in by_threads(results).items():
        summary, judged = summarize((each.speedup(forms(each)) for each in group), threads, MEAN_GOAL)
        least = min(each.speedup([FLOAT]) for each in group)
        goal = f"with VNNI, each {FLOAT_GOAL} times as fast as onnxruntime in f32, threads: {threads}"
        rows += [*map(time_row, group), *summary]
        verdicts += [*judged, verdict(goal, f"{least:.2f}", least >= FLOAT_GOAL)]
    largest = max(share for each in results for share in size_shares(each).values())
    verdicts.append(verdict(f"modules under {SIZE_GOAL:.0%} of f32", f"{largest:.1%}", largest < SIZE_GOAL))
    verdicts += [
        verdict(f"{rival}, {each.model}", reason, False)
        for each in results
        for rival, reason in each.absent.items()
    ]
    groups = {each.model: [other for other in results if other.model == each.model] for each in results}
    tables = [
        table_of(rows),
        "A peer's time is that of its fastest form. The last column is Ingot's speed-up over ONNX Runtime"
        " when both run the file that it quantized statically. Errors are relative, against float32.",
        table_of([row for group in groups.values() for row in form_rows(group)], labels=2),
        table_of([size_row(group[0]) for group in groups.values()]),
    ]
    return "\n\n".join([*tables, "\n".join(verdicts)])
