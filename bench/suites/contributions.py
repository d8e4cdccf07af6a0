"""The suite that times Ingot against itself with one pass left out."""

import hashlib
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import ingot

from bench.engines.sessions import Session, shapes_of
from bench.models.catalog import MODELS
from bench.report import figure, table_of
from bench.results import Result, by_threads
from bench.suites.latency import check_and_time

PASSES = ("winograd", "chain", "recognize", "merge-products", "fuse")
UNCHANGED = "-"


def digest(compiled: ingot.Model) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.ingot")
        compiled.save(path)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()


def measure(name: str, threads: int, rounds: int, passes: Sequence[str]) -> Result:
    model = MODELS[name]
    shapes = shapes_of(model.timed_inputs())
    program = ingot.read(model.path())
    whole = ingot.compile(program, shapes=shapes, threads=threads, cache=False)
    whole_digest = digest(whole)
    rivals, absent = {"ingot": Session(whole.run)}, {}
    for left_out in passes:
        variant = ingot.compile(program, shapes=shapes, threads=threads, disable=left_out, cache=False)
        if digest(variant) == whole_digest:
            absent[left_out] = "the module is the same"
        else:
            rivals[left_out] = Session(variant.run)
    return Result(name, threads, *check_and_time(model, 1, rivals, rounds), absent=absent)


def report(results: list[Result]) -> str:
    passes = sorted({name for result in results for name in (*result.rounds, *result.absent)} - {"ingot"})
    rows = []
    for threads, group in by_threads(results).items():
        gains = {
            name: {each.model: each.speedup([name]) for each in group if name in each.rounds}
            for name in passes
        }
        for result in group:
            rows.append(
                {"model": result.model, "threads": str(threads), "ms": figure(result.milliseconds("ingot"))}
                | {
                    name: f"{gains[name][result.model]:.2f}" if name in result.rounds else UNCHANGED
                    for name in passes
                }
            )
        rows.append(
            {"model": "**geometric mean**", "threads": str(threads)}
            | {name: f"**{geometric_mean(gains[name].values()):.2f}**" for name in passes if gains[name]}
        )
    legend = f'How many times as long a run takes without the pass. "{UNCHANGED}" marks an identical module,'
    return f"{table_of(rows)}\n\n{legend} which the mean leaves out."
