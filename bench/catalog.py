"""The models that Ingot is measured on, where their files lie, and inputs for them.

Run as a script, it lists the files that models.py has yet to export.
"""

import os
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[np.generic]]

IMAGE_SHAPE = (1, 3, 224, 224)
TORCH_EXPORTERS = ("torchscript", "dynamo")
EXPORTERS = (*TORCH_EXPORTERS, "hub")
FOLDER = Path(os.environ.get("INGOT_MODELS", Path.home() / ".cache/ingot/models"))


class Kind(Enum):
    IMAGE_CLASSIFIER = auto()  # from timm, with fixed shapes
    TEXT_ENCODER = auto()  # from transformers, with symbolic batch and length


@dataclass(frozen=True)
class Model:
    name: str
    kind: Kind
    repository: str  # on Hugging Face
    onnx_repository: str | None = None  # where someone has published an export of their own

    @property
    def exporters(self) -> tuple[str, ...]:
        return EXPORTERS if self.onnx_repository else TORCH_EXPORTERS

    def path(self, exporter: str) -> Path:
        return FOLDER / f"{self.name}.{exporter}.onnx"

    @property
    def weights_record(self) -> Path:
        """A file that says "pretrained" or "random", so that reports can tell which."""
        return FOLDER / f"{self.name}.weights"

    @property
    def weights(self) -> str:
        return self.weights_record.read_text().strip()

    def missing(self) -> list[Path]:
        return [path for path in map(self.path, self.exporters) if not path.exists()]

    def inputs(self, seed: int = 0) -> Arrays:
        """Inputs of the shapes that are timed."""
        return image(seed) if self.kind is Kind.IMAGE_CLASSIFIER else tokens(1, 128, seed)


MODELS = {
    model.name: model
    for model in (
        Model("resnet18", Kind.IMAGE_CLASSIFIER, "timm/resnet18.a1_in1k"),
        Model("resnet50", Kind.IMAGE_CLASSIFIER, "timm/resnet50.a1_in1k"),
        Model("vgg16", Kind.IMAGE_CLASSIFIER, "timm/vgg16.tv_in1k"),
        Model("mobilenetv2", Kind.IMAGE_CLASSIFIER, "timm/mobilenetv2_100.ra_in1k"),
        Model("bert", Kind.TEXT_ENCODER, "google-bert/bert-base-uncased"),
        Model(
            "minilm", Kind.TEXT_ENCODER, "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
        ),
    )
}


def image(seed: int) -> Arrays:
    """Coloured blocks under noise. Noise alone looks the same to a classifier whatever its seed."""
    random = np.random.default_rng(seed)
    batch, channels, height, width = IMAGE_SHAPE
    blocks = random.standard_normal((batch, channels, 7, 7)).repeat(height // 7, 2).repeat(width // 7, 3)
    return {"pixel_values": (blocks + 0.3 * random.standard_normal(IMAGE_SHAPE)).astype(np.float32)}


def tokens(batch: int, length: int, seed: int = 0) -> Arrays:
    """Random words of BERT's vocabulary. The first row is full and the others end in padding."""
    random = np.random.default_rng(seed)
    lengths = random.integers(1, max(length, 2), (batch, 1))
    lengths[0] = length
    mask = (np.arange(length) < lengths).astype(np.int64)
    return {
        "input_ids": random.integers(1000, 30000, (batch, length)) * mask,
        "attention_mask": mask,
        "token_type_ids": (np.arange(length) > lengths // 2) * mask,
    }


if __name__ == "__main__":
    for model in MODELS.values():
        for path in model.missing():
            print(path)
