"""Ingot compiles a trained neural network into native code."""

from ingot._compiler import compile, read
from ingot._data import Data
from ingot._gradient import grad
from ingot._native import DeviceArray, Error, Model, Port, Program, Stateful, load, parse
from ingot._native import version as __version__
from ingot._training import SGD, Adam, Trainer

__all__ = [
    "SGD",
    "Adam",
    "Data",
    "DeviceArray",
    "Error",
    "Model",
    "Port",
    "Program",
    "Stateful",
    "Trainer",
    "__version__",
    "compile",
    "grad",
    "load",
    "parse",
    "read",
]
