"""From any source of a model to a Program, and from that to a Model."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from ingot import _native, _torch
from ingot._devices import Device
from ingot._native import Error, Model, Program
from ingot._schemes import Calibration, Precision, Rules, Settings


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


def compile(
    source: Source,
    target: str = "cpu",
    shapes: Shapes | None = None,
    precision: Precision = "f32",
    calibration: Calibration = None,
    threads: int | None = None,
    *,
    devices: Iterable[Device] = (),
    pins: Mapping[str, int] | None = None,
    typical_dims: Mapping[str, int] | None = None,
    rules: Rules | None = None,
    budget: float | None = None,
    dims: Mapping[str, int] | None = None,
    disable: Iterable[str] = (),
    cache: bool = True,
    tuning: bool | str | os.PathLike[str] = True,
    seed: int | None = None,
) -> Model:
    """Compiles a path, an onnx.ModelProto, a torch.export.ExportedProgram or a Program.

    `shapes` fixes the dims of inputs, and `dims` fixes symbolic dims by name. `threads` is the most that a
    run uses. `disable` names passes to leave out. `cache=False` leaves the compile cache alone.
    `tuning` names a file of records from `ingot tune`, or says whether to use those of the default file.
    Random operators draw other numbers on every run, and a `seed` makes that sequence of runs repeatable.

    A `precision` of bf16, or on a GPU f16 or tf32, lets matrix products and convolutions round their
    operands. On a CPU, int8, w8, w4 or a Scheme quantizes them. `calibration` is an iterable of
    {name: array}, a path or a profile. `rules` gives operators or nodes, by name, another precision.
    `budget` is the most relative error in any output; layers stay float to meet it.

    `devices` spreads the model over several, in place of a target. `pins` gives source nodes or operators, by
    name, a position among those. `typical_dims` are the values of symbolic dims to choose the cut for.
    """
    settings = Settings(precision, calibration, rules, budget)
    options = _options(target, shapes, settings, dims, disable, threads, cache, tuning)
    for device in devices:
        options.add_device(device)
    options.set_seed(seed)
    options.pins = dict(pins or {})
    options.typical_dims = dict(typical_dims or {})
    return _native.compile(read(source, shapes), options)


def export_library(
    source: Source,
    folder: str | os.PathLike[str],
    name: str = "model",
    *,
    shared: bool = False,
    embed_weights: bool = True,
    target: str = "cpu",
    shapes: Shapes | None = None,
    precision: Precision = "f32",
    calibration: Calibration = None,
    rules: Rules | None = None,
    budget: float | None = None,
    dims: Mapping[str, int] | None = None,
    disable: Iterable[str] = (),
    tuning: bool | str | os.PathLike[str] = True,
) -> list[Path]:
    """Compiles a model into a C library that needs no runtime, and gives the files that it wrote.

    Unless they are embedded, the weights go to a file beside the library. A main.c or CMakeLists.txt that is
    in the folder is left alone. The other arguments are those of `compile`.
    """
    settings = Settings(precision, calibration, rules, budget)
    options = _options(target, shapes, settings, dims, disable, None, True, tuning)
    return _native.export_library(read(source, shapes), folder, name, shared, embed_weights, options)


def _options(
    target: str,
    shapes: Shapes | None,
    settings: Settings,
    dims: Mapping[str, int] | None,
    disable: Iterable[str],
    threads: int | None,
    cache: bool,
    tuning: bool | str | os.PathLike[str],
) -> _native.Options:
    passes = {disable} if isinstance(disable, str) else set(disable)
    return _native.Options(
        target, dict(shapes or {}), settings, dict(dims or {}), passes, threads, cache, tuning
    )
