"""Keeps track of the compiled copies of parameters, so that the process holds at most one of each weight.

Dynamo makes a graph for each new shape or path of a model, and keeps them all. Each would pack a copy of the
weights. Instead one graph holds the copy, and the others take those weights as inputs. The copy is evicted
in favour of a graph that is new and needs most of it, since that graph usually supersedes its holder, or of
one that has been busy while the holder was idle.
"""

import itertools
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np
import torch

from ingot import _native
from ingot._torch.segment import Function

# Any graph may copy a vector of up to this many bytes, such as a bias. Those are a tiny part of a model.
_SMALL_VECTOR = 1 << 16

# The bytes of some weights, by their addresses.
Weights = Mapping[int, int]

# Returns the logical time, which each call advances.
now: Callable[[], int] = itertools.count().__next__
# It is held from choosing what a copy will hold until that copy exists.
lock = Lock()


class Snapshot:
    """Tells whether the tensors at some positions among the arguments have changed.

    A tensor's version counter is of no use here, since writes through `.data` or NumPy leave it alone.
    """

    def __init__(self, arguments: Sequence[Any], positions: Iterable[int], hashes: bool) -> None:
        self.positions = list(positions)
        tensors = [arguments[i] for i in self.positions]
        # Once a storage is freed, another may get its address.
        self.freed: list[object] = []
        self._storages = [weakref.ref(tensor.untyped_storage(), self.freed.append) for tensor in tensors]
        self._addresses = [tensor.data_ptr() for tensor in tensors]
        self._ranges = np.array([self._addresses, list(map(_bytes_spanned, tensors))], np.int64).T
        self._fingerprint = _native.fingerprint(self._ranges, None) if hashes else None

    def matches(self, arguments: Sequence[Any], helper: "_native.Compiled | None" = None) -> bool:
        """Whether the tensors still have the same addresses and, if they were hashed, the same contents.

        The addresses are compared first, since only they show that the memory can still be read.
        """
        addresses = list(map(torch.Tensor.data_ptr, map(arguments.__getitem__, self.positions)))
        if self.freed or addresses != self._addresses:
            return False
        return self._fingerprint is None or self._fingerprint == _native.fingerprint(self._ranges, helper)


def _bytes_spanned(tensor: torch.Tensor) -> int:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.itemsize)


@dataclass(eq=False)
class Copy:
    """A function in which some parameters are constants. It is None once the copy has been evicted."""

    parameters: Snapshot
    weights: Weights
    function: Function | None
    last_use: int = field(default_factory=now)

    def __post_init__(self) -> None:
        _copies.add(self)

    def is_current(self, arguments: Sequence[Any]) -> bool:
        function = self.function
        return function is not None and self.parameters.matches(arguments, function.compiled)

    def use(self) -> Function | None:
        self.last_use = now()
        return self.function

    def evict(self) -> None:
        self.function = None

    def is_mostly_of(self, weights: Weights) -> bool:
        shared = sum(size for address, size in self.weights.items() if address in weights)
        return 2 * shared > sum(self.weights.values())


_copies: weakref.WeakSet[Copy] = weakref.WeakSet()


def weights_among(tensors: Iterable[torch.Tensor]) -> Weights:
    return {each.data_ptr(): each.nbytes for each in tensors if each.ndim > 1 or each.nbytes > _SMALL_VECTOR}


def holders_of(weights: Weights) -> list[Copy]:
    """Returns the copies that hold any of these weights, from the most recently used."""
    holders = [copy for copy in _live_copies() if not weights.keys().isdisjoint(copy.weights)]
    return sorted(holders, key=lambda copy: -copy.last_use)


def held_addresses(but: Collection[Copy]) -> set[int]:
    return {address for copy in _live_copies() if copy not in but for address in copy.weights}


def _live_copies() -> list[Copy]:
    """Evicts the copies of freed tensors, which a graph that is never called again would keep."""
    for copy in _copies:
        if copy.parameters.freed:
            copy.evict()
    return [copy for copy in _copies if copy.function is not None]
