"""Reads image files as the command and calibration do."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from ingot import _native

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

Fit = Literal["stretch", "letterbox", "crop"]


def read_image(
    path: str | os.PathLike[str],
    shape: Sequence[int | str],
    dtype: "DTypeLike" = "float32",
    *,
    mean: Sequence[float] = (),
    std: Sequence[float] = (),
    fit: Fit = "stretch",
    fill: float = 0,
) -> "NDArray[Any]":
    """Reads an image, upright, for an input of this shape and dtype. A dim that is a string is left open.

    A float pixel, from 0 to 1, becomes (pixel - mean) / std. To reach another aspect ratio, `fit` stretches
    the image, pads it with the grey `fill`, or crops it to its centre.
    """
    import numpy as np  # The command starts without NumPy.

    return _native.read_image(path, list(shape), np.empty(0, dtype), list(mean), list(std), fit, fill)
