"""Ingot compiles a trained neural network into native code."""

from ingot import _pickling
from ingot._compiler import compile, export_library, read
from ingot._data import Data
from ingot._devices import Device, DeviceStatus
from ingot._gradient import grad
from ingot._host import Batching, Host, HostCounters
from ingot._images import read_image
from ingot._native import (
    CalibrationProfile,
    DeadlineError,
    DeviceArray,
    Error,
    Model,
    Port,
    Program,
    QueueFullError,
    Stateful,
    load,
    parse,
)
from ingot._native import version as __version__
from ingot._quantization import LayerReport, OutputReport, QuantizationReport, Quantized, calibrate, quantize
from ingot._schemes import CalibrationFiles, Encoding, Scheme
from ingot._training import SGD, Adam, Trainer

__all__ = [
    "SGD",
    "Adam",
    "Batching",
    "CalibrationFiles",
    "CalibrationProfile",
    "Data",
    "DeadlineError",
    "Device",
    "DeviceArray",
    "DeviceStatus",
    "Encoding",
    "Error",
    "Host",
    "HostCounters",
    "LayerReport",
    "Model",
    "OutputReport",
    "Port",
    "Program",
    "QuantizationReport",
    "Quantized",
    "QueueFullError",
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
    "read_image",
]

_pickling.register()
