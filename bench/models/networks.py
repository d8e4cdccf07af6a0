"""The catalog's models as PyTorch modules.

Tracing would take a dim of one as fixed, and drop a mask that hides nothing. The examples avoid both.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download

from bench.models import inputs
from bench.models.catalog import Kind, Model
from bench.models.exporting import BATCH, IMAGES, SEQUENCES, Network, by_name, settle


def image_classifier(repository: str) -> Network:
    try:
        hf_hub_download(repository, "model.safetensors")
        pretrained = True
    except OSError as error:
        print(f"warning: using random weights, since {repository} is out of reach: {error}", file=sys.stderr)
        pretrained = False
    module = timm.create_model(repository.removeprefix("timm/"), pretrained=pretrained)
    if not pretrained:
        settle(module)
    return Network(module.eval(), inputs.images(), {"pixel_values": {}}, {"logits": {}}, pretrained)


def any_batch_classifier(repository: str, side: int = 224) -> Network:
    fixed, example = image_classifier(repository), inputs.images(2, side, side)
    return replace(fixed, example=example, input_axes={"pixel_values": BATCH}, outputs={"logits": BATCH})


def any_size_classifier(repository: str) -> Network:
    fixed = image_classifier(repository)
    axes = {"pixel_values": IMAGES}
    return replace(fixed, example=inputs.images(2, 64, 96), input_axes=axes, outputs={"logits": BATCH})


class EveryState(torch.nn.Module):
    """The top layer's state at each step."""

    def __init__(self, layers: torch.nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, sequence: torch.Tensor) -> torch.Tensor:
        return self.layers(sequence)[0]


def recurrent(cell: str) -> Network:
    module = EveryState(getattr(torch.nn, cell)(512, 512, num_layers=2)).eval()
    axes = {0: "steps", 1: "batch"}
    return Network(module, inputs.sequences(2, 5), {"sequence": axes}, {"states": axes}, pretrained=False)


def perceptron(widths: str) -> Network:
    layers = []
    for shape in pairwise(map(int, widths.split("-"))):
        layers += [torch.nn.Linear(*shape), torch.nn.ReLU()]
    module = torch.nn.Sequential(*layers[:-1]).eval()
    return Network(module, inputs.features(2), {"features": BATCH}, {"logits": BATCH}, pretrained=False)


def text_encoder(repository: str) -> Network:
    module = transformers.AutoModel.from_pretrained(repository, add_pooling_layer=False)
    example = inputs.sentence_pairs(2, 16)
    return by_name(module, example, dict.fromkeys(example, SEQUENCES), {"last_hidden_state": SEQUENCES})


def vit(repository: str) -> Network:
    module = transformers.ViTForImageClassification.from_pretrained(repository)
    example, axes = inputs.images(2, 64, 96), {"pixel_values": IMAGES}
    return by_name(module, example, axes, {"logits": BATCH}, interpolate_pos_encoding=True)


def detr(repository: str) -> Network:
    module = transformers.DetrForObjectDetection.from_pretrained(repository)
    axes = {"pixel_values": IMAGES, "pixel_mask": {0: "batch", 1: "height", 2: "width"}}
    return by_name(module, inputs.padded_images(2, 64, 96), axes, {"logits": BATCH, "pred_boxes": BATCH})


class OnePicture(torch.nn.Module):
    def __init__(self, detector: torch.nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        (found,) = self.detector([image])
        return found["boxes"], found["labels"], found["scores"]


def faster_rcnn(architecture: str) -> Network:
    """Has random weights, and a threshold that puts a grey picture's best score just out of reach."""
    detector = torchvision.models.get_model(architecture, weights_backbone=None, num_classes=5)
    settle(detector.backbone)
    outputs = {name: {0: "found"} for name in ("boxes", "labels", "scores")}
    axes = {"image": {1: "height", 2: "width"}}
    network = Network(OnePicture(detector).eval(), inputs.scene(240, 320), axes, outputs, pretrained=False)
    grey = inputs.scene(240, 320, contrast=0)
    # Centred on the grey picture, the classifier is undecided there and has opinions on anything else.
    classifier = detector.roi_heads.box_predictor.cls_score
    seen: list[torch.Tensor] = []
    with classifier.register_forward_hook(lambda _layer, _inputs, logits: seen.append(logits)):
        network.run(grey)
    classifier.bias.data -= seen[0].mean(0)
    detector.roi_heads.score_thresh = 1.01 * float(network.run(grey)["scores"].astype(float).max())
    if network.run(network.example)["scores"].size == 0:
        sys.exit(f"error: {architecture} finds no boxes with these random weights")
    return network


class DecoderStep(torch.nn.Module):
    """The decoder of an encoder-decoder model, with a key and a value for each layer as its cache."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(
        self, ids: torch.Tensor, states: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        own = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        cache = transformers.EncoderDecoderCache(own, transformers.DynamicCache())
        logits = self.module(decoder_input_ids=ids, encoder_outputs=(states,), past_key_values=cache).logits
        return logits, *(tensor for layer in own.layers for tensor in (layer.keys, layer.values))


def decoder(architecture: type[transformers.PreTrainedModel], repository: str) -> Network:
    module = architecture.from_pretrained(repository, attn_implementation="eager")
    config = module.config
    past = inputs.cache(config.num_hidden_layers, 2, config.num_attention_heads, 5)
    example = {"input_ids": inputs.words(2, 3)["input_ids"]} | inputs.encoded(2, 7, config.d_model) | past
    axes = {"input_ids": SEQUENCES, "encoder_hidden_states": {0: "batch", 1: "encoded"}}
    axes |= {name: {0: "batch", 2: "past"} for name in past}
    outputs = {"logits": SEQUENCES} | {
        name.replace("past", "present"): {0: "batch", 2: "all"} for name in past
    }
    return Network(DecoderStep(module).eval(), example, axes, outputs)


def t5_encoder(repository: str) -> Network:
    module, example = transformers.T5EncoderModel.from_pretrained(repository), inputs.words(2, 16)
    return by_name(module, example, dict.fromkeys(example, SEQUENCES), {"last_hidden_state": SEQUENCES})


def whisper_encoder(repository: str) -> Network:
    module = transformers.WhisperModel.from_pretrained(repository).encoder
    return by_name(module, inputs.spectrograms(2), {"input_features": BATCH}, {"last_hidden_state": BATCH})


def wav2vec2(repository: str) -> Network:
    module = transformers.Wav2Vec2ForCTC.from_pretrained(repository)
    outputs = {"logits": {0: "batch", 1: "frames"}}
    return by_name(module, inputs.waveforms(2, 4000), {"input_values": SEQUENCES}, outputs)


LOADERS: dict[Kind, Callable[[str], Network]] = {
    Kind.IMAGE_CLASSIFIER: image_classifier,
    Kind.ANY_BATCH_CLASSIFIER: any_batch_classifier,
    Kind.ANY_SIZE_CLASSIFIER: any_size_classifier,
    Kind.INCEPTION: partial(any_batch_classifier, side=299),
    Kind.RECURRENT: recurrent,
    Kind.PERCEPTRON: perceptron,
    Kind.TEXT_ENCODER: text_encoder,
    Kind.VIT: vit,
    Kind.DETR: detr,
    Kind.FASTER_RCNN: faster_rcnn,
    Kind.T5_ENCODER: t5_encoder,
    Kind.T5_DECODER: partial(decoder, transformers.T5ForConditionalGeneration),
    Kind.WHISPER_ENCODER: whisper_encoder,
    Kind.WHISPER_DECODER: partial(decoder, transformers.WhisperForConditionalGeneration),
    Kind.WAV2VEC2: wav2vec2,
}


def load_network(model: Model) -> Network:
    """Random weights are the same each time."""
    torch.manual_seed(0)
    return LOADERS[model.kind](model.source)
