"""The suites that time a fresh process from its start to a saved model's first result, and weigh it.

Each engine starts from a form that it saved itself, with all of its optimising done. Files are in the page
cache. Peak memory is resident memory, so it counts the pages of mapped files that were read.

Some virtual machines return free memory to their host within seconds (free page reporting). A process there
pays for a page fault of the host's on each page that it allocates, and `startup` includes that time.
`startup-warm` leaves it out, as a machine does that keeps its free memory: just before each start of any
engine, it touches and frees more memory than the largest engine needs.
"""

import compileall
import mmap
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from bench.comparison import UnfitError, check_agreement, check_variation
from bench.engines import first_result
from bench.engines.sessions import (
    PEERS,
    Shapes,
    compile_openvino,
    onnxruntime_options,
    open_onnxruntime,
    shapes_of,
)
from bench.models.catalog import MODELS
from bench.models.inputs import Arrays
from bench.report import table_of, verdict
from bench.results import Result
from bench.suites.latency import check_error
from bench.timing import time_in_rounds

# NumPy would start a pool of spinning threads, which no engine uses.
ENVIRONMENT = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
# `startup-warm` touches this many times the largest peak of any engine.
WARM_FACTOR = 2


def save_ingot(source: Path, shapes: Shapes, threads: int, path: Path) -> None:
    import ingot

    # pip has compiled the peers to bytecode, and a build tree has none if Python is told to write none.
    compileall.compile_dir(Path(ingot.__file__).parent, quiet=1)
    ingot.compile(source, shapes=shapes, threads=threads, cache=False).save(path)


def save_onnxruntime(source: Path, shapes: Shapes, threads: int, path: Path) -> None:
    """Weights go, already packed, to a file of their own, which it maps."""
    options = onnxruntime_options(source, shapes, threads)
    options.optimized_model_filepath = str(path)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
    options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
    open_onnxruntime(source, options)


def save_openvino(source: Path, shapes: Shapes, threads: int, path: Path) -> None:
    path.write_bytes(compile_openvino(source, shapes, threads).export_model().getbuffer())


SAVERS = {"ingot": save_ingot, "onnxruntime": save_onnxruntime, "openvino": save_openvino}


@dataclass
class Starter:
    engine: str
    saved: Path
    threads: int
    peak_megabytes: list[float] = field(default_factory=list)

    def start(self, inputs: Arrays) -> tuple[float, Arrays]:
        """The milliseconds until the result, and the outputs by position."""
        inputs_path = self.saved.with_name("inputs")
        inputs_path.write_bytes(pickle.dumps(inputs))
        arguments = map(str, (self.engine, self.saved, self.threads, inputs_path))
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, first_result.__file__, *arguments], stdout=subprocess.PIPE, env=ENVIRONMENT
        ) as process:
            assert process.stdout
            kibibytes = process.stdout.readline()
            milliseconds = 1000 * (time.perf_counter() - start)
            if not kibibytes:
                raise UnfitError(f"{self.engine} gave no result from its saved model")
            outputs = pickle.load(process.stdout)
        self.peak_megabytes.append(int(kibibytes) * 1024 / 1e6)
        return milliseconds, {str(position): output for position, output in enumerate(outputs)}


def touch_and_free(megabytes: float) -> None:
    """Leaves that much free memory backed by the host. Linux hands out the pages that were freed last."""
    mmap.mmap(-1, round(megabytes * 1e6), flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


def time_starts(
    starters: Mapping[str, Starter], inputs: Arrays, rounds: int, is_warm: bool
) -> dict[str, list[float]]:
    """Each engine must have started once already, so that its peak is known."""
    largest_peak = max(max(starter.peak_megabytes) for starter in starters.values())

    def time_start(starter: Starter) -> float:
        if is_warm:
            touch_and_free(WARM_FACTOR * largest_peak)
        return starter.start(inputs)[0]

    return time_in_rounds({engine: partial(time_start, each) for engine, each in starters.items()}, rounds)


def measure(name: str, threads: int, rounds: int, is_warm: bool = False) -> Result:
    model = MODELS[name]
    inputs = model.timed_inputs()
    with tempfile.TemporaryDirectory() as folder:
        starters = {engine: Starter(engine, Path(folder, engine), threads) for engine in SAVERS}
        for engine, starter in starters.items():
            SAVERS[engine](model.path(), shapes_of(inputs), threads, starter.saved)
        outputs = {engine: starter.start(inputs)[1] for engine, starter in starters.items()}
        error = check_agreement(outputs)
        check_variation(outputs["ingot"], starters["ingot"].start(model.timed_inputs(seed=1))[1])
        times = time_starts(starters, inputs, rounds, is_warm)
    peaks = {f"{engine} MB": median(starter.peak_megabytes) for engine, starter in starters.items()}
    return Result(name, threads, times, error, peaks)


def memory_ratio(result: Result) -> float:
    return min(result.figures[f"{peer} MB"] for peer in PEERS) / result.figures["ingot MB"]


def report(results: list[Result]) -> str:
    rows = [
        {"model": result.model, "threads": str(result.threads)}
        | {f"{engine} ms": f"{result.milliseconds(engine):.0f}" for engine in result.rounds}
        | {"times sooner": f"{result.speedup(PEERS):.2f}"}
        | {label: f"{megabytes:.0f}" for label, megabytes in result.figures.items()}
        | {"times smaller": f"{memory_ratio(result):.2f}"}
        for result in results
    ]
    wins = {
        "sooner than both peers": sum(result.speedup(PEERS) > 1 for result in results),
        "smaller than both peers": sum(memory_ratio(result) > 1 for result in results),
    }
    verdicts = [verdict(goal, f"{won} of {len(results)}", won == len(results)) for goal, won in wins.items()]
    return "\n".join([table_of(rows), "", *verdicts, check_error(results)])
