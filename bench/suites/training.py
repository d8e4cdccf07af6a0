"""The suite that times a training step of the digits example beside PyTorch eager's.

Both start from the same weights, go through the same batches, and must agree on their first losses. A step is
the forward pass, the backward pass and the update, and gives its loss as a number. Ingot's batch is symbolic.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from bench import ROOT
from bench.comparison import check_agreement
from bench.engines.sessions import Session, Shapes
from bench.models.inputs import Arrays
from bench.report import figure, table_of, verdict
from bench.results import Result
from bench.suites.others import lasting_worker
from bench.timing import time_in_rounds

NETWORK = ROOT / "examples/digits/network.graph"
SHAPES = {
    "filters1": (3, 3, 1, 16),
    "bias1": (16,),
    "filters2": (3, 3, 16, 32),
    "bias2": (32,),
    "classifier": (512, 10),
    "bias3": (10,),
}
SUBJECTS = ("digits-adam", "digits-sgd")
BATCH = 64
COMPARED_STEPS = 5
GOAL = 1.5


def first_weights() -> Arrays:
    random = np.random.default_rng(0)
    scales = {
        name: math.prod(shape[:-1]) ** -0.5 if len(shape) > 1 else 0.1 for name, shape in SHAPES.items()
    }
    return {name: random.normal(0, scales[name], shape).astype(np.float32) for name, shape in SHAPES.items()}


def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Noise, which neither engine can learn in the time, so the numbers stay like those of early training."""
    random = np.random.default_rng(1)
    return cycle(
        [(random.random((BATCH, 8, 8, 1), np.float32), random.integers(0, 10, BATCH)) for _ in range(200)]
    )


def session_of(step: Callable[[], float]) -> Session:
    return Session(lambda _: step(), lambda loss: {"loss": np.array(loss)})


def load_ingot(subject: str, threads: int) -> Session:
    import ingot

    optimizer = ingot.Adam() if subject == "digits-adam" else ingot.SGD(1e-2, momentum=0.9, weight_decay=1e-4)
    program = ingot.read(NETWORK).with_weights(first_weights())
    trainer, data = (
        ingot.Trainer(program, optimizer, "cross_entropy", threads=threads, cache=False),
        batches(),
    )

    def step() -> float:
        pixels, labels = next(data)
        return trainer.step({"pixels": pixels}, labels)

    return session_of(step)


def load_pytorch(subject: str, path: Path, shapes: Shapes, threads: int) -> Session:
    import torch
    from torch import nn

    torch.set_num_threads(threads)
    network = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 32, 3, padding=1), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Flatten(), nn.Linear(512, 10)),
    )
    weights = first_weights()
    weights["classifier"] = weights["classifier"].reshape(
        4, 4, 32, 10
    )  # one more filter, as large as its image
    for parameter, value in zip(network.parameters(), weights.values(), strict=True):
        channels_first = value.transpose(3, 2, 0, 1) if value.ndim == 4 else value
        parameter.data.copy_(torch.from_numpy(channels_first.reshape(parameter.shape)))
    optimizer = (
        torch.optim.Adam(network.parameters())
        if subject == "digits-adam"
        else torch.optim.SGD(network.parameters(), 1e-2, momentum=0.9, weight_decay=1e-4)
    )
    data = batches()

    def step() -> float:
        pixels, labels = map(torch.from_numpy, next(data))
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(pixels.view(BATCH, 1, 8, 8)), labels)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return session_of(step)


def measure(name: str, threads: int, rounds: int, environments: Path) -> Result:
    ours, theirs = load_ingot(name, threads), lasting_worker(environments / "pytorch/bin/python")
    theirs.load(partial(load_pytorch, name), NETWORK, {}, threads)
    error = max(
        check_agreement({"ingot": ours.run({}), "pytorch": theirs.run({})}) for _ in range(COMPARED_STEPS)
    )
    timers = {"ingot": partial(ours.time, {}), "pytorch": partial(theirs.time, {})}
    return Result(name, threads, time_in_rounds(timers, rounds), error)


def report(results: list[Result]) -> str:
    rows = [
        {"model": result.model, "threads": str(result.threads)}
        | {f"{rival} ms": figure(result.milliseconds(rival)) for rival in result.rounds}
        | {"speed-up": f"{result.speedup(['pytorch']):.2f}"}
        for result in results
    ]
    least = min(result.speedup(["pytorch"]) for result in results)
    return "\n\n".join(
        [table_of(rows), verdict(f"every speed-up at least {GOAL}", f"{least:.2f}", least >= GOAL)]
    )
