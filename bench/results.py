"""What a suite measured, round by round. Tables and the chart are made from this alone."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Self

from bench import ROOT
from bench.timing import median_ratio

FOLDER = ROOT / "build/bench"


@dataclass(frozen=True)
class Result:
    model: str
    threads: int
    rounds: dict[str, list[float]] = field(default_factory=dict)  # each rival's milliseconds
    error: float = 0.0  # Ingot's largest error against any rival
    figures: dict[str, float] = field(default_factory=dict)  # whatever else the suite measures
    absent: dict[str, str] = field(default_factory=dict)  # why a rival was not timed
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # each rival's own figures

    def milliseconds(self, rival: str) -> float:
        return median(self.rounds[rival])

    def speedup(self, rivals: Iterable[str], ours: str = "ingot") -> float:
        """Returns the speed-up of `ours` over the fastest of the rivals."""
        return min(median_ratio(self.rounds[rival], self.rounds[ours]) for rival in rivals)


@dataclass
class Record:
    setting: dict[str, str]
    results: list[Result] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = json.loads(path.read_text())
        return cls(stored["setting"], [Result(**result) for result in stored["results"]], stored["failures"])


def by_threads(results: list[Result]) -> dict[int, list[Result]]:
    counts = sorted({result.threads for result in results})
    return {count: [result for result in results if result.threads == count] for count in counts}
