"""Continues a text with the GPT-2 that export.py wrote, taking the likeliest token at each step."""

import argparse
import sys
import time
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

import ingot
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

MOST_TOKENS = 1024  # the positions that GPT-2 has
END = "<|endoftext|>"


def continuation(model: ingot.Model, tokens: list[int]) -> Iterator[int]:
    """The keys and values stay inside the decoder, and each step appends to them in place."""
    presents = [port.name for port in model.outputs if port.name.startswith("present.")]
    decoder = model.stateful(carry={name: name.replace("present.", "past.") for name in presents})
    while True:
        logits = decoder.run({"input_ids": [tokens]})["logits"]
        tokens = [int(logits[0, -1].argmax())]
        yield tokens[0]


def generate(source: Path, prompt: str, count: int) -> None:
    tokenizer = Tokenizer.from_str(source.with_suffix(".tokenizer").read_text(encoding="utf-8"))
    tokens, end = tokenizer.encode(prompt or END).ids, tokenizer.token_to_id(END)
    if not 0 < count <= MOST_TOKENS - len(tokens):
        sys.exit(f"error: the prompt has {len(tokens)} tokens; ask for 1 or more, and {MOST_TOKENS} in all")

    start = time.perf_counter()
    model = ingot.compile(source)
    compiled = time.perf_counter()

    print(prompt, end="", flush=True)
    text = DecodeStream(skip_special_tokens=True)  # a character may take several tokens
    made = 0
    for token in takewhile(lambda token: token != end, islice(continuation(model, tokens), count)):
        print(text.step(tokenizer, token) or "", end="", flush=True)
        made += 1
    print(flush=True)
    seconds = time.perf_counter() - compiled
    print(f"\nCompiling took {compiled - start:.1f} s, and {made} tokens {seconds:.1f} s.", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the .onnx file")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=40, help="how many to add (default: 40)")
    arguments = parser.parse_args()
    try:
        generate(arguments.model, arguments.prompt, arguments.tokens)
    except (OSError, ingot.Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
