"""Exports OpenAI's pretrained GPT-2 from Hugging Face to ONNX, with its tokenizer beside it.

The model takes new tokens and the keys and values of the earlier ones, and returns logits and the keys and
values of them all. Needs PyTorch, transformers and onnx.
"""

import argparse
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

NAME = "openai-community/gpt2"


class Step(torch.nn.Module):
    """The network with its cache as plain tensors: a key and a value for each layer."""

    def __init__(self) -> None:
        super().__init__()
        self.network = AutoModelForCausalLM.from_pretrained(NAME, attn_implementation="eager")

    def forward(self, input_ids: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.network(input_ids, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the .onnx file to write")
    output = parser.parse_args().output
    output.parent.mkdir(parents=True, exist_ok=True)

    AutoTokenizer.from_pretrained(NAME).backend_tokenizer.save(str(output.with_suffix(".tokenizer")))

    step = Step().eval()
    config = step.network.config
    parts = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]
    pasts, presents = [f"past.{part}" for part in parts], [f"present.{part}" for part in parts]
    past_shape = (1, config.n_head, 3, config.n_embd // config.n_head)

    # An interrupted export must not pass for a finished one.
    partial = output.with_suffix(".partial")
    torch.onnx.export(
        step,
        (torch.zeros(1, 2, dtype=torch.int64), *(torch.zeros(past_shape) for _ in pasts)),
        partial,
        input_names=["input_ids", *pasts],
        output_names=["logits", *presents],
        dynamic_axes={"input_ids": {1: "tokens"}} | {name: {2: "past"} for name in pasts},
        dynamo=False,
    )
    partial.replace(output)


if __name__ == "__main__":
    main()
