"""Ingot and its peers behind one signature. All compute in float32 and are told the same shapes.

An engine is imported when it is first used, so only those in use need be installed.
"""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx

from inputs import Arrays, Runner, play

Shapes = Mapping[str, tuple[int, ...]]

TOLERANCE = 1e-4  # in relative L2 error

# Both peers report their use over the network unless they are stopped before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


def load_ingot(path: Path, shapes: Shapes, threads: int) -> Runner:
    import ingot

    return ingot.compile(path, shapes=dict(shapes), threads=threads, cache=False).run


def load_onnxruntime(path: Path, shapes: Shapes, threads: int) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors only
    for value in onnx.load(path, load_external_data=False).graph.input:
        for dim, size in zip(value.type.tensor_type.shape.dim, shapes.get(value.name, ()), strict=False):
            if dim.dim_param:
                options.add_free_dimension_override_by_name(dim.dim_param, size)
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def load_openvino(path: Path, shapes: Shapes, threads: int) -> Runner:
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(shape) for name, shape in shapes.items()})
    names = [output.any_name for output in model.outputs]
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",  # the default is bfloat16 where the CPU has it
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # or it may take fewer threads than the others
        "ENABLE_CPU_PINNING": False,  # pinning would reach the calling thread, which all engines share
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda inputs: dict(zip(names, request.infer(inputs, share_inputs=True).to_tuple(), strict=True))


ENGINES: dict[str, Callable[[Path, Shapes, int], Runner]] = {
    "ingot": load_ingot,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
}


def relative_error(actual: Arrays, expected: Arrays) -> float:
    """The largest relative L2 error of any output.

    It is infinite for a NaN, a wrong integer, or a wrong name, dtype or shape.
    """
    if shapes_of(actual) != shapes_of(expected):
        return np.inf
    worst = 0.0
    for name, array in expected.items():
        if actual[name].dtype != array.dtype:
            return np.inf
        if np.array_equal(actual[name], array):
            continue
        reference = array.astype(np.float64)
        error = float(np.linalg.norm(actual[name].astype(np.float64) - reference) / np.linalg.norm(reference))
        if array.dtype.kind != "f" or np.isnan(error):
            return np.inf
        worst = max(worst, error)
    return worst


def worst_error(run: Runner, reference: Runner, cases: Sequence[Arrays]) -> float:
    return max(map(relative_error, play(run, cases), play(reference, cases)))


def shapes_of(arrays: Arrays) -> Shapes:
    return {name: array.shape for name, array in arrays.items()}
