"""Child processes with deadlines. All real work is done in them, so a crash or a hang loses one step."""

import json
import os
import re
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]

COMPLAINT = re.compile(r"^error: |Error: |^\[  FAILED")  # by Ingot, Python and GoogleTest


class StepError(Exception):
    """Says in one line why a step gave no result."""


class SkippedError(StepError):
    """The step was not tried, or time ran out on it."""


def reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, StepError) else repr(error)


def script(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, "-m", f"{__package__}.{name}", *arguments]


class Child:
    """A running step. It replies in lines of JSON, and all else that it says goes to its log."""

    def __init__(self, command: Command, variables: Mapping[str, str], log: Path, replies: bool) -> None:
        self.log = log
        with log.open("a") as file:
            # In a group of its own, so that whatever it starts is stopped with it.
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if replies else file,
                stderr=file,
                env={**os.environ, **variables},
                start_new_session=True,
            )

    def stop(self) -> None:
        """Does not wait, since a process that is stuck in a driver may never end."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def give_up(self) -> SkippedError:
        self.stop()
        return SkippedError("stopped at its deadline")

    def wait(self, deadline: float) -> None:
        try:
            status = self.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise self.give_up() from None
        if status != 0:
            lines = self.log.read_text(errors="replace").splitlines()
            complaints = list(filter(COMPLAINT.search, lines)) or lines or [""]
            raise StepError(f"status {status}: {complaints[-1][:200]}")

    def reply(self, deadline: float) -> Any:
        assert self.process.stdout
        text = b""
        while select.select([self.process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
            if not (part := os.read(self.process.stdout.fileno(), 1 << 16)):
                self.wait(deadline)
                raise StepError("it ended with no reply")
            text += part
            with suppress(ValueError):
                return json.loads(text)
        raise self.give_up()

    def ask(self, deadline: float) -> Any:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # `reply` tells why it has ended
            os.write(self.process.stdin.fileno(), b"\n")
        return self.reply(deadline)


class Steps(AbstractContextManager["Steps"]):
    """Runs steps from any thread until `deadline`, a time of `time.monotonic`, and leaves none running."""

    def __init__(self, logs: Path, cores: int, deadline: float, longest_step: float) -> None:
        self.logs, self.deadline, self.longest_step = logs, deadline, longest_step
        self.cores = threading.Semaphore(cores)
        self.children: list[Child] = []

    def __exit__(self, *_: object) -> None:
        self.deadline = 0
        for child in self.children:
            child.stop()

    def step_deadline(self) -> float:
        return min(self.deadline, time.monotonic() + self.longest_step)

    def start(self, name: str, command: Command, variables: Mapping[str, str], replies: bool = True) -> Child:
        if time.monotonic() >= self.deadline:
            raise SkippedError("no time was left")
        child = Child(command, variables, self.logs / f"{re.sub('[ ,]+', '-', name)}.log", replies)
        self.children.append(child)
        return child

    def run(
        self,
        name: str,
        command: Command,
        variables: Mapping[str, str] | None = None,
        replies: bool = False,
        urgent: bool = False,
    ) -> Any:
        """Waits for a core first, unless the step is urgent."""
        with nullcontext() if urgent else self.cores:
            child, deadline = self.start(name, command, variables or {}, replies), self.step_deadline()
            reply = child.reply(deadline) if replies else None
            child.wait(deadline)
            return reply


class Replies:
    """The child's end. Whatever a library prints must not get among the replies."""

    def __init__(self) -> None:
        self.file = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)

    def send(self, reply: object) -> None:
        print(json.dumps(reply), file=self.file, flush=True)
