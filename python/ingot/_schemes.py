"""Quantization schemes and calibration data. docs/reference/quantization.md describes them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ingot._images import Fit
from ingot._native import CalibrationProfile, Error


@dataclass(frozen=True)
class Encoding:
    """An affine mapping from integers to reals: a real is (quantized - zero_point) * scale."""

    bits: int = 8
    signed: bool = True
    symmetric: bool = True
    power_of_two: bool = False
    by: Literal["tensor", "channel", "group"] = "channel"
    group_size: int = 32


@dataclass(frozen=True)
class Scheme:
    """How to quantize a layer. The defaults are the precision "int8"."""

    weights: Encoding = Encoding()
    activations: Encoding | None = Encoding(signed=False, symmetric=False, by="tensor")
    tables: Encoding = Encoding()
    dynamic: bool = False
    accumulator: Literal["i16", "i32", "i64", "f32"] = "i32"
    rounding: Literal["even", "away", "up", "down"] = "even"
    method: Literal["minmax", "percentile", "kl", "mse"] = "mse"
    percentile: float = 99.99
    smoothing: bool = True
    bias_correction: bool = True

    def __post_init__(self) -> None:
        for name in ("weights", "activations", "tables"):
            given = getattr(self, name)
            if not isinstance(given, Encoding) and (given is not None or name != "activations"):
                raise Error(f"{name} take an ingot.Encoding, not {given!r}")


@dataclass(frozen=True)
class CalibrationFiles:
    """A path, and how to read its images, as for `read_image`."""

    path: str | os.PathLike[str]
    mean: Sequence[float] = ()
    std: Sequence[float] = ()
    fit: Fit = "stretch"
    fill: float = 0


Sample = Mapping[str, object]
CalibrationData = Iterable[Sample] | Sample | str | os.PathLike[str] | CalibrationFiles
Calibration = CalibrationData | CalibrationProfile | None
Precision = str | Scheme


def open_calibration(
    calibration: CalibrationData | CalibrationProfile,
) -> Iterator[Sample] | CalibrationFiles | CalibrationProfile:
    """Brings the argument `calibration` to one of the three forms that the native module reads."""
    if isinstance(calibration, CalibrationFiles | CalibrationProfile):
        return calibration
    if isinstance(calibration, str | os.PathLike):
        return CalibrationFiles(calibration)
    if not isinstance(calibration, Iterable):
        raise Error(
            f"calibration is an iterable of dicts, a path or a profile, not {type(calibration).__name__}"
        )
    return map(_checked, [calibration] if isinstance(calibration, Mapping) else calibration)


def _checked(sample: object) -> Sample:
    if not isinstance(sample, Mapping) or not all(isinstance(name, str) for name in sample):
        raise Error(f"a calibration sample is a dict from input names to arrays, not {type(sample).__name__}")
    return dict(sample)
