"""An engine in another process, which may have its own Python and environment variables.

Requests and replies are pickles. The worker times its own runs, so the pipe is no part of any figure.
"""

import math
import os
import pickle
import resource
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from bench import ROOT
from bench.engines.sessions import Session, Shapes
from bench.models.inputs import Arrays

# Limits are on processor time, which a busy machine does not stretch.
LOAD_SECONDS = 120
RUN_SECONDS = 20


class WorkerError(Exception):
    """What went wrong in the worker, in one line."""


class Worker(AbstractContextManager["Worker"]):
    def __init__(self, python: str | Path, variables: Mapping[str, str]) -> None:
        search_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        self.process = subprocess.Popen(
            [python, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": search_path} | dict(variables),
        )

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        with suppress(BrokenPipeError):
            self.process.__exit__(None, None, None)

    def load(
        self, loader: Callable[[Path, Shapes, int], Session], path: Path, shapes: Shapes, threads: int
    ) -> None:
        self.ask("load", LOAD_SECONDS, loader, path, shapes, threads)

    def run(self, inputs: Arrays) -> Arrays:
        return dict(self.ask("run", RUN_SECONDS, inputs))

    def time(self, inputs: Arrays) -> float:
        return float(self.ask("time", RUN_SECONDS, inputs))

    def ask(self, verb: str, limit: int, *arguments: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        try:
            pickle.dump((verb, limit, arguments), self.process.stdin)
            self.process.stdin.flush()
            complaint, reply = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            status = self.process.wait()
            complaint = f"over {limit} s" if status == -signal.SIGXCPU else f"it ended with status {status}"
        if complaint:
            raise WorkerError(f"cannot {verb}: {complaint}")
        return reply


def set_limit(kind: int, limit: int) -> None:
    resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))


def serve() -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what an engine prints must not get among the replies
    set_limit(resource.RLIMIT_CORE, 0)
    session = None
    while requests.peek():
        verb, limit, arguments = pickle.load(requests)
        set_limit(resource.RLIMIT_CPU, math.ceil(time.process_time()) + limit)
        complaint, reply = "", None
        try:
            if verb == "load":
                session = arguments[0](*arguments[1:])
            else:
                reply = getattr(session, verb)(*arguments)
        except Exception as error:
            complaint = f"{type(error).__name__}: {error}".splitlines()[0]
        pickle.dump((complaint, reply), replies)
        replies.flush()


if __name__ == "__main__":
    serve()
