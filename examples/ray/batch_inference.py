"""Classifies handwritten digits with Ray Data. The model is compiled once, and goes as a pickle."""

from pathlib import Path
from typing import Any

import ingot
import numpy as np
import ray.data
from numpy.typing import NDArray

from local_cluster import WORKERS, local_cluster

DIGITS = Path(__file__).parents[1] / "digits"

Columns = dict[str, NDArray[Any]]


class Classifier:
    def __init__(self, model: ingot.Model) -> None:
        self.model = model

    def __call__(self, batch: Columns) -> Columns:
        return batch | {"digit": self.model(batch["pixels"]).argmax(axis=1)}


def samples(copies: int) -> list[dict[str, Any]]:
    lines = np.tile(np.loadtxt(DIGITS / "samples.txt", dtype=np.float32), (copies, 1))
    return [
        {"number": number, "label": int(line[0]), "pixels": line[1:].reshape(1, 8, 8) / 16}
        for number, line in enumerate(lines)
    ]


def classify(
    dataset: ray.data.Dataset, model: ingot.Model, classifier: type[Classifier] = Classifier
) -> ray.data.Dataset:
    """Ray starts a worker that dies again, from the same pickle, and gives it the same rows."""
    return dataset.map_batches(
        classifier,
        fn_constructor_args=(model,),
        batch_size=100,
        num_cpus=1,
        compute=ray.data.ActorPoolStrategy(size=WORKERS),
    )


def main() -> None:
    model = ingot.compile(DIGITS / "digits.onnx", threads=1)  # as each worker has one core
    with local_cluster():
        dataset = ray.data.from_items(samples(copies=200), override_num_blocks=20)
        rows = classify(dataset, model).take_all()
    print(f"Read {sum(row['digit'] == row['label'] for row in rows)} of {len(rows)} digits correctly.")


if __name__ == "__main__":
    main()
