"""What the kit has found so far, as JSON and as text."""

import json
import math
import re
import sys
import threading
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from bench.comparison import TOLERANCES
from bench.report import figure, table_of, verdict
from bench.timing import median_ratio

# The most that Ingot's time may be, as a share of each rival's.
GOALS = {"eager": 0.5, "torch.compile": 1.0, "reduce-overhead": 1.0}
REHEARSAL = "REHEARSAL: NO GPU WAS USED. CUDA was emulated, PyTorch ran on the CPU, and models were shrunk."
REASONS_SHOWN = 12
# In the lines of INGOT_CUDA_LOG. Where a graph or a library fails, Ingot does without, and is still right.
CHOICES = re.compile(
    r"^ingot: .*?(runs on \w+|runs as generated.*|made a graph|gave up a graph.*)", re.MULTILINE
)


@dataclass(frozen=True)
class Check:
    subject: str
    target: str
    precision: str
    way: str
    outcome: str  # passed, FAILED or skipped
    error: float | None = None
    reason: str = ""

    @property
    def name(self) -> str:
        return f"{self.subject} {self.target} {self.precision} {self.way}"

    @property
    def cell(self) -> str:
        return f"{self.error:.1e}" if self.outcome == "passed" and self.error is not None else self.outcome


@dataclass
class Benchmark:
    rounds: dict[str, list[float]] = field(default_factory=dict)  # each rival's milliseconds
    errors: dict[str, float] = field(default_factory=dict)  # against Ingot on the CPU
    absent: dict[str, str] = field(default_factory=dict)  # why a rival was not timed, or not to the end

    def ratio(self, rival: str) -> float | None:
        """Ingot's time over the rival's, in the rounds that both ran."""
        ours, theirs = self.rounds.get("ingot", []), self.rounds.get(rival, [])
        both = min(len(ours), len(theirs))
        return median_ratio(ours[:both], theirs[:both]) if both else None


@dataclass(frozen=True)
class Goal:
    subject: str
    rival: str
    most: float
    ratio: float | None
    is_met: bool | None  # None unless Ingot is both timed and known to be right

    def line(self) -> str:
        goal = f"{self.subject} in f16 takes at most {self.most:g} of the time of {self.rival}"
        if self.ratio is None or self.is_met is None:
            reason = "Ingot is not known to be right" if self.ratio else "they were not both timed"
            return f"- {goal}: NOT JUDGED, since {reason}"
        return verdict(goal, figure(self.ratio), self.is_met)


class Findings:
    def __init__(self, path: Path, is_rehearsal: bool) -> None:
        self.path, self.is_rehearsal = path, is_rehearsal
        self.lock = threading.Lock()
        self.setting: dict[str, str] = {}
        self.checks: list[Check] = []
        self.benchmarks: dict[str, Benchmark] = {}
        self.choices: Counter[str] = Counter()

    def add(self, check: Check) -> None:
        with self.lock:
            print(f"{check.name}: {check.cell} {check.reason}", file=sys.stderr)
            self.checks.append(check)
            self.save()

    def count_choices(self, logs: Path) -> None:
        for log in logs.glob("*.log"):
            self.choices.update(CHOICES.findall(log.read_text(errors="replace")))

    def is_right(self, subject: str) -> bool:
        timed = (subject, "cuda", "f16")
        outcomes = {
            each.outcome for each in self.checks if (each.subject, each.target, each.precision) == timed
        }
        return "passed" in outcomes and "FAILED" not in outcomes

    def goals(self) -> list[Goal]:
        goals = []
        for subject, benchmark in {} if self.is_rehearsal else self.benchmarks.items():
            for rival, most in GOALS.items():
                ratio = benchmark.ratio(rival)
                is_met = ratio <= most if ratio is not None and self.is_right(subject) else None
                goals.append(Goal(subject, rival, most, ratio, is_met))
        return goals

    def is_complete(self) -> bool:
        all_timed = not any(benchmark.absent for benchmark in self.benchmarks.values())
        return all_timed and all(check.outcome == "passed" for check in self.checks)

    def save(self) -> None:
        record = {
            "gpu_used": not self.is_rehearsal,
            "setting": self.setting,
            "tolerances": TOLERANCES,
            "checks": list(map(asdict, self.checks)),
            "choices": self.choices,
            "benchmarks": {subject: asdict(benchmark) for subject, benchmark in self.benchmarks.items()},
            "goals": list(map(asdict, self.goals())),
        }
        partial = self.path.with_suffix(".partial")
        partial.write_text(json.dumps(record, indent=1, allow_nan=False) + "\n")
        partial.replace(self.path)

    def check_table(self) -> str:
        rows: dict[tuple[str, ...], dict[str, str]] = {}
        for check in sorted(self.checks, key=lambda check: check.name):
            if check.subject != "properties":
                labels = {"model": check.subject, "on": f"{check.target} {check.precision}"}
                rows.setdefault(tuple(labels.values()), labels)[check.way] = check.cell
        return table_of(list(rows.values()), labels=2) if rows else "- no model was checked"

    def benchmark_table(self) -> str:
        rows = [
            {
                "model": subject,
                "engine": rival,
                "error": f"{benchmark.errors[rival]:.1e}" if rival in benchmark.errors else "",
                "rounds": str(len(times)),
                "ms": figure(median(times)),
                "ingot / this": figure(ratio) if (ratio := benchmark.ratio(rival)) else "",
            }
            for subject, benchmark in self.benchmarks.items()
            for rival, times in benchmark.rounds.items()
        ]
        return table_of(rows, labels=2) if rows else "- nothing was timed"

    def reasons(self) -> list[str]:
        """Lists each reason once, since one bug tends to fail many steps."""
        victims = defaultdict(list)
        for check in sorted(self.checks, key=lambda check: check.outcome):
            if check.outcome != "passed":
                victims[f"{check.outcome}: {check.reason}"].append(check.name)
        lines = [
            f"- {names[0]}{f' and {len(names) - 1} more' * (len(names) > 1)}, {reason}"
            for reason, names in victims.items()
        ]
        if len(lines) > REASONS_SHOWN:
            lines[REASONS_SHOWN:] = [f"- {len(lines) - REASONS_SHOWN} more reasons are in {self.path.name}"]
        return lines + [
            f"- {subject} with {rival} was not timed in full: {reason}"
            for subject, benchmark in self.benchmarks.items()
            for rival, reason in benchmark.absent.items()
        ]

    def text(self) -> str:
        counts = Counter(check.outcome for check in self.checks)
        properties = Counter(check.outcome for check in self.checks if check.subject == "properties")
        notice = [REHEARSAL] if self.is_rehearsal else []
        parts = [
            *notice,
            "\n".join(f"{name}: {value}" for name, value in self.setting.items()),
            "Relative L2 error against Ingot on the CPU, at most "
            + ", ".join(f"{most:.1e} in {precision}" for precision, most in TOLERANCES.items()),
            self.check_table(),
            f"Shares of the property tests: {spell(properties)}",
            "\n".join(self.reasons()),
            "What the runtime chose in these checks, and how often",
            "\n".join(f"- {what[:150]}: {count}" for what, count in self.choices.most_common(REASONS_SHOWN))
            or "- no graph and no library",
            "Batch 1 in f16, with inputs and outputs on the device, and each call waited for",
            self.benchmark_table(),
            "\n".join(goal.line() for goal in self.goals()) or "No goal is judged.",
            f"Checks: {spell(counts)}",
            *notice,
        ]
        return "\n\n".join(filter(None, parts)) + "\n"


def spell(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "FAILED", "skipped"))


def finite(error: float) -> float | None:
    """JSON has no infinity."""
    return error if math.isfinite(error) else None
