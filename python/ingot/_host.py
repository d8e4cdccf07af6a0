"""Serving models under load. docs/reference/serving.md describes it."""

from __future__ import annotations

import atexit
import os
import sys
import weakref
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from ingot import _native
from ingot._native import Model

if TYPE_CHECKING:
    from concurrent.futures import Future

    from numpy.typing import NDArray

    Outputs: TypeAlias = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Batching:
    """Promises that a model treats each row along a symbolic dim by itself, so that requests may share a run.

    A batch has at most `rows` rows. A request waits up to `wait` seconds for others, even if a core is free.
    `dim` names the batch dim, which by default is the first dim of the first input.
    """

    rows: int
    wait: float = 0.0
    _: KW_ONLY
    dim: str | None = None


@dataclass(frozen=True)
class HostCounters:
    """Each accepted request is waiting or running, or has ended in one of four ways."""

    accepted: int
    refused: int
    waiting: int
    running: int
    succeeded: int
    failed: int
    cancelled: int
    expired: int
    runs: int


class Host:
    """Serves models by name, from one bounded queue. Any number of threads may use it at once.

    Its models share `threads` cores. At most `capacity` requests may be waiting for their answers. It keeps
    its latest `trace_events` for `save_trace`.
    """

    def __init__(self, threads: int | None = None, *, capacity: int = 1024, trace_events: int = 0) -> None:
        self._host = _native.Host(threads, capacity, trace_events)
        self._unanswered: set[Future[Outputs]] = set()
        _hosts.add(self)

    def add(self, name: str, model: Model, batching: Batching | None = None) -> None:
        """Serves a model, in place of any other of that name."""
        if not isinstance(model, Model):
            raise TypeError(f"a host serves an ingot.Model, not {type(model).__name__}")
        if not isinstance(batching, Batching | None):
            raise TypeError(f"batching is an ingot.Batching, not {type(batching).__name__}")
        fields = None if batching is None else (batching.rows, batching.wait, batching.dim or "")
        self._host.add(name, _native.compiled_of(model), fields)

    def remove(self, name: str) -> None:
        """Returns at once. The model still runs the requests that it has accepted."""
        self._host.remove(name)

    def submit(
        self,
        name: str,
        inputs: Mapping[str, object],
        *,
        timeout: float | None = None,
        callback: Callable[[Future[Outputs]], object] | None = None,
    ) -> Future[Outputs]:
        """Checks and copies the inputs, or raises QueueFullError. The future gives what `Model.run` would.

        The future fails with a DeadlineError after `timeout` seconds, and can be cancelled until it is done.
        `callback` is then given the future, and must not wait for another.
        """
        from concurrent.futures import Future  # only here, since it would slow every import of Ingot

        future: Future[Outputs] = Future()
        if callback is not None:
            future.add_done_callback(callback)
        self._unanswered.add(future)
        try:
            request = self._host.submit(name, inputs, partial(self._deliver, future), timeout)
        except Exception:
            self._unanswered.remove(future)
            raise
        future.add_done_callback(partial(_forward_cancellation, weakref.ref(self), request))
        return future

    def counters(self, name: str | None = None) -> HostCounters:
        """Returns the counters of one model, or the totals over all that the host has ever had."""
        return HostCounters(*self._host.counters(name))

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the latest events in Chrome's format."""
        self._host.save_trace(path)

    def close(self, *, cancel: bool = False) -> None:
        """Takes no more requests. It returns when all are answered, or at once if a callback calls it.

        Ctrl-C ends the wait, and cancels the requests that are left.
        """
        if cancel:
            for future in self._unanswered.copy():
                future.cancel()
        self._host.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(cancel=kind is not None)

    def _deliver(self, future: Future[Outputs], answer: _native.Answer) -> None:
        self._unanswered.remove(future)
        if not future.set_running_or_notify_cancel():
            return
        try:
            outputs = answer.outputs()
        except Exception as error:
            # A traceback would keep the host and the model alive.
            future.set_exception(error.with_traceback(None))
        else:
            future.set_result(outputs)


def _forward_cancellation(owner: weakref.ref[Host], request: int, future: Future[Outputs]) -> None:
    if future.cancelled() and (host := owner()):
        host._host.cancel(request)


def _close_all() -> None:
    """Closes every host at exit. After a Ctrl-C, before or during this call, requests are cancelled."""
    was_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    with ExitStack() as stack:
        stack.callback(_native.end_answers)
        for host in list(_hosts):
            if was_interrupted:
                host.close(cancel=True)
            stack.push(host)


# Weak references suffice, since each pending request keeps its host alive.
_hosts: weakref.WeakSet[Host] = weakref.WeakSet()
atexit.register(_close_all)
