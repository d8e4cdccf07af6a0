"""Compiles a segment's parameters as constants for as long as they keep their values.

Constants are faster than inputs, because batch norms fold into them and they are packed only once. So that
results follow any write, each call hashes every byte of them, unless the user has promised not to write.

Dynamo passes parameters as inputs, and shares a graph among the instances of a class. So each instance has a
record, found by its largest parameter, of the function in which its parameters are constants. When one of
those changes, that function is dropped, and the instance runs one that takes them as inputs.

The first call makes them all constants. After that an instance is reviewed at intervals, and the parameters
that have not changed since the last review become constants. The interval doubles with each function that is
dropped, so that a loop of training and evaluation soon stops compiling. A weight stays an input while another
graph holds the copy of it, and a function is dropped too if another graph evicts its copy (copies.py).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from ingot import _native
from ingot._torch import copies
from ingot._torch.copies import Copy, Snapshot
from ingot._torch.segment import Function, Segment

FIRST_INTERVAL = 32  # in calls


@dataclass
class Instance:
    frozen: Copy | None = None
    reviewed: Sequence[Snapshot] = ()  # a snapshot of each parameter, from the last review
    reviewed_at: int = 0
    calls: int = 0  # the calls since that review in which some parameter was an input


class Freezer:
    """Calls a segment, of whose inputs those at the positions `parameters` may be constants.

    Those at the positions `required` are never inputs, so a change to one compiles again at once. Those at
    the positions `in_place` are cheap as inputs, unless the first call finds them misaligned, as the tensors
    of a mapped file can be: each call would then copy them. They are constants only if that costs neither
    hashing nor an eviction. Without `checks_contents`, only a replaced tensor counts as a change.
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
        self._in_place, self._checks_contents = set(in_place), checks_contents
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
        is_stale = frozen is not None and not frozen.is_current(arguments)
        with self._lock:
            if is_stale:
                frozen = None
                self._interval *= 2
            instance.frozen = frozen
            if frozen is None or len(frozen.parameters.positions) < len(self._parameters):
                self._review(instance, arguments)
            # Another thread may evict the copy at any time.
            while (function := instance.frozen and instance.frozen.use()) is None and self._required:
                self._freeze(instance, arguments, self._required, yields=lambda _: False)
            return function or self._general

    def _drop_in_place_parameters(self, arguments: Sequence[Any]) -> None:
        self._in_place = {i for i in self._in_place if arguments[i].data_ptr() % arguments[i].itemsize == 0}
        copied = {arguments[i].data_ptr() for i in self._parameters if i not in self._in_place}
        inputs = {i for i in self._in_place if self._checks_contents or arguments[i].data_ptr() in copied}
        self._parameters = [i for i in self._parameters if i not in inputs]
        self._largest = max(self._parameters, key=lambda i: arguments[i].nbytes, default=None)

    def _add_instance(self, key: torch.Tensor, arguments: Sequence[Any]) -> Instance:
        instance = Instance()
        if self._is_first_call:
            needed = self._needed(arguments, self._parameters)
            self._freeze(instance, arguments, self._parameters, yields=lambda copy: copy.is_mostly_of(needed))
        self._instances[key], self._is_first_call = instance, False
        return instance

    def _review(self, instance: Instance, arguments: Sequence[Any]) -> None:
        instance.calls += 1
        if instance.reviewed and instance.calls < self._interval:
            return
        unchanged = {each.positions[0] for each in instance.reviewed if each.matches(arguments)}
        if self._largest in unchanged:
            wanted = sorted(unchanged.union(self._required))
            self._freeze(
                instance, arguments, wanted, yields=lambda copy: copy.last_use < instance.reviewed_at
            )
        instance.reviewed = [Snapshot(arguments, [i], self._checks_contents) for i in self._parameters]
        instance.reviewed_at, instance.calls = copies.now(), 0

    def _needed(self, arguments: Sequence[Any], positions: Sequence[int]) -> copies.Weights:
        """Returns the weights that are worth an eviction."""
        return copies.weights_among(arguments[i] for i in positions if i not in self._in_place)

    def _freeze(
        self,
        instance: Instance,
        arguments: Sequence[Any],
        wanted: Sequence[int],
        yields: Callable[[Copy], bool],
    ) -> None:
        """Compiles the wanted parameters as constants, but for those in a copy that stays with another graph.

        `yields` says whether a copy may be evicted. Nothing changes unless the instance gains a constant.
        """
        with copies.lock:
            own = instance.frozen if instance.frozen and instance.frozen.function else None
            evicted = [*filter(None, [own]), *filter(yields, self._rivals(arguments, wanted, own))]
            taken = copies.held_addresses(but=evicted)
            positions = [i for i in wanted if i in self._required or arguments[i].data_ptr() not in taken]
            if own is not None and len(positions) <= len(own.parameters.positions):
                return
            # What is left beside another graph's copy is not worth compiling again for.
            if not (self._is_first_call or self._required or self._largest in positions):
                return
            for copy in evicted:
                copy.evict()
            constants = {i: arguments[i] for i in positions}
            snapshot = Snapshot(arguments, positions, self._checks_contents)
            weights = copies.weights_among(constants.values())
            instance.frozen = Copy(snapshot, weights, self._segment.compile(constants))
        _native.trim_heap()  # the compiler's temporaries are nearly as large as the weights

    def _rivals(self, arguments: Sequence[Any], wanted: Sequence[int], own: Copy | None) -> list[Copy]:
        """Returns the other copies that leave no room for one of the wanted parameters."""
        others = [copy for copy in copies.holders_of(self._needed(arguments, wanted)) if copy is not own]
        # A quantized element takes little more than a byte, so three copies fit in the size of a float32.
        spared = min((max(arguments[i].itemsize - 2, 0) for i in self._required), default=0)
        return others[spared:]
