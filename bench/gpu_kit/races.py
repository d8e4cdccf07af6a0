"""Ingot beside PyTorch. The rivals get ready while the checks run, and take turns once all is quiet."""

import time
from concurrent.futures import Future

from bench.comparison import TOLERANCES
from bench.gpu_kit.checks import Checks
from bench.gpu_kit.findings import GOALS, Race
from bench.gpu_kit.steps import StepError, reason_of, script
from bench.gpu_kit.subjects import Subject
from bench.timing import PAUSE_SECONDS, TURN_SECONDS, Turn

# Through `ingot bench`. The goals are for the first.
COMMAND_RIVALS = {"ingot": {}, "ingot, generated kernels": {"INGOT_CUDA_LIBRARIES": "0"}}
FROM_PYTHON = "ingot from Python"
TURN_SHARE = 1 / 3  # of the longest step. Each turn of the command begins by timing the libraries.


class Racer:
    """Times one subject."""

    def __init__(self, checks: Checks, subject: Subject, warmup: int) -> None:
        self.checks, self.steps, self.subject, self.warmup = checks, checks.steps, subject, warmup
        self.files = checks.files(subject)
        self.compiled = checks.compiled[subject.name, "cuda", "f16"]
        self.race = checks.findings.races[subject.name] = Race()
        self.errors: dict[str, float] = {}
        submit = checks.threads.submit
        self.rivals: dict[str, Future[Turn]] = {
            **{rival: submit(self.command, rival) for rival in COMMAND_RIVALS},
            **{rival: submit(self.worker, rival) for rival in (FROM_PYTHON, *GOALS)},
        }

    def turn_deadline(self) -> float:
        return min(self.steps.deadline, time.monotonic() + TURN_SHARE * self.steps.longest_step)

    def command(self, rival: str) -> Turn:
        self.compiled.result()
        command = ["ingot", "bench", str(self.files.module("cuda", "f16")), f"--input={self.files.inputs(0)}"]
        command += ["--on-device", "--json", f"--warmup={self.warmup}", f"--seconds={TURN_SECONDS}"]

        def turn() -> float:
            child = self.steps.start(f"{self.subject.name} {rival}", command, COMMAND_RIVALS[rival])
            milliseconds = child.reply(self.turn_deadline())["latency_ms"]["p50"]
            child.wait(self.turn_deadline())
            return float(milliseconds)

        return turn

    def worker(self, rival: str) -> Turn:
        (self.compiled if rival == FROM_PYTHON else self.checks.prepared[self.subject.name]).result()
        command = script(
            "rival", self.files.folder, rival, f"--warmup={self.warmup}", *self.checks.rehearsal_flag
        )
        child = self.steps.start(f"{self.subject.name} {rival}", command, {})
        error = child.reply(self.steps.deadline)
        # PyTorch rounds after every operator, so it is only asked to be running the same model.
        if error > max(TOLERANCES.values()):
            child.stop()
            raise StepError(f"its error is {error:.1e}")
        self.errors[rival] = error
        return lambda: float(child.ask(self.turn_deadline()))

    def run_round(self, number: int) -> None:
        """The rivals take it in turn to go first, and one that fails drops out."""
        self.race.errors = self.errors
        rivals = list(self.rivals)
        leader = number % len(rivals)
        for rival in rivals[leader:] + rivals[:leader]:
            if rival in self.race.absent:
                continue
            time.sleep(PAUSE_SECONDS)
            try:
                milliseconds = self.rivals[rival].result()()
            except Exception as why:
                self.race.absent[rival] = reason_of(why)
            else:
                self.race.rounds.setdefault(rival, []).append(milliseconds)
