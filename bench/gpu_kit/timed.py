"""The timed models, as torchvision and transformers define them, with the same random weights each time.

A rehearsal's are shallow.
"""

import torch

from bench.models import inputs
from bench.models.exporting import SEQUENCES, Network, by_name, settle


def resnet50(is_rehearsal: bool) -> Network:
    from torchvision.models import resnet

    module = resnet.ResNet(resnet.Bottleneck, [1, 1, 1, 1]) if is_rehearsal else resnet.resnet50()
    settle(module)
    axes = {"pixel_values": {2: "height", 3: "width"}}
    return Network(module.eval(), inputs.images(), axes, {"logits": {}})


def bert(is_rehearsal: bool) -> Network:
    from transformers import BertConfig, BertModel

    module = BertModel(BertConfig(num_hidden_layers=1 if is_rehearsal else 12), add_pooling_layer=False)
    example = inputs.sentence_pairs(2, 16)
    return by_name(module, example, dict.fromkeys(example, SEQUENCES), {"last_hidden_state": SEQUENCES})


def timed_network(name: str, is_rehearsal: bool) -> Network:
    torch.manual_seed(0)
    return {"resnet50": resnet50, "bert": bert}[name](is_rehearsal)
