"""Says what a photograph shows, using the ResNet that export.py wrote."""

import argparse
import sys
import time
from pathlib import Path

import ingot
import numpy as np
from numpy.typing import NDArray

# How ImageNet's pictures were prepared when the network was trained.
SIZE, MARGIN = 224, 16
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def read_photograph(path: Path) -> NDArray[np.float32]:
    """The middle of the upright picture, as a normalised batch of one with its channels first."""
    side = SIZE + 2 * MARGIN
    square = ingot.read_image(path, [1, 3, side, side], mean=MEAN, std=DEVIATION, fit="crop")
    return square[..., MARGIN:-MARGIN, MARGIN:-MARGIN]


def classify(source: Path, photograph: Path) -> None:
    pixels = read_photograph(photograph)
    labels = source.with_suffix(".labels").read_text().splitlines()

    start = time.perf_counter()
    model = ingot.compile(source)
    compiled = time.perf_counter()
    logits = model.run({"pixels": pixels})["logits"][0]
    finished = time.perf_counter()

    odds = np.exp(logits - logits.max())
    for index in np.argsort(-odds)[:5]:
        print(f"{odds[index] / odds.sum():6.1%}  {labels[index]}")
    print(
        f"\nCompiling took {compiled - start:.1f} s, and the first run {(finished - compiled) * 1e3:.0f} ms."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the .onnx file")
    parser.add_argument("photograph", type=Path)
    arguments = parser.parse_args()
    try:
        classify(arguments.model, arguments.photograph)
    except (OSError, ingot.Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
