"""The suite that sets a stand-alone library beside the module of the same model."""

import ctypes
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import ingot
import numpy as np

from bench.engines.sessions import Session, shapes_of
from bench.models.catalog import MODELS
from bench.models.inputs import Arrays
from bench.report import figure, table_of, verdict
from bench.results import Result
from bench.suites.latency import check_and_time

SUBJECTS = ("mobilenetv2", "resnet18", "minilm")
MOST_CODE_BYTES = {"mobilenetv2": 300_000}
LEAST_SPEEDUP = 0.97  # which is as fast, given the noise

# Linked with the static library, this is a shared one that Python can call.
CALLER = """
#include "net.h"
#include "ingot_pthread_pool.h"

static ingot_job job;

void open_job(size_t workers) {{
  job.pool = ingot_pthread_pool_create(workers);
  job.workspace_bytes = net_workspace_bytes(workers);
  job.workspace = aligned_alloc(64, job.workspace_bytes);
}}

void close_job(void) {{
  ingot_pthread_pool_free(job.pool);
  free(job.workspace);
}}

int run(void** ports) {{ return net_run_with({ports}, &job); }}
"""


def build_caller(archive: Path, ports: int) -> ctypes.CDLL:
    source, caller = archive.with_name("caller.c"), archive.with_name("caller.so")
    source.write_text(CALLER.format(ports=", ".join(f"ports[{i}]" for i in range(ports))))
    compiler = os.environ.get("CC", "cc")
    subprocess.run(
        [compiler, "-O2", "-shared", "-fPIC", "-pthread", "-o", caller, source, archive], check=True
    )
    return ctypes.CDLL(str(caller))


def session_of(caller: ctypes.CDLL, module: ingot.Model) -> Session:
    outputs = {port.name: np.empty(tuple(map(int, port.shape)), port.dtype) for port in module.outputs}
    names = [port.name for port in module.inputs]

    def call(inputs: Arrays) -> Arrays:
        arrays = [*(inputs[name] for name in names), *outputs.values()]
        if caller.run((ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))) != 0:
            raise ingot.Error("the library failed")
        return outputs

    return Session(call, lambda arrays: {name: array.copy() for name, array in arrays.items()})


def symbols_of(archive: Path, kind: str) -> set[str]:
    command = ["llvm-nm", f"--{kind}-only", "--format=just-symbols", str(archive)]
    return {line for line in subprocess.check_output(command, text=True).split() if not line.endswith(":")}


def measure(name: str, threads: int, rounds: int) -> Result:
    model = MODELS[name]
    shapes = shapes_of(model.timed_inputs())
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        code = ingot.export_library(
            model.path(), folder / "apart", "net", shapes=shapes, embed_weights=False
        )[-1]
        figures = {
            "code bytes": float(code.stat().st_size),
            "needed symbols": float(len(symbols_of(code, "undefined") - symbols_of(code, "defined"))),
        }
        ingot.compile(model.path(), shapes=shapes).save(folder / "net.ingot")
        module = ingot.load(folder / "net.ingot", threads)
        archive = ingot.export_library(model.path(), folder, "net", shapes=shapes)[-1]
        caller = build_caller(archive, len(module.inputs) + len(module.outputs))
        caller.open_job(ctypes.c_size_t(threads))
        times, error = check_and_time(
            model, 1, {"ingot": session_of(caller, module), "module": Session(module.run)}, rounds
        )
        caller.close_job()
    return Result(name, threads, times, error, figures)


def report(results: list[Result]) -> str:
    rows = [
        {
            "model": result.model,
            "threads": str(result.threads),
            "archive without weights, KB": f"{result.figures['code bytes'] / 1000:.0f}",
            "needed symbols": f"{result.figures['needed symbols']:.0f}",
            "library ms": figure(result.milliseconds("ingot")),
            "module ms": figure(result.milliseconds("module")),
            "speed-up": f"{result.speedup(['module']):.2f}",
        }
        for result in results
    ]
    least = min(result.speedup(["module"]) for result in results)
    verdicts = [verdict("a library is as fast as its module", f"{least:.2f}", least >= LEAST_SPEEDUP)]
    for name, size in {result.model: result.figures["code bytes"] for result in results}.items():
        if most := MOST_CODE_BYTES.get(name):
            verdicts.append(verdict(f"{name}'s code is under {most} bytes", f"{size:.0f}", size < most))
    return "\n".join([table_of(rows), "", *verdicts])
