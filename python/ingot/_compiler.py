"""Reads a model from any source as a Program, and compiles that to a Model or a C library."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from ingot import _native, _torch
from ingot._native import Error, Model, Program
from ingot._options import takes_options
from ingot._schemes import Calibration, Precision


@runtime_checkable
class ModelProto(Protocol):
    """An onnx.ModelProto, recognised without importing onnx."""

    def SerializeToString(self) -> bytes: ...


@runtime_checkable
class ExportedProgram(Protocol):
    """A torch.export.ExportedProgram, recognised without importing PyTorch."""

    def run_decompositions(self) -> object: ...


Source = str | os.PathLike[str] | ModelProto | ExportedProgram | Program
Shapes = Mapping[str, Sequence[int]]

# The formats that are read in Python, by extension.
READERS: dict[str, Callable[[Path], Program]] = {".pt2": _torch.read_file}


def read(source: Source, shapes: Shapes | None = None, *, entry: str = "") -> Program:
    """Reads a path, an onnx.ModelProto or a torch.export.ExportedProgram.

    `shapes` only gives a rank to an input that has no shape. `entry` chooses among the signatures of a TFLite
    file, or the functions of a TOSA file.
    """
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() not in READERS:
        return _native.read_file(source, dict(shapes or {}), entry)
    if entry:
        raise Error("only a TFLite or TOSA file has entries to choose from")
    if isinstance(source, Program):
        return source
    if isinstance(source, str | os.PathLike):
        return READERS[Path(source).suffix.lower()](Path(source))
    if isinstance(source, ExportedProgram):
        return _torch.read_exported(source)
    if isinstance(source, ModelProto):
        return _native.read_onnx(source.SerializeToString(), dict(shapes or {}))
    raise Error(
        "a model is a path, an onnx.ModelProto, a torch.export.ExportedProgram or an ingot.Program, "
        f"not {type(source).__name__}"
    )


@takes_options()
def compile(
    source: Source,
    target: str = "cpu",
    shapes: Shapes | None = None,
    precision: Precision = "f32",
    calibration: Calibration = None,
    threads: int | None = None,
    **options: Any,
) -> Model:
    """Compiles a path, an onnx.ModelProto, a torch.export.ExportedProgram or a Program.

    A `precision` of bf16, or on a GPU f16 or tf32, lets matrix products and convolutions round their
    operands. On a CPU, int8, w8, w4, w8a8, w4a8 or a Scheme quantizes them. `calibration` is an
    iterable of {name: array}, a path or a profile. `tuning=False` uses no tuning records.
    """
    options.update(
        target=target, shapes=shapes, precision=precision, calibration=calibration, threads=threads
    )
    return _native.compile(read(source, shapes), options)


@takes_options(but=("partitioning", "loading", "running"))
def export_library(
    source: Source,
    folder: str | os.PathLike[str],
    name: str = "model",
    *,
    shared: bool = False,
    embed_weights: bool = True,
    **options: Any,
) -> list[Path]:
    """Compiles a model into a C library that needs no runtime, and returns the files that it wrote.

    Unless they are embedded, the weights go to a file beside the library. A main.c or CMakeLists.txt that is
    in the folder is left alone.
    """
    program = read(source, options.get("shapes"))
    return _native.export_library(program, folder, name, shared, embed_weights, options)
