"""The entries of the table, a module for each family. Importing one enters its operators."""

from ingot._torch.operators import (
    attention,
    complex_numbers,
    control,
    elementwise,
    generators,
    indexing,
    movement,
    normalization,
    products,
    random,
    recurrent,
    reductions,
    resampling,
    signals,
    windows,
)

__all__ = [
    "attention",
    "complex_numbers",
    "control",
    "elementwise",
    "generators",
    "indexing",
    "movement",
    "normalization",
    "products",
    "random",
    "recurrent",
    "reductions",
    "resampling",
    "signals",
    "windows",
]
