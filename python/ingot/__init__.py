"""Ingot compiles a trained neural network into native code."""

from ingot._compiler import compile, export_library, read
from ingot._data import Data
from ingot._devices import Device, DeviceStatus
from ingot._gradient import grad
from ingot._native import CalibrationProfile, DeviceArray, Error, Model, Port, Program, Stateful, load, parse
from ingot._native import version as __version__
from ingot._quantization import LayerReport, OutputReport, QuantizationReport, Quantized, calibrate, quantize
from ingot._schemes import CalibrationFiles, Encoding, Scheme
from ingot._training import SGD, Adam, Trainer

__all__ = [
    "SGD",
    "Adam",
    "CalibrationFiles",
    "CalibrationProfile",
    "Data",
    "Device",
    "DeviceArray",
    "DeviceStatus",
    "Encoding",
    "Error",
    "LayerReport",
    "Model",
    "OutputReport",
    "Port",
    "Program",
    "QuantizationReport",
    "Quantized",
    "Scheme",
    "Stateful",
    "Trainer",
    "__version__",
    "calibrate",
    "compile",
    "export_library",
    "grad",
    "load",
    "parse",
    "quantize",
    "read",
]
