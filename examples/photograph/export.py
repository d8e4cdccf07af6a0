"""Exports Microsoft's pretrained ResNet-50 from Hugging Face to ONNX, with its label names beside it.

Needs PyTorch, transformers and onnx.
"""

import argparse
from pathlib import Path

import torch
from transformers import AutoModelForImageClassification


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the .onnx file to write")
    output = parser.parse_args().output
    output.parent.mkdir(parents=True, exist_ok=True)

    network = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    labels = [label for _, label in sorted(network.config.id2label.items())]
    output.with_suffix(".labels").write_text("\n".join(labels))

    # An interrupted export must not pass for a finished one.
    partial = output.with_suffix(".partial")
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(
        network, example, partial, input_names=["pixels"], output_names=["logits"], dynamo=False
    )
    partial.replace(output)


if __name__ == "__main__":
    main()
