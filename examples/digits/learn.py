"""Trains the network of network.graph from scratch with Ingot, and tests it on digits that it has not seen.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, 1998; CC BY 4.0).
"""

import argparse
import math
import time
from pathlib import Path

import ingot
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

NETWORK = Path(__file__).with_name("network.graph")
WEIGHTS = {
    "filters1": (3, 3, 1, 16),
    "filters2": (3, 3, 16, 32),
    "classifier": (512, 10),
}
BIASES = {"bias1": 16, "bias2": 32, "bias3": 10}
EPOCHS = 20
BATCH = 64
LEARNING_RATE = 1e-2


def untrained(random: np.random.Generator) -> ingot.Program:
    weights = {
        name: random.normal(0, math.prod(shape[:-1]) ** -0.5, shape) for name, shape in WEIGHTS.items()
    }
    return ingot.read(NETWORK).with_weights(weights | {name: np.zeros(size) for name, size in BIASES.items()})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", nargs="?", type=Path, help="a .graph file to save the trained network in")
    output = parser.parse_args().output

    rows, labels = load_digits(return_X_y=True)
    pixels = rows.astype(np.float32).reshape(-1, 8, 8, 1) / np.float32(16)
    seen, held_out = train_test_split(np.arange(len(labels)), test_size=0.2, stratify=labels, random_state=0)

    random = np.random.default_rng(0)
    trainer = ingot.Trainer(untrained(random), ingot.Adam(), "cross_entropy")
    start = time.perf_counter()
    for epoch in range(EPOCHS):
        trainer.learning_rate = LEARNING_RATE * (1 - epoch / EPOCHS)
        batches = np.split(random.permutation(seen), range(BATCH, len(seen), BATCH))
        losses = [trainer.step({"pixels": pixels[batch]}, labels[batch]) for batch in batches]
        print(f"epoch {epoch + 1:2}: loss {np.mean(losses):.4f}")
    print(f"Training took {time.perf_counter() - start:.2f} s.")

    trained = trainer.program()
    correct = np.sum(ingot.compile(trained)(pixels[held_out]).argmax(axis=1) == labels[held_out])
    print(f"Read {correct} of {len(held_out)} held-out digits correctly ({correct / len(held_out):.1%}).")
    if output:
        trained.save(output)


if __name__ == "__main__":
    main()
