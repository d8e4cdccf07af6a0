"""The entries of the table, a module for each family. Importing one enters its operators."""

from ingot._torch.operators import (
    attention,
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
    windows,
)

__all__ = [
    "attention",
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
    "windows",
]
