"""What the drivers in this folder share. The weights are untrained: they show the programs, not a task."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ingot
import numpy as np
from numpy.typing import NDArray

Weights = Mapping[str, NDArray[np.float32]]


def random_weights(shapes: Mapping[str, tuple[int, ...]]) -> Weights:
    """Scaled so that a product keeps the size of its input."""
    random = np.random.default_rng(0)
    return {
        name: random.normal(0, 1 if "embedding" in name else shape[-1] ** -0.5, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def layer_weights(gates: int, features: int, hidden: int) -> Weights:
    """Returns weights with the names and shapes of a PyTorch GRU's or LSTM's."""
    rows = gates * hidden
    matrices = {"weight_ih_l0": (rows, features), "weight_hh_l0": (rows, hidden)}
    return random_weights(matrices | {"bias_ih_l0": (rows,), "bias_hh_l0": (rows,)})


def compile_with(name: str, weights: Weights, **options: Any) -> ingot.Model:
    """A program reads its weights from a file beside it, so both go to a scratch folder."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, f"{name}.npz"), allow_pickle=False, **weights)
        return ingot.compile(shutil.copy(Path(__file__).with_name(f"{name}.graph"), folder), **options)
