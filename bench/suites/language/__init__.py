"""The suite `language`. Each module here measures some of its subjects, and reports on them."""

from pathlib import Path

from bench.results import Result
from bench.suites.language import divergence, first_token, layers, speed

PARTS = (speed, divergence, first_token, layers)
SUBJECTS = {subject: part for part in PARTS for subject in part.SUBJECTS}


def measure(name: str, threads: int, rounds: int, environments: Path) -> Result:
    if name in speed.SUBJECTS:
        return speed.measure(name, threads, rounds, environments)
    result: Result = SUBJECTS[name].measure(name, threads, rounds)
    return result


def report(results: list[Result]) -> str:
    shares = {part: [result for result in results if result.model in part.SUBJECTS] for part in PARTS}
    return "\n\n".join(part.report(share) for part, share in shares.items() if share)
