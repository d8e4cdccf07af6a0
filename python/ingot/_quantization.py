"""Calibration and quantization by themselves. `compile` does both when it is asked to."""

from dataclasses import dataclass
from typing import NamedTuple

from ingot import _native
from ingot._compiler import Shapes, Source, read
from ingot._native import CalibrationProfile, Program
from ingot._schemes import Calibration, Data, Precision, Rules, Settings


@dataclass(frozen=True)
class LayerReport:
    """A product with constant weights, or a lookup in a table."""

    nodes: tuple[str, ...]
    operator: str
    weights: int
    precision: str
    float_because: str | None
    weight_error: float | None
    error: float | None
    sensitivity: float | None


@dataclass(frozen=True)
class OutputReport:
    name: str
    error: float
    top1_agreement: float | None


@dataclass(frozen=True)
class QuantizationReport:
    """Each error is the root mean square of a difference from the float model, over that of its values."""

    layers: list[LayerReport]
    outputs: list[OutputReport]
    runs: int


class Quantized(NamedTuple):
    program: Program
    report: QuantizationReport


def calibrate(
    source: Source,
    data: Data,
    *,
    rules: Rules | None = None,
    shapes: Shapes | None = None,
    threads: int | None = None,
) -> CalibrationProfile:
    """Runs an instrumented copy of the model on an iterable of {name: array}, or on files.

    The profile can be saved, and stands for the data as the `calibration` of `compile` or `quantize`.
    """
    settings = Settings("int8", data, rules, None)
    return _native.calibrate(read(source, shapes), dict(shapes or {}), threads, settings)


def quantize(
    source: Source,
    precision: Precision = "int8",
    calibration: Calibration = None,
    *,
    rules: Rules | None = None,
    budget: float | None = None,
    by_layer: bool = True,
    target: str = "cpu",
    shapes: Shapes | None = None,
    threads: int | None = None,
) -> Quantized:
    """A Program of `quantize` and `dequantize` operators, and a report of what it cost.

    The arguments are those of `compile`. Errors are measured on the first of the calibration data, and
    `by_layer` adds a run of those for each layer.
    """
    settings = Settings(precision, calibration, rules, budget)
    program, (layers, outputs, runs) = _native.quantize(
        read(source, shapes), target, dict(shapes or {}), threads, settings, by_layer
    )
    report = QuantizationReport(
        [LayerReport(*row) for row in layers], [OutputReport(*row) for row in outputs], runs
    )
    return Quantized(program, report)
