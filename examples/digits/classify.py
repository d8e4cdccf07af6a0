"""Compiles a small convolutional network to native code, and reads ten handwritten digits with it."""

import time
import timeit
from pathlib import Path

import ingot
import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).parent
SHADES = " ░▒▓█"
PER_ROW = 5
RUNS = 1000


def draw(image: NDArray[np.float32], caption: str) -> list[str]:
    """Lines of equal width. A pixel takes two characters, which makes it about square."""
    lines = ["".join(2 * SHADES[round(pixel * (len(SHADES) - 1))] for pixel in row) for row in image.tolist()]
    return [*lines, caption.center(len(lines[0]))]


def main() -> None:
    samples = np.loadtxt(HERE / "samples.txt", dtype=np.float32)
    labels, pixels = samples[:, 0], samples[:, 1:].reshape(-1, 1, 8, 8) / np.float32(16)

    start = time.perf_counter()
    model = ingot.compile(HERE / "digits.onnx", cache=False)
    compile_seconds = time.perf_counter() - start

    probabilities = model.run({"pixels": pixels})["probabilities"]
    run_seconds = timeit.timeit(lambda: model.run({"pixels": pixels}), number=RUNS) / RUNS

    digits = probabilities.argmax(axis=1)
    pictures = [
        draw(pixels[i, 0], f"{digit} ({probabilities[i, digit]:.1%})") for i, digit in enumerate(digits)
    ]
    for first in range(0, len(pictures), PER_ROW):
        for parts in zip(*pictures[first : first + PER_ROW], strict=True):
            print("".join(parts))
        print()
    print(f"Read {np.sum(digits == labels)} of {len(labels)} digits correctly.")
    print(f"Compiling took {compile_seconds * 1e3:.0f} ms, and a run on all ten {run_seconds * 1e6:.0f} µs.")


if __name__ == "__main__":
    main()
