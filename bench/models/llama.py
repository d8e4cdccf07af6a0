"""Compiles a Llama of transformers, by way of torch.export, in bfloat16 and in float32.

It has TinyLlama's width and vocabulary, but two layers and seeded weights. A step reads 154 million of them,
which no cache holds. Both modules have the same weights, so they differ only in how they round.
"""

import argparse
from pathlib import Path

import ingot
import torch
import transformers

TINYLLAMA = {
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "vocab_size": 32000,
}
LAYERS = 2


class Step(torch.nn.Module):
    """One call of `generate`: from new tokens and a growing cache to the last token's logits."""

    def __init__(self, network: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.network = network

    def forward(self, input_ids: torch.Tensor, past: list[torch.Tensor]) -> dict[str, object]:
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.network(input_ids, past_key_values=cache, logits_to_keep=1).logits
        present = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
        return {"logits": logits.float(), "present": present}


def export_step(network: transformers.PreTrainedModel) -> torch.export.ExportedProgram:
    """The numbers of new tokens and of cached ones are symbolic."""
    config, dynamic = network.config, torch.export.Dim.DYNAMIC
    shape = (1, config.num_key_value_heads, 5, config.head_dim)
    past = [torch.zeros(shape, dtype=network.dtype) for _ in range(2 * config.num_hidden_layers)]
    example = (torch.zeros(1, 3, dtype=torch.int64), past)
    return torch.export.export(
        Step(network).eval(), example, dynamic_shapes=({1: dynamic}, [{2: dynamic}] * len(past))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets bf16.ingot and f32.ingot")
    folder = parser.parse_args().folder
    torch.manual_seed(0)
    config = transformers.LlamaConfig(num_hidden_layers=LAYERS, **TINYLLAMA)
    network = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    ingot.compile(export_step(network), cache=False).save(folder / "bf16.ingot")
    ingot.compile(export_step(network.float()), cache=False).save(folder / "f32.ingot")


if __name__ == "__main__":
    main()
