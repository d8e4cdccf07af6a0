"""Trains the digit classifier, and writes digits.onnx and samples.txt beside this file.

Needs PyTorch, onnx and scikit-learn. The data is scikit-learn's copy of "Optical Recognition of Handwritten
Digits", by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, 1998; CC BY 4.0).
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

HERE = Path(__file__).parent
SAMPLES_HEADER = """\
Digits held out from training, one a line: the label, then 8 x 8 pixels from 0 to 16.
From "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, 1998; CC BY 4.0)."""


def train(pixels: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    network = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )
    optimizer = torch.optim.AdamW(network.parameters(), lr=2e-3)
    for _ in range(20):
        for batch in torch.randperm(len(labels)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(pixels[batch]), labels[batch]).backward()
            optimizer.step()
    return nn.Sequential(*network, nn.Softmax(dim=1)).eval()


def main() -> None:
    torch.manual_seed(0)
    rows, labels = load_digits(return_X_y=True)
    pixels = torch.from_numpy(rows).float().reshape(-1, 1, 8, 8) / 16
    seen, held_out = train_test_split(np.arange(len(labels)), test_size=0.2, stratify=labels, random_state=0)

    network = train(pixels[seen], torch.from_numpy(labels[seen]))
    correct = np.sum(network(pixels[held_out]).argmax(dim=1).numpy() == labels[held_out])
    print(f"{correct} of {len(held_out)} held-out digits are classified correctly")

    torch.onnx.export(
        network,
        (pixels[:2],),
        HERE / "digits.onnx",
        input_names=["pixels"],
        output_names=["probabilities"],
        dynamic_axes={"pixels": {0: "batch"}, "probabilities": {0: "batch"}},
        dynamo=False,
    )
    _, first_of_each = np.unique(labels[held_out], return_index=True)
    samples = np.column_stack([labels, rows])[held_out[first_of_each]]
    np.savetxt(HERE / "samples.txt", samples, fmt="%d", header=SAMPLES_HEADER)


if __name__ == "__main__":
    main()
