"""ONNX's sequences and optionals, to and from the tensors that stand for them at a model's boundary."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot._native import Port


def take_apart(name: str, value: Any, ports: Mapping[str, Port]) -> dict[str, object]:
    """Returns the tensors for one input, which is an array, a list of them, or None."""
    parts: dict[str, object] = {}
    if f"{name}.present" in ports:
        parts[f"{name}.present"] = np.array(value is not None)
    if name not in ports:
        items = [] if value is None else value
        elements, shapes = _pack(items, ports[f"{name}.elements"].dtype)
        return parts | {f"{name}.elements": elements, f"{name}.shapes": shapes}
    if value is None and parts:
        port = ports[name]
        value = np.zeros([dim if isinstance(dim, int) else 0 for dim in port.shape], port.dtype)
    return parts | {name: value}


def assemble(name: str, results: Mapping[str, NDArray[Any]]) -> Any:
    """Returns one output, as an array, a list of them, or None."""
    if not results.get(f"{name}.present", True):
        return None
    if name in results:
        return results[name]
    elements = results[f"{name}.elements"]
    shapes = [row[row >= 0] for row in results[f"{name}.shapes"]]
    ends = np.cumsum([math.prod(shape) for shape in shapes], dtype=np.int64)
    return [flat.reshape(shape) for flat, shape in zip(np.split(elements, ends)[:-1], shapes, strict=True)]


def _pack(items: Sequence[Any], dtype: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    shapes = np.full((len(items), max(map(np.ndim, items), default=0)), -1, np.int64)
    for row, item in zip(shapes, items, strict=True):
        row[: np.ndim(item)] = np.shape(item)
    return np.concatenate([np.empty(0, dtype), *map(np.ravel, items)]), shapes
