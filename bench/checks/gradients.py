"""Checks gradients, and the weights after some training steps, against PyTorch.

PyTorch runs in a worker, which exports each network to ONNX with its loss as the only output.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import ingot
import numpy as np

from bench.checks.gradient_networks import NETWORKS, OPTIMIZERS, STEPS, load_gradients, load_steps, samples
from bench.checks.tree_gradients import check_tree_lstm
from bench.comparison import TOLERANCE
from bench.engines.worker import Worker
from bench.models.inputs import Arrays
from bench.report import table_of
from bench.suites.others import TOOLCHAIN

Check = tuple[str, Arrays, Arrays]  # what is compared, Ingot's arrays and PyTorch's


def check_network(name: str, worker: Worker, folder: Path) -> Iterator[Check]:
    path, inputs = folder / f"{name}.onnx", samples(name)
    worker.load(partial(load_gradients, name), path, {}, 1)
    expected = worker.run(inputs)
    weights = ingot.read(path).weights
    wrt = [each for each in expected if each != "loss"]
    model = ingot.compile(ingot.grad(path.with_suffix(".open.onnx"), wrt=wrt))
    results = model.run({port.name: (weights | inputs)[port.name] for port in model.inputs})
    yield "gradients", dict(zip(["loss", *wrt], results.values(), strict=True)), expected

    for label, (kind, settings) in OPTIMIZERS.items():
        trainer = ingot.Trainer(path, getattr(ingot, kind)(**settings), trainable=wrt)
        for _ in range(STEPS):
            trainer.step(inputs)
        worker.load(partial(load_steps, name, label), path, {}, 1)
        moves = {each: value - weights[each] for each, value in trainer.weights.items()}
        yield f"{STEPS} steps of {label}", moves, worker.run(inputs)


CHECKS: dict[str, Callable[[Worker, Path], Iterator[Check]]] = {
    name: partial(check_network, name) for name in NETWORKS
} | {"tree_lstm": check_tree_lstm}


def worst_error(actual: Arrays, expected: Arrays) -> float:
    """The largest relative L2 error. No array counts as less than a thousandth of the largest."""
    norms = {name: float(np.linalg.norm(array)) for name, array in expected.items()}
    least = max(norms.values()) / 1000
    return float(
        np.max(
            [
                np.linalg.norm(np.subtract(actual[name], expected[name])) / max(norms[name], least)
                for name in expected
            ]
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--environments", type=Path, default=TOOLCHAIN, help="holds pytorch; default: .toolchain"
    )
    python = parser.parse_args().environments / "pytorch/bin/python"
    rows, errors = [], []
    with Worker(python, {}) as worker, tempfile.TemporaryDirectory() as folder:
        for name, check in CHECKS.items():
            for subject, actual, expected in check(worker, Path(folder)):
                errors.append(worst_error(actual, expected))
                rows.append(
                    {
                        "network": name,
                        "of": subject,
                        "arrays": str(len(expected)),
                        "error": f"{errors[-1]:.1e}",
                    }
                )
    print(table_of(rows, labels=2))
    if not all(error <= TOLERANCE for error in errors):
        sys.exit(f"error: a relative error is over {TOLERANCE}")


if __name__ == "__main__":
    main()
