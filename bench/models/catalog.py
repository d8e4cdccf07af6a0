"""The models that Ingot is checked and measured on, where their files lie, and the cases to run them on.

Run as a script, it lists the files that export.py has yet to export, of the named models or of all.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from pathlib import Path

from bench.models import inputs
from bench.models.inputs import Arrays

EXPORTERS = ("torchscript", "dynamo", "hub")
FOLDER = Path(os.environ.get("INGOT_MODELS", Path.home() / ".cache/ingot/models"))


class Kind(Enum):
    IMAGE_CLASSIFIER = auto()  # from timm, with fixed shapes; all other kinds have symbolic ones
    ANY_BATCH_CLASSIFIER = auto()  # from timm
    ANY_SIZE_CLASSIFIER = auto()  # from timm
    INCEPTION = auto()  # from timm, for larger pictures
    RECURRENT = auto()
    PERCEPTRON = auto()
    TEXT_ENCODER = auto()
    VIT = auto()
    DETR = auto()
    FASTER_RCNN = auto()
    GPT2 = auto()
    T5_ENCODER = auto()
    T5_DECODER = auto()
    WHISPER_ENCODER = auto()
    WHISPER_DECODER = auto()
    WAV2VEC2 = auto()
    PIPER = auto()


IMAGE_SHAPES = ((1, 224, 224), (2, 96, 160), (1, 131, 77))
TEXT_SHAPES = ((1, 128), (1, 1), (1, 7), (2, 17), (3, 64), (5, 31), (2, 129), (1, 512))

CASES: dict[Kind, Callable[[], list[Arrays]]] = {
    Kind.IMAGE_CLASSIFIER: lambda: [inputs.images(seed=seed) for seed in (0, 1)],
    Kind.ANY_BATCH_CLASSIFIER: lambda: [inputs.images(batch) for batch in (1, 2)],
    Kind.ANY_SIZE_CLASSIFIER: lambda: [inputs.images(*shape) for shape in IMAGE_SHAPES],
    Kind.INCEPTION: lambda: [inputs.images(batch, 299, 299) for batch in (1, 2)],
    Kind.RECURRENT: lambda: [inputs.sequences(*shape) for shape in ((1, 64), (3, 1), (8, 17))],
    Kind.PERCEPTRON: lambda: [inputs.features(batch) for batch in (1, 8, 33)],
    Kind.TEXT_ENCODER: lambda: [inputs.sentence_pairs(*shape) for shape in TEXT_SHAPES],
    Kind.VIT: lambda: [inputs.images(*shape) for shape in IMAGE_SHAPES],
    Kind.DETR: lambda: [inputs.padded_images(*shape) for shape in ((1, 320, 416), *IMAGE_SHAPES[1:])],
    Kind.FASTER_RCNN: lambda: [
        inputs.scene(240, 320),
        inputs.scene(333, 217),
        inputs.scene(240, 320, contrast=0),  # in which it finds nothing
    ],
    Kind.GPT2: lambda: [
        *inputs.decoding(layers=12, heads=12, batch=1, steps=(32, 1, 1, 3, 1), context={}),
        *inputs.decoding(layers=12, heads=12, batch=1, steps=(1, 1), context={}),
    ],
    Kind.T5_ENCODER: lambda: [inputs.words(*shape) for shape in TEXT_SHAPES],
    Kind.T5_DECODER: lambda: [
        *inputs.decoding(layers=6, heads=8, batch=1, steps=(1, 1, 1, 1), context=inputs.encoded(1, 40, 512)),
        *inputs.decoding(layers=6, heads=8, batch=3, steps=(21, 1, 2), context=inputs.encoded(3, 7, 512)),
    ],
    Kind.WHISPER_ENCODER: lambda: [inputs.spectrograms(batch) for batch in (1, 2)],
    Kind.WHISPER_DECODER: lambda: [
        *inputs.decoding(layers=4, heads=6, batch=1, steps=(4, 1, 1), context=inputs.encoded(1, 1500, 384)),
        *inputs.decoding(layers=4, heads=6, batch=2, steps=(1, 1, 3), context=inputs.encoded(2, 1500, 384)),
    ],
    Kind.WAV2VEC2: lambda: [inputs.waveforms(*shape) for shape in ((1, 32000), (2, 7001), (1, 400))],
    Kind.PIPER: lambda: [inputs.phonemes(*case) for case in ((40, 1.0), (3, 1.0), (17, 1.4))],
}

# What the benchmark feeds each kind that it times, given a batch size and a seed.
TIMED_INPUTS: dict[Kind, Callable[..., Arrays]] = {
    Kind.IMAGE_CLASSIFIER: inputs.images,
    Kind.ANY_BATCH_CLASSIFIER: inputs.images,
    Kind.ANY_SIZE_CLASSIFIER: inputs.images,
    Kind.INCEPTION: partial(inputs.images, height=299, width=299),
    Kind.RECURRENT: inputs.sequences,
    Kind.PERCEPTRON: inputs.features,
    Kind.TEXT_ENCODER: inputs.sentence_pairs,
    Kind.VIT: inputs.images,
    Kind.WHISPER_ENCODER: inputs.spectrograms,
}


@dataclass(frozen=True)
class Model:
    name: str
    kind: Kind
    source: str  # a repository on Hugging Face, or else the name of an architecture
    exporters: tuple[str, ...] = ("torchscript",)
    published: tuple[str, ...] = ()  # the repository and the file that the exporter "hub" stands for

    def path(self, exporter: str = "torchscript") -> Path:
        return FOLDER / (f"{self.name}.{exporter}.onnx" if len(self.exporters) > 1 else f"{self.name}.onnx")

    @property
    def weights_record(self) -> Path:
        """A file that says "pretrained" or "random", for the models that could have either."""
        return FOLDER / f"{self.name}.weights"

    @property
    def weights(self) -> str:
        return self.weights_record.read_text().strip() if self.weights_record.exists() else "pretrained"

    def missing(self) -> list[Path]:
        return [path for path in map(self.path, self.exporters) if not path.exists()]

    def cases(self) -> list[Arrays]:
        """Returns the inputs of several runs, which `inputs.play` must run in order."""
        return CASES[self.kind]()

    def timed_inputs(self, batch: int = 1, seed: int = 0) -> Arrays:
        return TIMED_INPUTS[self.kind](batch, seed=seed)


BOTH = ("torchscript", "dynamo")
MINILM = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
LJSPEECH = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")

MODELS = {
    model.name: model
    for model in (
        Model("resnet18", Kind.IMAGE_CLASSIFIER, "timm/resnet18.a1_in1k", BOTH),
        Model("resnet50", Kind.IMAGE_CLASSIFIER, "timm/resnet50.a1_in1k", BOTH),
        Model("vgg16", Kind.IMAGE_CLASSIFIER, "timm/vgg16.tv_in1k", BOTH),
        Model("mobilenetv2", Kind.IMAGE_CLASSIFIER, "timm/mobilenetv2_100.ra_in1k", BOTH),
        Model("bert", Kind.TEXT_ENCODER, "google-bert/bert-base-uncased", BOTH),
        Model("minilm", Kind.TEXT_ENCODER, "sentence-transformers/all-MiniLM-L6-v2", EXPORTERS, MINILM),
        Model("lstm", Kind.RECURRENT, "LSTM"),
        Model("gru", Kind.RECURRENT, "GRU"),
        Model("mlp", Kind.PERCEPTRON, "64-128-128-10"),
        Model("resnet18-symbolic", Kind.ANY_BATCH_CLASSIFIER, "timm/resnet18.a1_in1k"),
        Model("resnet50-symbolic", Kind.ANY_SIZE_CLASSIFIER, "timm/resnet50.a1_in1k"),
        Model("vgg16-symbolic", Kind.ANY_BATCH_CLASSIFIER, "timm/vgg16.tv_in1k"),
        Model("mobilenetv2-symbolic", Kind.ANY_BATCH_CLASSIFIER, "timm/mobilenetv2_100.ra_in1k"),
        Model("densenet121", Kind.ANY_BATCH_CLASSIFIER, "timm/densenet121.ra_in1k"),
        Model("convnext", Kind.ANY_BATCH_CLASSIFIER, "timm/convnext_tiny.fb_in1k"),
        Model("regnety", Kind.ANY_BATCH_CLASSIFIER, "timm/regnety_016.tv2_in1k"),
        Model("inception3", Kind.INCEPTION, "timm/inception_v3.tv_in1k"),
        Model("efficientnet", Kind.ANY_SIZE_CLASSIFIER, "timm/efficientnet_b0.ra_in1k"),
        Model("vit", Kind.VIT, "google/vit-base-patch16-224"),
        Model("detr", Kind.DETR, "facebook/detr-resnet-50"),
        Model("faster-rcnn", Kind.FASTER_RCNN, "fasterrcnn_mobilenet_v3_large_320_fpn"),
        Model("gpt2", Kind.GPT2, "openai-community/gpt2"),
        Model("t5-encoder", Kind.T5_ENCODER, "google-t5/t5-small"),
        Model("t5-decoder", Kind.T5_DECODER, "google-t5/t5-small"),
        Model("whisper-encoder", Kind.WHISPER_ENCODER, "openai/whisper-tiny"),
        Model("whisper-decoder", Kind.WHISPER_DECODER, "openai/whisper-tiny"),
        Model("wav2vec2", Kind.WAV2VEC2, "facebook/wav2vec2-base-960h"),
        Model("piper", Kind.PIPER, LJSPEECH[0], ("hub",), LJSPEECH),
    )
}

CONVOLUTIONAL = ("resnet18", "resnet50", "vgg16", "mobilenetv2", "efficientnet")
MAIN = (*CONVOLUTIONAL, "vit", "bert", "minilm", "lstm", "gru", "mlp")
QUANTIZED = ("resnet18", "resnet50", "mobilenetv2", "bert", "minilm")
# These show whether the compiler's rules are general, for as long as no rule is made by looking at them.
HELD_OUT = ("densenet121", "convnext", "inception3", "regnety", "whisper-encoder")


def for_batch(name: str, batch: int) -> Model:
    """A model with fixed shapes has a twin for other batch sizes."""
    fixed = MODELS[name].kind is Kind.IMAGE_CLASSIFIER
    return MODELS[f"{name}-symbolic" if fixed and batch > 1 else name]


if __name__ == "__main__":
    for name in sys.argv[1:] or MODELS:
        for path in MODELS[name].missing():
            print(path)
