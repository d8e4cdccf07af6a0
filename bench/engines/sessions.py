"""Ingot and its peers behind one signature. All are told the same shapes, and default to float32.

An engine is imported when it is first used, so only those in use need be installed.
"""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench.engines.first_result import openvino_settings
from bench.models.inputs import Arrays
from bench.timing import time_calls

Shapes = Mapping[str, tuple[int, ...]]

PEERS = ("onnxruntime", "openvino")

# Both peers report their use over the network unless they are stopped before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


@dataclass(frozen=True)
class Session:
    """A loaded model. Only the engine's own call is timed, as naming the results can take longer."""

    call: Callable[[Arrays], Any]
    name_results: Callable[[Any], Arrays] = dict

    def run(self, inputs: Arrays) -> Arrays:
        return self.name_results(self.call(inputs))

    def time(self, inputs: Arrays) -> float:
        return time_calls(self.call, inputs)


def shapes_of(arrays: Arrays) -> Shapes:
    return {name: array.shape for name, array in arrays.items()}


def named_copies(names: Iterable[str], results: Iterable[object]) -> Arrays:
    """Copies, since an engine may write its next results to the same memory."""
    return {name: np.array(result) for name, result in zip(names, results, strict=True)}


def load_ingot(path: Path, shapes: Shapes, threads: int, target: str = "cpu") -> Session:
    import ingot

    return Session(ingot.compile(path, target, shapes, threads=threads, cache=False).run)


@cache
def symbolic_dims(path: Path) -> dict[tuple[str, int], str]:
    """The symbol at each input and axis that has one."""
    return {
        (value.name, axis): dim.dim_param
        for value in onnx.load(path, load_external_data=False).graph.input
        for axis, dim in enumerate(value.type.tensor_type.shape.dim)
        if dim.dim_param
    }


def onnxruntime_options(path: Path, shapes: Shapes, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors only
    for name, shape in shapes.items():
        for axis, size in enumerate(shape):
            if symbol := symbolic_dims(path).get((name, axis)):
                options.add_free_dimension_override_by_name(symbol, size)
    return options


def open_onnxruntime(path: Path, options: Any) -> Any:
    import onnxruntime

    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def load_onnxruntime(path: Path, shapes: Shapes, threads: int) -> Session:
    session = open_onnxruntime(path, onnxruntime_options(path, shapes, threads))
    names = [output.name for output in session.get_outputs()]
    return Session(partial(session.run, names), partial(named_copies, names))


def compile_openvino(path: Path, shapes: Shapes, threads: int, precision: str = "f32") -> Any:
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(shape) for name, shape in shapes.items()})
    return core.compile_model(model, "CPU", openvino_settings(threads, precision))


def load_openvino(path: Path, shapes: Shapes, threads: int, precision: str = "f32") -> Session:
    compiled = compile_openvino(path, shapes, threads, precision)
    names = [output.any_name for output in compiled.outputs]
    call = partial(compiled.create_infer_request().infer, share_inputs=True, share_outputs=True)
    return Session(call, lambda results: named_copies(names, results.to_tuple()))


LOADERS: dict[str, Callable[[Path, Shapes, int], Session]] = {
    "ingot": load_ingot,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
}
