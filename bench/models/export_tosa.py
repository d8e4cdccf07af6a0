"""Exports two of the catalog's models to TOSA with torch-mlir, each with PyTorch's results beside it.

They have the weights of the ONNX files in the same folder. A model whose files are there is skipped.
"""

import sys

import numpy as np
import torch
from torch_mlir import fx

from bench.models.catalog import FOLDER, MODELS, Model
from bench.models.networks import load_network


def export(model: Model) -> None:
    network = load_network(model)
    module = fx.export_and_import(
        network.module, *map(torch.from_numpy, network.example.values()), output_type="tosa"
    )
    with (FOLDER / f"{model.name}.tosa.mlirbc").open("wb") as file:
        module.operation.write_bytecode(file)
    np.save(FOLDER / f"{model.name}.tosa.npy", [network.run(case)["logits"] for case in model.cases()])


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in ("resnet18", "mobilenetv2"):
        if not (FOLDER / f"{name}.tosa.npy").exists():
            print(f"exporting {name} to {FOLDER}", file=sys.stderr)
            export(MODELS[name])


if __name__ == "__main__":
    main()
