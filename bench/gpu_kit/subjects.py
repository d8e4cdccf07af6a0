"""The models that the kit runs, their cases, and where their files lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bench.models import inputs
from bench.models.inputs import Arrays


@dataclass(frozen=True)
class Subject:
    name: str
    cases: Sequence[Callable[[], Arrays]]  # if all are of one shape, the model is compiled for that alone
    is_timed: bool = False


def seeded(make: Callable[..., Arrays], *sizes: Sequence[int]) -> list[Callable[[], Arrays]]:
    """Two cases of each size."""
    return [partial(make, *size, seed=seed) for size in sizes for seed in (0, 1)]


def rows(length: int, seed: int) -> Arrays:
    return {"rows": inputs.noise((1, length, 128), seed)}


def subjects(is_rehearsal: bool) -> list[Subject]:
    """A rehearsal's inputs are small, because an emulator is slow."""
    image, tokens = ((1, 32, 32), 8) if is_rehearsal else ((1, 224, 224), 128)
    timed = [
        Subject("resnet50", seeded(inputs.images, image), is_timed=True),
        Subject("bert", seeded(inputs.sentence_pairs, (1, tokens)), is_timed=True),
    ]
    # Symbolic dims let the libraries be forced on small sizes. ResNet-18 is large enough to try cuDNN.
    layers = [
        Subject("products", seeded(rows, (67,), (16,))),
        Subject("attention", seeded(rows, (77,))),
        Subject("rows", seeded(rows, (5,), (19,))),
        Subject("convolutions", seeded(inputs.images, (2, 19, 23), (1, 16, 16))),
    ]
    whole = [
        Subject("mobilenetv2", seeded(inputs.images, image)),
        Subject("resnet18", seeded(inputs.images, (4, 224, 224), (1, 131, 77))),
        Subject("minilm", seeded(inputs.sentence_pairs, (2, 17), (3, 129))),
        Subject("lstm", seeded(inputs.sequences, (1, 64), (8, 17))),
    ]
    return timed + layers + ([] if is_rehearsal else whole)


def load(path: Path) -> Arrays:
    with np.load(path) as arrays:
        return dict(arrays)


@dataclass(frozen=True)
class Files:
    """The paths of one subject's files."""

    folder: Path

    @property
    def source(self) -> Path:
        return self.folder / "model.onnx"

    def module(self, target: str, precision: str) -> Path:
        return self.folder / f"{target}-{precision}.ingot"

    def inputs(self, case: int) -> Path:
        return self.folder / f"inputs{case}.npz"

    def expected(self, case: int) -> Path:
        """What Ingot gives on the CPU."""
        return self.folder / f"expected{case}.npz"

    def cases(self) -> list[tuple[Arrays, Arrays]]:
        count = len(list(self.folder.glob("inputs*.npz")))
        return [(load(self.inputs(case)), load(self.expected(case))) for case in range(count)]
