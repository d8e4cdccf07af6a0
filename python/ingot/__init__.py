"""Ingot compiles a trained neural network into native code."""

from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from ingot._language.model import Generation, GenerationStatistics, LanguageModel, TokenSequence
else:

    def __getattr__(name: str) -> object:
        """Imports the classes for language models at their first use, so that other programs start sooner."""
        if name not in __all__:
            raise AttributeError(f"module 'ingot' has no attribute {name!r}")
        from ingot._language import model

        return getattr(model, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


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
    "Generation",
    "GenerationStatistics",
    "Host",
    "HostCounters",
    "LanguageModel",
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
    "TokenSequence",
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
