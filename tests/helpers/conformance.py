"""Runs the onnx package's own tests on a target."""

import multiprocessing
import os
import re
import tomllib
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx
from ingot import onnx_backend
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

from tests.helpers.paths import TESTS

SUITES = {"node": "node", "simple": "simple", "light": "real"}
EXPECTED_FAILURES = tomllib.loads((TESTS / "frontend/onnx/expected_failures.toml").read_text())["failure"]
PATTERNS = [pattern for failure in EXPECTED_FAILURES for pattern in failure["tests"]]
# Filled before the workers fork, which spares them the time that it takes to generate.
CASES = {}


@dataclass
class Outcome:
    error: str | None = None
    was_given_axes: bool = False


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def read_tensors(folder, pattern):
    return [onnx.load_tensor(path) for path in sorted(folder.glob(pattern))]


def model_and_data(case):
    if case.model is not None:
        return case.model, case.data_sets
    if case.model_dir is not None:
        folder = Path(case.model_dir)
        data = [
            (read_tensors(each, "input_*.pb"), read_tensors(each, "output_*.pb"))
            for each in folder.glob("test_data_set_*")
        ]
        return onnx.load(folder / "model.onnx"), data
    path = Path(onnx.__file__).parent.parent / case.url
    model = onnx.load(path)
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [Runner.generate_dummy_data(value) for value in model.graph.input if value.name not in constants]
    return model, [(inputs, read_tensors(path.parent, f"{path.stem}_output_*.pb"))]


def assert_similar(actual, expected, case):
    if isinstance(expected, list | tuple):
        assert isinstance(actual, list | tuple)
        for one, other in zip(actual, expected, strict=True):
            assert_similar(one, other, case)
    elif expected is None:
        assert actual is None
    else:
        Runner.assert_similar_outputs([as_array(expected)], [actual], case.rtol, case.atol)


def attempt(target, key):
    case = CASES[key]
    model, data = model_and_data(case)
    assert data
    try:
        prepared = onnx_backend.prepare(model, target=target, threads=1)
        for inputs, outputs in data:
            assert_similar(prepared.run([as_array(value) for value in inputs]), outputs, case)
    except Exception as error:
        return Outcome(" ".join(f"{type(error).__name__}: {error}".split())[:400])
    return Outcome(was_given_axes=bool(prepared.given_axes))


def run_suites(target):
    """Returns the outcome of each test, by its suite and its name."""
    with warnings.catch_warnings(action="ignore"):
        for suite, kind in SUITES.items():
            CASES.update(
                {(suite, case.name.removeprefix("test_")): case for case in load_model_tests(kind=kind)}
            )
        keys = sorted(CASES)
        workers = min(len(os.sched_getaffinity(0)), 8)
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
            return dict(zip(keys, pool.map(partial(attempt, target), keys), strict=True))


def is_listed(name):
    return any(re.fullmatch(pattern, name) for pattern in PATTERNS)
