"""The models that Ingot takes straight from PyTorch, and their inputs."""

from bench.models import inputs
from bench.models.inputs import Arrays

TORCHVISION = (
    "alexnet",
    "resnet18",
    "resnet50",
    "squeezenet1_1",
    "googlenet",
    "mobilenet_v2",
    "shufflenet_v2_x1_0",
    "efficientnet_b0",
    "regnet_y_400mf",
    "convnext_tiny",
)
SUBJECTS = (*TORCHVISION, "minilm", "bert", "gpt2", "vit", "whisper")


def timed_inputs(name: str, seed: int = 0) -> Arrays:
    if name in ("minilm", "bert"):
        return inputs.sentence_pairs(seed=seed)
    if name == "gpt2":
        return {"input_ids": inputs.words(1, 128, seed)["input_ids"]}
    if name == "whisper":
        return inputs.spectrograms(seed=seed) | {"decoder_input_ids": inputs.words(1, 16, seed)["input_ids"]}
    return inputs.images(seed=seed)
