"""Compiles a segment's parameters as constants for as long as they keep their values.

Constants are faster than inputs, because batch norms fold into them and they are packed only once. So that
results follow any write, each call hashes every byte of them, unless the user has promised not to write.

Dynamo passes parameters as inputs, and shares a graph among the instances of a class. So each instance has a
record, found by its largest parameter, of the function in which its parameters are constants. When one of
those changes, that function is dropped, and the instance runs one that takes them as inputs.

The first call makes them all constants. After that an instance is reviewed at intervals, and the parameters
that have not changed since the last review become constants. The interval doubles with each function that is
dropped, so that a loop of training and evaluation soon stops compiling.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch.utils.weak import WeakIdKeyDictionary

from ingot import _native
from ingot._torch.segment import Function, Segment

FIRST_INTERVAL = 32  # in calls


class Snapshot:
    """Tells whether the tensors at some positions among the arguments have changed.

    A tensor's version counter is of no use here, since writes through `.data` or NumPy leave it alone.
    """

    def __init__(self, arguments: Sequence[Any], positions: Iterable[int], hashes: bool) -> None:
        self.positions = list(positions)
        tensors = [arguments[i] for i in self.positions]
        self._storages = [tensor.untyped_storage() for tensor in tensors]  # so that no address is used again
        self._addresses = [tensor.data_ptr() for tensor in tensors]
        self._ranges = np.array([self._addresses, list(map(_bytes_spanned, tensors))], np.int64).T
        self._fingerprint = _native.fingerprint(self._ranges, None) if hashes else None

    def matches(self, arguments: Sequence[Any], helper: "_native.Compiled | None" = None) -> bool:
        """Whether the tensors still have the same addresses and, if they were hashed, the same contents.

        The addresses are compared first, since only they show that the memory can still be read.
        """
        addresses = list(map(torch.Tensor.data_ptr, map(arguments.__getitem__, self.positions)))
        return addresses == self._addresses and (
            self._fingerprint is None or self._fingerprint == _native.fingerprint(self._ranges, helper)
        )


def _bytes_spanned(tensor: torch.Tensor) -> int:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.itemsize)


@dataclass(frozen=True)
class Frozen:
    parameters: Snapshot
    function: Function


@dataclass
class Instance:
    frozen: Frozen | None = None
    reviewed: Sequence[Snapshot] = ()  # a snapshot of each parameter, from the last review
    calls: int = 0  # the calls since that review in which some parameter was an input


class Freezer:
    """Calls a segment, of whose inputs those at the positions `parameters` may be constants.

    Those at the positions `required` are never inputs, so a change to one compiles again at once. Those at
    the positions `in_place` are always inputs, unless the first call finds them misaligned, as the tensors of
    a mapped file can be: each call would then copy them. Without `checks_contents`, only a replaced tensor
    counts as a change.
    """

    __name__ = "segment"  # for the source that FX writes

    def __init__(
        self,
        segment: Segment,
        parameters: Sequence[int],
        required: Sequence[int],
        in_place: Sequence[int],
        checks_contents: bool,
    ) -> None:
        self._segment, self._parameters, self._required = segment, parameters, required
        self._in_place, self._checks_contents = in_place, checks_contents
        self._largest: int | None = None
        self._instances = WeakIdKeyDictionary()
        self._is_first_call = True
        self._interval = FIRST_INTERVAL
        self._lock = Lock()

    def __call__(self, *arguments: Any) -> list[Any]:
        return self._update_and_get_function(arguments)(arguments)

    @cached_property
    def _general(self) -> Function:
        return self._segment.compile({})

    def _update_and_get_function(self, arguments: Sequence[Any]) -> Function:
        """Returns the function for these arguments. Drops a stale one, and may compile a new one."""
        with self._lock:
            if self._is_first_call and self._parameters:
                self._drop_in_place_parameters(arguments)
            if self._largest is None:
                return self._general
            key = arguments[self._largest]
            instance = self._instances.get(key) or self._add_instance(key, arguments)
            frozen = instance.frozen
        # Several threads may hash at once.
        is_stale = frozen is not None and not frozen.parameters.matches(arguments, frozen.function.compiled)
        with self._lock:
            if is_stale:
                frozen = None
                self._interval *= 2
            instance.frozen = frozen
            if frozen is None or len(frozen.parameters.positions) < len(self._parameters):
                self._review(instance, arguments)
            return instance.frozen.function if instance.frozen else self._general

    def _drop_in_place_parameters(self, arguments: Sequence[Any]) -> None:
        inputs = {i for i in self._in_place if arguments[i].data_ptr() % arguments[i].itemsize == 0}
        self._parameters = [i for i in self._parameters if i not in inputs]
        self._largest = max(self._parameters, key=lambda i: arguments[i].nbytes, default=None)

    def _add_instance(self, key: torch.Tensor, arguments: Sequence[Any]) -> Instance:
        instance = Instance(self._freeze(arguments, self._parameters) if self._is_first_call else None)
        self._instances[key], self._is_first_call = instance, False
        return instance

    def _review(self, instance: Instance, arguments: Sequence[Any]) -> None:
        instance.calls += 1
        if not instance.reviewed or instance.calls >= self._interval:
            unchanged = {each.positions[0] for each in instance.reviewed if each.matches(arguments)}
            wanted = sorted(unchanged.union(self._required))
            known = instance.frozen.parameters.positions if instance.frozen else []
            if self._largest in unchanged and len(wanted) > len(known):
                instance.frozen = self._freeze(arguments, wanted)
            instance.reviewed = [Snapshot(arguments, [i], self._checks_contents) for i in self._parameters]
            instance.calls = 0
        if instance.frozen is None and self._required:
            instance.frozen = self._freeze(arguments, self._required)

    def _freeze(self, arguments: Sequence[Any], positions: Sequence[int]) -> Frozen:
        snapshot = Snapshot(arguments, positions, self._checks_contents)
        return Frozen(snapshot, self._segment.compile({i: arguments[i] for i in positions}))
