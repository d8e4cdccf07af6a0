"""Sets the workspace of the main models, for one thread, beside their peak of live bytes.

A model with symbolic dims is compiled once, and its formulas are evaluated at several shapes.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.engines.sessions import Shapes, shapes_of
from bench.models.catalog import MAIN, MODELS, for_batch
from bench.report import figure, table_of, verdict

MOST_RATIO = 1.1

Summary = dict[str, Any]
Dims = dict[str, int]


def summarize(path: Path, target: str, dims: Dims) -> Summary:
    fixing = [f"--dim={name}={value}" for name, value in dims.items()]
    command = ["ingot", "show", str(path), "--json", "--target", target, *fixing]
    summary: Summary = json.loads(subprocess.check_output(command))
    return summary


def evaluate(formula: int | str, dims: Dims) -> int:
    """Ingot's formulas are Python's, but for the division and the quoted names."""
    value, _, definitions = re.sub(r'"#(\w+)"', r"_\1", str(formula)).replace("/", "//").partition(" where ")
    names: dict[str, Any] = dict(dims)
    exec(definitions, names)
    return int(eval(value, names))


def dims_at(summary: Summary, shapes: Shapes) -> Dims:
    pairs = (zip(port["shape"], shapes[port["name"]], strict=True) for port in summary["inputs"])
    return {dim: extent for pair in pairs for dim, extent in pair if isinstance(dim, str)}


def ratio_of(summary: Summary, dims: Dims, peak: str = "peak_bytes") -> float:
    return evaluate(summary["workspace_bytes"], dims) / evaluate(summary[peak], dims)


def other_dims(name: str, summary: Summary) -> Iterator[Dims]:
    model = for_batch(name, 8)
    for inputs in (model.timed_inputs(), model.timed_inputs(8), *model.cases()):
        yield dims_at(summary, shapes_of(inputs))


def measure(name: str, target: str) -> tuple[dict[str, str], float]:
    print(f"measuring {name}", file=sys.stderr)
    model = MODELS[name]
    symbolic = summarize(for_batch(name, 8).path(), target, {})
    is_fixed = for_batch(name, 8) is not model
    fixed = summarize(model.path(), target, {} if is_fixed else next(other_dims(name, symbolic)))
    ratio, worst = ratio_of(fixed, {}), max(ratio_of(symbolic, dims) for dims in other_dims(name, symbolic))
    row = {
        "model": name,
        "workspace, KB": figure(fixed["workspace_bytes"] / 1000),
        "peak, KB": figure(fixed["peak_bytes"] / 1000),
        "ratio": f"{ratio:.2f}",
        "with symbolic dims, at worst": f"{worst:.2f}",
        "to the peak of tensors alone": f"{ratio_of(fixed, {}, 'peak_tensor_bytes'):.2f}",
    }
    return row, max(ratio, worst)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MAIN, default=MAIN)
    parser.add_argument("--target", default="x86-64-v3")
    arguments = parser.parse_args()
    rows, ratios = zip(*(measure(name, arguments.target) for name in arguments.models), strict=True)
    is_met = max(ratios) <= MOST_RATIO
    print(table_of(rows), end="\n\n")
    print(verdict(f"the workspace is at most {MOST_RATIO} times the peak", f"{max(ratios):.2f}", is_met))
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
