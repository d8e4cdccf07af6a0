"""Exports the catalog's models to ONNX, with both of PyTorch's exporters.

Files go to $INGOT_MODELS (by default ~/.cache/ingot/models). A model whose files are all there is skipped.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download

from catalog import FOLDER, MODELS, TORCH_EXPORTERS, Arrays, Kind, Model, image, tokens
from engines import TOLERANCE, load_onnxruntime, relative_error


@dataclass(frozen=True)
class Network:
    """A PyTorch module, with what the exporters ask about it."""

    module: torch.nn.Module
    example: Arrays
    output: str
    symbolic_axes: dict[int, str]  # the same for every input and for the output
    pretrained: bool = True


def settle(module: torch.nn.Module) -> None:
    """Makes random weights meaningful. With the defaults, the signal dies out and any output would pass."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            torch.nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                torch.nn.init.normal_(layer.bias, std=0.05)
        elif isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.normal_(layer.bias, mean=0.3, std=0.2)
            layer.momentum = None  # a plain average over the batches below
    module.train()
    with torch.no_grad():
        for first in range(100, 112, 4):
            module(torch.cat([torch.from_numpy(image(first + i)["pixel_values"]) for i in range(4)]))


def image_classifier(repository: str) -> Network:
    try:
        hf_hub_download(repository, "model.safetensors")
        pretrained = True
    except OSError as error:
        print(f"warning: using random weights, since {repository} is out of reach: {error}", file=sys.stderr)
        pretrained = False
    torch.manual_seed(0)
    module = timm.create_model(repository.removeprefix("timm/"), pretrained=pretrained)
    if not pretrained:
        settle(module)
    return Network(module.eval(), image(0), "logits", {}, pretrained)


class HiddenStates(torch.nn.Module):
    """Gives an encoder the plain signature, tensors to a tensor, that both exporters understand."""

    def __init__(self, encoder: torch.nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        return self.encoder(input_ids=ids, attention_mask=mask, token_type_ids=types).last_hidden_state


def text_encoder(repository: str) -> Network:
    module = HiddenStates(transformers.AutoModel.from_pretrained(repository, add_pooling_layer=False))
    # Tracing would take a batch of one as fixed, and would drop a mask that hides nothing.
    return Network(module.eval(), tokens(2, 16), "last_hidden_state", {0: "batch", 1: "length"})


LOADERS: dict[Kind, Callable[[str], Network]] = {
    Kind.IMAGE_CLASSIFIER: image_classifier,
    Kind.TEXT_ENCODER: text_encoder,
}


def export(network: Network, exporter: str, path: Path) -> None:
    inputs, axes = list(network.example), network.symbolic_axes
    options = {
        "torchscript": {"dynamo": False, "dynamic_axes": dict.fromkeys([*inputs, network.output], axes)},
        "dynamo": {"dynamo": True, "dynamic_shapes": [axes] * len(inputs), "external_data": True},
    }
    torch.onnx.export(
        network.module,
        tuple(map(torch.from_numpy, network.example.values())),
        path,
        input_names=inputs,
        output_names=[network.output],
        verbose=False,
        **options[exporter],
    )


def verify(network: Network, path: Path, inputs: Arrays) -> None:
    """Exporters have faults too, and engines would agree with each other on a file that is wrong."""
    with torch.no_grad():
        expected = {network.output: network.module(*map(torch.from_numpy, inputs.values())).numpy()}
    error = relative_error(load_onnxruntime(path, shapes={}, threads=1)(inputs), expected)
    if error > TOLERANCE:
        sys.exit(f"error: {path.name} differs from PyTorch, with a relative error of {error:.1e}")


def build(model: Model) -> None:
    """Writes all of a model's files, and moves them into place only once they are whole."""
    network = LOADERS[model.kind](model.repository)
    with tempfile.TemporaryDirectory(dir=FOLDER) as name:
        scratch = Path(name)
        for exporter in TORCH_EXPORTERS:
            path = scratch / model.path(exporter).name
            export(network, exporter, path)
            verify(network, path, model.inputs(seed=1))
        if model.onnx_repository:
            published = hf_hub_download(model.onnx_repository, "onnx/model.onnx")
            shutil.copyfile(published, scratch / model.path("hub").name)
        model.weights_record.write_text("pretrained\n" if network.pretrained else "random\n")
        # External data goes first, since it is the .onnx files that mark a model as done.
        for file in sorted(scratch.iterdir(), key=lambda file: file.suffix == ".onnx"):
            file.replace(FOLDER / file.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in parser.parse_args().models:
        if MODELS[name].missing():
            print(f"exporting {name} to {FOLDER}", file=sys.stderr)
            build(MODELS[name])


if __name__ == "__main__":
    main()
