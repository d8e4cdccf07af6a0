"""Continues a text with char_rnn.graph, up to a full stop."""

import argparse
import string

import numpy as np

from recurrent import Weights, compile_with, random_weights

ALPHABET = string.ascii_letters + string.digits + string.punctuation + " \n"
EMBEDDING = 64


def make_weights(hidden: int = 128) -> Weights:
    return random_weights(
        {
            "embedding.weight": (len(ALPHABET), EMBEDDING),
            "cell.weight_ih": (3 * hidden, EMBEDDING),
            "cell.weight_hh": (3 * hidden, hidden),
            "cell.bias_ih": (3 * hidden,),
            "cell.bias_hh": (3 * hidden,),
            "scores.weight": (len(ALPHABET), hidden),
            "scores.bias": (len(ALPHABET),),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="Once upon a time")
    text = parser.parse_args().prompt
    if unknown := set(text) - set(ALPHABET):
        parser.error(f"the model has no character {min(unknown)!r}")

    model = compile_with("char_rnn", make_weights())
    prompt = np.array([ALPHABET.index(character) for character in text], np.int64)
    noise = np.random.default_rng(0).gumbel(size=(200, len(ALPHABET)))
    print(text + "".join(ALPHABET[code] for code in model(prompt, noise, ALPHABET.index("."))) + ".")


if __name__ == "__main__":
    main()
