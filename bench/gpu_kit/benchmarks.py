"""Times Ingot beside PyTorch. The rivals get ready while the checks run, and are timed after those."""

import time
from concurrent.futures import Future

from bench.comparison import TOLERANCES
from bench.gpu_kit.checks import Checks
from bench.gpu_kit.findings import GOALS, Benchmark
from bench.gpu_kit.steps import StepError, reason_of, script
from bench.gpu_kit.subjects import Subject
from bench.timing import PAUSE_SECONDS, SLOT_SECONDS, Timer

# These are timed through `ingot bench`. The goals are for the first.
COMMAND_RIVALS = {"ingot": {}, "ingot, generated kernels": {"INGOT_CUDA_LIBRARIES": "0"}}
FROM_PYTHON = "ingot from Python"
SLOT_SHARE = 1 / 3  # of the longest step. Each slot of the command begins by timing the libraries.


class BenchmarkRunner:
    """Times one subject."""

    def __init__(self, checks: Checks, subject: Subject, warmup: int) -> None:
        self.checks, self.steps, self.subject, self.warmup = checks, checks.steps, subject, warmup
        self.files = checks.files(subject)
        self.compiled = checks.compiled[subject.name, "cuda", "f16"]
        self.benchmark = checks.findings.benchmarks[subject.name] = Benchmark()
        self.errors: dict[str, float] = {}
        submit = checks.threads.submit
        self.rivals: dict[str, Future[Timer]] = {
            **{rival: submit(self.command, rival) for rival in COMMAND_RIVALS},
            **{rival: submit(self.worker, rival) for rival in (FROM_PYTHON, *GOALS)},
        }

    def slot_deadline(self) -> float:
        return min(self.steps.deadline, time.monotonic() + SLOT_SHARE * self.steps.longest_step)

    def command(self, rival: str) -> Timer:
        self.compiled.result()
        command = ["ingot", "bench", str(self.files.module("cuda", "f16")), f"--input={self.files.inputs(0)}"]
        command += ["--on-device", "--json", f"--warmup={self.warmup}", f"--seconds={SLOT_SECONDS}"]

        def time_slot() -> float:
            child = self.steps.start(f"{self.subject.name} {rival}", command, COMMAND_RIVALS[rival])
            milliseconds = child.reply(self.slot_deadline())["latency_ms"]["p50"]
            child.wait(self.slot_deadline())
            return float(milliseconds)

        return time_slot

    def worker(self, rival: str) -> Timer:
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
        return lambda: float(child.ask(self.slot_deadline()))

    def run_round(self, number: int) -> None:
        """A different rival goes first in each round, and one that fails drops out."""
        self.benchmark.errors = self.errors
        rivals = list(self.rivals)
        leader = number % len(rivals)
        for rival in rivals[leader:] + rivals[:leader]:
            if rival in self.benchmark.absent:
                continue
            time.sleep(PAUSE_SECONDS)
            try:
                milliseconds = self.rivals[rival].result()()
            except Exception as why:
                self.benchmark.absent[rival] = reason_of(why)
            else:
                self.benchmark.rounds.setdefault(rival, []).append(milliseconds)
