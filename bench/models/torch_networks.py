"""Modules of torchvision and transformers, as their users have them, with inputs of one shape.

torchvision's have seeded weights that are settled, and the others are pretrained.
"""

from collections.abc import Callable
from functools import partial

import torch
import torchvision
import transformers

from bench.models.exporting import Network, by_name, settle
from bench.models.torch_catalog import timed_inputs


def classifier(name: str) -> Network:
    extras = {"aux_logits": False, "init_weights": False} if name == "googlenet" else {}
    module = torchvision.models.get_model(name, **extras)
    settle(module)
    return Network(module.eval(), timed_inputs(name), {"pixel_values": {}}, {"logits": {}}, pretrained=False)


def of_transformers(name: str, module: torch.nn.Module, output: str, **options: bool) -> Network:
    example = timed_inputs(name)
    return by_name(module, example, {each: {} for each in example}, {output: {}}, **options)


def encoder(name: str, source: str) -> Network:
    module = transformers.BertModel.from_pretrained(source, add_pooling_layer=False)
    return of_transformers(name, module, "last_hidden_state")


def gpt2() -> Network:
    module = transformers.GPT2Model.from_pretrained("openai-community/gpt2")
    return of_transformers("gpt2", module, "last_hidden_state", use_cache=False)


def vit() -> Network:
    module = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return of_transformers("vit", module, "logits")


def whisper() -> Network:
    module = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    return of_transformers("whisper", module, "logits", use_cache=False)


TRANSFORMERS: dict[str, Callable[[], Network]] = {
    "minilm": partial(encoder, "minilm", "sentence-transformers/all-MiniLM-L6-v2"),
    "bert": partial(encoder, "bert", "google-bert/bert-base-uncased"),
    "gpt2": gpt2,
    "vit": vit,
    "whisper": whisper,
}


def load_network(name: str) -> Network:
    """Random weights are the same each time."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    return TRANSFORMERS[name]() if name in TRANSFORMERS else classifier(name)
