"""Compiles a segment's parameters as constants for as long as they keep their values.

Dynamo passes parameters as inputs, and shares a graph among the instances of a class. So each instance has a
record, found by its largest parameter, of the function in which its parameters are frozen. When one of those
changes, the function goes, and the instance runs one that takes them as inputs.

The first call freezes them all. After that an instance is reviewed at intervals, and freezes what has been
still since the last review. The interval doubles with each function that goes, so that a loop of training and
evaluation soon stops compiling.
"""

import ctypes
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from operator import attrgetter
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch.utils.weak import WeakIdKeyDictionary

from ingot._torch.segment import Function, Segment

FIRST_INTERVAL = 32  # in calls
SAMPLES = 8  # of each parameter's elements


class Snapshot:
    """Tells whether the tensors at some positions among the arguments have changed.

    A tensor's address shows that it was replaced, and its version that it was written. Some writes leave the
    version alone: those through `.data` or NumPy, a fused optimizer's, and batch norm's to its statistics.
    A sample of the elements shows those.
    """

    def __init__(self, arguments: Sequence[Any], positions: Iterable[int]) -> None:
        self.positions = list(positions)
        tensors = [arguments[i] for i in self.positions]
        self._storages = [tensor.untyped_storage() for tensor in tensors]  # so that no address is used again
        self._addresses = [tensor.data_ptr() for tensor in tensors]
        self._is_versioned = [not tensor.is_inference() for tensor in tensors]
        self._versions = self._versions_of(tensors)
        # One array spans all the tensors, so that one call reads every sample.
        places = [_sampled_bytes(tensor) for tensor in tensors]
        addresses = np.concatenate(places)
        lowest, highest = int(addresses.min()), int(addresses.max())
        self._memory = np.asarray((ctypes.c_uint8 * (highest - lowest + 1)).from_address(lowest))
        self._offsets = addresses - lowest
        self._samples = self._memory.take(self._offsets).tobytes()

    def matches(self, arguments: Sequence[Any]) -> bool:
        """The addresses come first, since only they show that the samples can still be read."""
        tensors = list(map(arguments.__getitem__, self.positions))
        return (
            list(map(torch.Tensor.data_ptr, tensors)) == self._addresses
            and self._versions_of(tensors) == self._versions
            and self._memory.take(self._offsets).tobytes() == self._samples
        )

    def _versions_of(self, tensors: Iterable[torch.Tensor]) -> list[int]:
        return list(map(attrgetter("_version"), compress(tensors, self._is_versioned)))


def _sampled_bytes(tensor: torch.Tensor) -> Any:
    """The addresses of the bytes of elements along its diagonal, from the first to the last."""
    indices = np.outer(np.arange(SAMPLES), np.array(tensor.shape, np.int64) - 1) // (SAMPLES - 1)
    elements = tensor.data_ptr() + tensor.itemsize * (indices @ np.array(tensor.stride(), np.int64))
    return np.add.outer(elements, np.arange(tensor.itemsize)).ravel()


@dataclass(frozen=True)
class Frozen:
    parameters: Snapshot
    function: Function


@dataclass
class Instance:
    frozen: Frozen | None = None
    reviewed: Sequence[Snapshot] = ()  # of each parameter, at the last review
    calls: int = 0  # since then, with some parameter not frozen


class Freezer:
    """Calls a segment, of whose inputs those at the positions `parameters` may be frozen."""

    __name__ = "segment"  # for the source that FX writes

    def __init__(self, segment: Segment, parameters: Sequence[int]) -> None:
        self._segment, self._parameters = segment, parameters
        self._largest: int | None = None
        self._instances = WeakIdKeyDictionary()
        self._interval = FIRST_INTERVAL
        self._lock = Lock()

    def __call__(self, *arguments: Any) -> list[Any]:
        with self._lock:
            function = self._choose(arguments)
        return function(arguments)

    @cached_property
    def _general(self) -> Function:
        return self._segment.compile({})

    def _choose(self, arguments: Sequence[Any]) -> Function:
        if self._largest is None:
            self._parameters = [i for i in self._parameters if arguments[i].numel() > 0]
            if not self._parameters:
                return self._general
            frozen = self._freeze(arguments, self._parameters)
            self._largest = max(self._parameters, key=lambda i: arguments[i].nbytes)
            self._instances[arguments[self._largest]] = Instance(frozen)
        if (instance := self._instances.get(arguments[self._largest])) is None:
            instance = self._instances[arguments[self._largest]] = Instance()
        if instance.frozen and not instance.frozen.parameters.matches(arguments):
            instance.frozen = None
            self._interval *= 2
        if not instance.frozen or len(instance.frozen.parameters.positions) < len(self._parameters):
            instance.calls += 1
            if not instance.reviewed or instance.calls >= self._interval:
                self._review(instance, arguments)
        return instance.frozen.function if instance.frozen else self._general

    def _review(self, instance: Instance, arguments: Sequence[Any]) -> None:
        still = [each.positions[0] for each in instance.reviewed if each.matches(arguments)]
        known = instance.frozen.parameters.positions if instance.frozen else []
        if self._largest in still and len(still) > len(known):
            instance.frozen = self._freeze(arguments, still)
        instance.reviewed, instance.calls = [Snapshot(arguments, [i]) for i in self._parameters], 0

    def _freeze(self, arguments: Sequence[Any], positions: Sequence[int]) -> Frozen:
        snapshot = Snapshot(arguments, positions)
        return Frozen(snapshot, self._segment.compile({i: arguments[i] for i in positions}))
