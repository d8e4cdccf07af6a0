"""The suite that times PyTorch, IREE and TVM beside Ingot, each in a process of its own environment.

An engine that is missing, fails or takes too long is left out of a row, with the reason. A compiler's
artifacts and failures are kept in the folder `compiled` beside the models; remove it to try afresh.
"""

import hashlib
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from bench import ROOT
from bench.comparison import UnfitError, check_agreement, check_variation
from bench.engines.others import load_iree, load_pytorch, load_tvm
from bench.engines.sessions import Session, load_ingot, shapes_of
from bench.engines.worker import Worker, WorkerError
from bench.models.catalog import FOLDER, MODELS, Model
from bench.models.inputs import Arrays
from bench.report import cpu_fact, figure, table_of
from bench.results import Result
from bench.timing import time_in_rounds

# The larger models would keep the compilers busy for a long time.
SUBJECTS = ("resnet18", "resnet50", "mobilenetv2", "efficientnet", "minilm", "lstm", "mlp")
TOOLCHAIN = ROOT / ".toolchain"


@dataclass(frozen=True)
class Engine:
    name: str  # which is also the name of its environment
    package: str
    load: Callable[..., Session]
    compiles: bool = True


ENGINES = (
    Engine("pytorch", "torch", load_pytorch, compiles=False),
    Engine("iree", "iree-base-compiler", load_iree),
    Engine("tvm", "apache-tvm", load_tvm),
)


@cache
def installed_version(python: Path, package: str) -> str:
    """Returns an empty string if the package is not installed."""
    command = [str(python), "-c", f"import importlib.metadata as m; print(m.version({package!r}))"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() if python.exists() else ""


@cache
def lasting_worker(python: Path) -> Worker:
    """Returns a worker that lasts as long as this process, since PyTorch is slow to import."""
    return Worker(python, {})


def artifact_path(label: str, model: Model) -> Path:
    """The path depends on the engine's version, the model's file and the processor."""
    key = hashlib.sha256(f"{model.path().stat().st_mtime_ns} {cpu_fact('flags')}".encode()).hexdigest()[:8]
    return FOLDER / "compiled" / label.replace(" ", "-") / f"{model.name}-{key}"


def prepare(worker: Worker, engine: Engine, label: str, model: Model, threads: int) -> Arrays:
    """Loads the model and returns its outputs."""
    inputs, artifact = model.timed_inputs(), artifact_path(label, model)
    failure = artifact.with_suffix(".failure")
    if failure.exists():
        raise WorkerError(failure.read_text())
    try:
        artifact.parent.mkdir(parents=True, exist_ok=True)
        worker.load(partial(engine.load, artifact=artifact), model.path(), shapes_of(inputs), threads)
        return worker.run(inputs)
    except WorkerError as error:
        if engine.compiles:
            failure.write_text(str(error))
        raise


def measure(name: str, threads: int, rounds: int, environments: Path) -> Result:
    model = MODELS[name]
    inputs = model.timed_inputs()
    ours = load_ingot(model.path(), shapes_of(inputs), threads)
    outputs = ours.run(inputs)
    check_variation(outputs, ours.run(model.timed_inputs(seed=1)))
    timers, errors, absent = {"ingot": partial(ours.time, inputs)}, [0.0], {}
    with ExitStack() as workers:
        for engine in ENGINES:
            python = environments / engine.name / "bin/python"
            if not (version := installed_version(python, engine.package)):
                absent[engine.name] = "it is not installed"
                continue
            label = f"{engine.name} {version}"
            worker = workers.enter_context(Worker(python, {})) if engine.compiles else lasting_worker(python)
            try:
                theirs = prepare(worker, engine, label, model, threads)
                errors.append(check_agreement({"ingot": outputs, engine.name: theirs}))
                timers[label] = partial(worker.time, inputs)
            except (WorkerError, UnfitError) as error:
                absent[label] = str(error)
        return Result(name, threads, time_in_rounds(timers, rounds), max(errors), absent=absent)


def report(results: list[Result]) -> str:
    labels = sorted({label for result in results for label in (*result.rounds, *result.absent)} - {"ingot"})
    rows, reasons = [], []
    for result in sorted(results, key=lambda result: result.threads):
        row = {"model": result.model, "threads": str(result.threads)}
        row["ingot ms"] = figure(result.milliseconds("ingot"))
        for label in labels:
            row[f"{label} ms"] = (
                f"{figure(result.milliseconds(label))} ({result.speedup([label]):.1f}x)"
                if label in result.rounds
                else "-"
            )
        rows.append(row)
        reasons += [f"- {label}, {result.model}: {reason}" for label, reason in result.absent.items()]
    return "\n".join([table_of(rows), "", "Ingot's speed-up is in brackets.", *dict.fromkeys(reasons)])
