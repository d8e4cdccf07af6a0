"""Arithmetic on sizes, which are ints or symbolic dims."""

import math
from collections.abc import Sequence

from ingot._native import Dim, greatest, least

Size = int | Dim
Shape = Sequence[Size]
Number = bool | int | float | Dim

LONGEST_AXIS = 2**40 - 1


def clamp(size: Size, low: Size, high: Size) -> Size:
    return least(greatest(size, low), high)


def is_less(left: Size, right: Size) -> Size:
    """Returns 1 or 0, which is how a dim holds a boolean."""
    return clamp(right - left, 0, 1)


def product(shape: Shape) -> Size:
    return math.prod(shape)
