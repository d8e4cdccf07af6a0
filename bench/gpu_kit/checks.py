"""The checks: each subject in each precision and each way of running it, and the property tests."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from bench.comparison import TOLERANCES, relative_error
from bench.engines.sessions import shapes_of
from bench.gpu_kit.findings import Check, Findings, finite
from bench.gpu_kit.steps import SkippedError, Steps, reason_of, script
from bench.gpu_kit.subjects import Files, Subject, load

# The ways to call a CUDA module many times from Python, each with what it puts in the environment.
REPLAYS = {
    "generated": {"INGOT_CUDA_LIBRARIES": "0"},
    "libraries": {"INGOT_CUDA_LIBRARIES": "always"},
    "no graphs": {"INGOT_CUDA_GRAPHS": "0"},
    "tensors": {},
}
# OpenCL has no more to tell than whether a call works, and DLPack is the same in every precision.
WAYS = {
    ("cuda", "f16"): ("once", *REPLAYS),
    ("cuda", "f32"): ("once", *REPLAYS),
    ("cuda", "tf32"): ("generated", "libraries"),
    ("cuda", "bf16"): ("generated", "libraries"),
    ("opencl", "f32"): ("once",),
}
LOGGING = {"INGOT_CUDA_LOG": "1"}


def fixed_shapes(subject: Subject) -> list[str]:
    first, *others = (shapes_of(case()) for case in subject.cases)
    if any(shapes != first for shapes in others):
        return []
    return [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in first.items()]


def after(before: Future[Any], work: Callable[[], Any]) -> Any:
    """Fails as `before` does."""
    before.result()
    return work()


@dataclass
class Checks:
    """Each job has a thread, in which it waits for those that it needs."""

    steps: Steps
    threads: Executor
    findings: Findings
    scratch: Path
    targets: set[str]
    prepared: dict[str, Future[None]] = field(default_factory=dict)
    compiled: dict[tuple[str, str, str], Future[None]] = field(default_factory=dict)

    def files(self, subject: Subject) -> Files:
        return Files(self.scratch / subject.name)

    @property
    def rehearsal_flag(self) -> list[str]:
        return ["--rehearse"] if self.findings.is_rehearsal else []

    def record(self, check: Check, measure: Callable[[], float | None]) -> None:
        try:
            error = measure()
        except SkippedError as why:
            check = replace(check, outcome="skipped", reason=str(why))
        except Exception as why:
            check = replace(check, reason=reason_of(why))
        else:
            if error is None or error <= TOLERANCES[check.precision]:
                check = replace(check, outcome="passed", error=error)
            else:
                check = replace(check, error=finite(error), reason=f"its error is {error:.1e}")
        self.findings.add(check)

    def measure(self, subject: Subject, check: Check, urgent: bool) -> float:
        files = self.files(subject)
        module = files.module(check.target, check.precision)
        if check.way == "once":  # by the command, which works even where the Python package does not
            outputs = module.with_suffix(".npz")
            command = ["ingot", "run", str(module), f"--input={files.inputs(0)}", f"--output={outputs}"]
            self.steps.run(check.name, command, LOGGING, urgent=urgent)
            return relative_error(load(outputs), load(files.expected(0)))
        device = "cpu" if self.findings.is_rehearsal else "cuda"
        replay = script("replay", module, *([f"--torch={device}"] if check.way == "tensors" else []))
        return float(
            self.steps.run(check.name, replay, LOGGING | REPLAYS[check.way], replies=True, urgent=urgent)
        )

    def start(self, subject: Subject) -> None:
        files = self.files(subject)
        prepare = script("prepare", files.folder, *self.rehearsal_flag)
        prepared = self.threads.submit(
            self.steps.run, f"{subject.name} prepare", prepare, urgent=subject.is_timed
        )
        self.prepared[subject.name] = prepared
        for (target, precision), ways in WAYS.items():
            if target not in self.targets:
                continue
            urgent = subject.is_timed and precision == "f16"  # the goals rest on these
            command = [
                "ingot",
                "compile",
                str(files.source),
                f"--target={target}",
                f"--precision={precision}",
            ]
            command += [*fixed_shapes(subject), f"--output={files.module(target, precision)}"]
            step = partial(
                self.steps.run, f"{subject.name} {target} {precision} compile", command, urgent=urgent
            )
            compiled = self.compiled[subject.name, target, precision] = self.threads.submit(
                after, prepared, step
            )
            for way in ways:
                check = Check(subject.name, target, precision, way, outcome="FAILED")
                measure = partial(after, compiled, partial(self.measure, subject, check, urgent))
                self.threads.submit(self.record, check, measure)

    def start_properties(self, shares: int, trials: int) -> None:
        """The seeded random programs of tests/backend, on each device, against the interpreter."""
        for target in sorted(self.targets):
            for share in range(shares):
                check = Check("properties", target, "f32", f"share {share}", outcome="FAILED")
                variables = {
                    "INGOT_TEST_DEVICE": target,
                    "INGOT_TRIALS": str(trials),
                    "GTEST_TOTAL_SHARDS": str(shares),
                    "GTEST_SHARD_INDEX": str(share),
                }
                self.threads.submit(
                    self.record, check, partial(self.steps.run, check.name, ["backend_test"], variables)
                )
