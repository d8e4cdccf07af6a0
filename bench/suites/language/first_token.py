"""Times a fresh process from its start to the 1B model's first token of a reply, and weighs it.

A cold start has an empty compile cache, and the next start finds the code there. The model's file is in the
page cache for both. Peak memory is resident memory.
"""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from bench import ROOT
from bench.comparison import UnfitError
from bench.engines.language import CONTEXT
from bench.models.gguf_conversion import head_depth
from bench.models.gguf_files import LLAMA_1B, llama_1b
from bench.report import table_of, verdict
from bench.results import Result
from bench.suites.startup import ENVIRONMENT

SUBJECTS = ["first-token"]
MOST_SECONDS = {"cold": 10, "from the cache": 2}
FILE_FACTOR, SPARE_MEGABYTES = 1.15, 300
# The cache holds a key and a value in f16 for each token, layer and group of heads.
CACHE_BYTES = (
    CONTEXT * LLAMA_1B["num_hidden_layers"] * LLAMA_1B["num_key_value_heads"] * head_depth(LLAMA_1B) * 4
)


def start(path: Path, threads: int, cache: str) -> tuple[float, int, float]:
    """Returns the milliseconds until the first token, that token, and the peak megabytes."""
    command = [sys.executable, "-P", ROOT / "bench/engines/first_token.py", path, threads, CONTEXT]
    environment = ENVIRONMENT | {"INGOT_CACHE": "1", "INGOT_CACHE_DIR": cache}
    begin = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout
        line = process.stdout.readline()
        milliseconds = 1000 * (time.perf_counter() - begin)
    if not line:
        raise UnfitError("ingot gave no first token")
    token, kibibytes = map(int, line.split())
    return milliseconds, token, kibibytes * 1024 / 1e6


def measure(name: str, threads: int, rounds: int) -> Result:
    path = llama_1b()
    with path.open("rb") as file:
        while file.read(1 << 24):  # This brings the file into the page cache.
            pass
    starts = defaultdict(list)
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            for kind in MOST_SECONDS:
                starts[kind].append(start(path, threads, cache))
    if len({token for each in starts.values() for _, token, _ in each}) > 1:
        raise UnfitError("the first token differs between starts")
    times = {kind: [milliseconds for milliseconds, _, _ in each] for kind, each in starts.items()}
    peaks = {kind: {"peak MB": max(peak for _, _, peak in each)} for kind, each in starts.items()}
    sizes = {"file MB": path.stat().st_size / 1e6, "cache MB": CACHE_BYTES / 1e6}
    return Result(name, threads, times, figures=sizes, scores=peaks)


def report(results: list[Result]) -> str:
    rows, verdicts = [], []
    for result in results:
        where = f"threads: {result.threads}"
        for kind, most in MOST_SECONDS.items():
            seconds = result.milliseconds(kind) / 1000
            rows.append(
                {
                    "start of the 1B model": kind,
                    "threads": str(result.threads),
                    "seconds to the first token": f"{seconds:.2f}",
                    "peak MB": f"{result.scores[kind]['peak MB']:.0f}",
                }
            )
            goal = f"the first token within {most} s {kind}, {where}"
            verdicts.append(verdict(goal, f"{seconds:.2f} s", seconds <= most))
        file, cache = result.figures["file MB"], result.figures["cache MB"]
        limit = FILE_FACTOR * file + cache + SPARE_MEGABYTES
        peak = max(score["peak MB"] for score in result.scores.values())
        goal = f"memory within {FILE_FACTOR} x {file:.0f} + {cache:.0f} + {SPARE_MEGABYTES} = {limit:.0f} MB"
        verdicts.append(verdict(f"{goal}, {where}", f"{peak:.0f} MB", peak <= limit))
    return "\n".join([table_of(rows), "", *verdicts])
