"""Checks every model file: that Ingot agrees with ONNX Runtime, and what compiling it costs.

A file is compiled once, by the `ingot` command, with its symbolic dims left open. So one compiled model has
to serve every shape that is tried here.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import ingot

from bench.comparison import TOLERANCE, worst_error
from bench.engines.sessions import load_onnxruntime
from bench.models.catalog import EXPORTERS, MAIN, MODELS, Model
from bench.report import cpu_name, table_of

COMPILE_SECONDS = 20
TIMED_COMPILE_SECONDS = 10  # for the models of the benchmark


@dataclass(frozen=True)
class Result:
    file: str
    weights: str
    cases: int
    error: float
    compile_seconds: float
    allowed_seconds: float
    peak_megabytes: float
    allowed_megabytes: float

    def failures(self) -> list[str]:
        limits = {
            "error": self.error <= TOLERANCE,
            "time": self.compile_seconds < self.allowed_seconds,
            "memory": self.peak_megabytes < self.allowed_megabytes,
        }
        return [name for name, kept in limits.items() if not kept]

    def row(self) -> dict[str, str]:
        return {
            "file": self.file,
            "weights": self.weights,
            "over the limit": ", ".join(self.failures()) or "nothing",
            "cases": str(self.cases),
            "relative L2 error": f"{self.error:.1e}",
            "compile s": f"{self.compile_seconds:.1f}",
            "allowed s": f"{self.allowed_seconds:.0f}",
            "peak MB": f"{self.peak_megabytes:.0f}",
            "allowed MB": f"{self.allowed_megabytes:.0f}",
        }


def allowed_megabytes(source: Path) -> float:
    """Three times the weights and 300 MB. A file with its external data is all but entirely weights."""
    return 3 * sum(file.stat().st_size for file in source.parent.glob(f"{source.name}*")) / 1e6 + 300


def compile_in_child(source: Path, output: Path) -> tuple[float, float]:
    """Returns the seconds and the peak megabytes that it took."""
    # A direct child would inherit this process's peak, so GNU time, which is small, stands in between.
    usage = output.with_suffix(".usage")
    subprocess.run(
        ["time", "-f", "%e %M", "-o", usage, "ingot", "compile", "--no-cache", source, "-o", output],
        check=True,
    )
    seconds, kibibytes = map(float, usage.read_text().split())
    return seconds, kibibytes * 1024 / 1e6


def examine(model: Model, source: Path) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "model.ingot")
        seconds, megabytes = compile_in_child(source, output)
        compiled, reference = ingot.load(output), load_onnxruntime(source, shapes={}, threads=1)
        cases = model.cases()
        error = worst_error(compiled.run, reference.run, cases)
    time_limit = TIMED_COMPILE_SECONDS if model.name in MAIN else COMPILE_SECONDS
    memory_limit = allowed_megabytes(source)
    return Result(source.name, model.weights, len(cases), error, seconds, time_limit, megabytes, memory_limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--exporters", nargs="+", choices=EXPORTERS, default=EXPORTERS)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    files = [
        (model, model.path(exporter))
        for model in (MODELS[name] for name in arguments.models)
        for exporter in model.exporters
        if exporter in arguments.exporters
    ]
    if not files:
        parser.error("none of these models comes from those exporters")

    results = []
    for model, source in files:
        print(f"checking {source.name}", file=sys.stderr)
        try:
            results.append(examine(model, source))
        except (subprocess.CalledProcessError, ingot.Error) as error:
            print(f"error: {source.name}: {error}", file=sys.stderr)

    if arguments.json:
        print(json.dumps({"cpu": cpu_name(), "results": list(map(asdict, results))}, indent=2))
    elif results:
        rows = [result.row() for result in results]
        print(f"cpu: {cpu_name()}; error limit: {TOLERANCE:.0e}\n")
        print(table_of(rows, labels=3))
    passed = sum(not result.failures() for result in results)
    if passed < len(files):
        sys.exit(f"error: {len(files) - passed} of {len(files)} files failed")


if __name__ == "__main__":
    main()
