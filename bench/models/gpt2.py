"""Exports OpenAI's pretrained GPT-2 from Hugging Face to ONNX.

The model takes new tokens and the keys and values of the earlier ones, and returns logits and the keys and
values of them all.
"""

from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, DynamicCache


class Step(torch.nn.Module):
    """The network with its cache as plain tensors: a key and a value for each layer."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.network = AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")

    def forward(self, input_ids: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.network(input_ids, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def export(name: str, output: Path) -> None:
    step = Step(name).eval()
    config = step.network.config
    parts = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]
    pasts, presents = [f"past.{part}" for part in parts], [f"present.{part}" for part in parts]
    past_shape = (1, config.n_head, 3, config.n_embd // config.n_head)

    torch.onnx.export(
        step,
        (torch.zeros(1, 2, dtype=torch.int64), *(torch.zeros(past_shape) for _ in pasts)),
        output,
        input_names=["input_ids", *pasts],
        output_names=["logits", *presents],
        dynamic_axes={"input_ids": {1: "tokens"}} | {name: {2: "past"} for name in pasts},
        dynamo=False,
    )
