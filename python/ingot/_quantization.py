"""Calibration and quantization as separate steps. `compile` does both when it is asked to."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ingot import _native
from ingot._compiler import Source, read
from ingot._native import CalibrationProfile, Program
from ingot._options import takes_options
from ingot._schemes import Calibration, CalibrationData, Precision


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


@takes_options(but=("calibration", "budget", "precision", "partitioning", "running"))
def calibrate(source: Source, data: CalibrationData, **options: Any) -> CalibrationProfile:
    """Runs an instrumented copy of the model on an iterable of {name: array}, or on files.

    The profile can be saved, and stands for the data as the `calibration` of `compile` or `quantize`.
    """
    options.update(precision="int8", calibration=data)
    return _native.calibrate(read(source, options.get("shapes")), options)


@takes_options(but=("running",))
def quantize(
    source: Source,
    precision: Precision = "int8",
    calibration: Calibration = None,
    *,
    by_layer: bool = True,
    **options: Any,
) -> Quantized:
    """Returns a Program of `quantize` and `dequantize` operators, and a report of the errors that they cause.

    Errors are measured on the first calibration samples. `by_layer` also runs those once for each layer.
    """
    options.update(precision=precision, calibration=calibration)
    program, (layers, outputs, runs) = _native.quantize(
        read(source, options.get("shapes")), options, by_layer
    )
    report = QuantizationReport(
        [LayerReport(*row) for row in layers], [OutputReport(*row) for row in outputs], runs
    )
    return Quantized(program, report)
