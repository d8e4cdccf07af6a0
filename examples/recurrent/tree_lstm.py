"""Runs tree_lstm.graph on random trees. One compiled model takes trees of any form."""

import numpy as np
from ingot import Data

from recurrent import Weights, compile_with, random_weights

WORDS = 10_000
EMBEDDING = 300
CLASSES = 5


def make_weights(hidden: int = 150) -> Weights:
    return random_weights(
        {
            "embedding.weight": (WORDS, EMBEDDING),
            "word.weight": (4 * hidden, EMBEDDING),
            "word.bias": (4 * hidden,),
            "children.weight": (3 * hidden, hidden),
            "forget.weight": (hidden, hidden),
            "classes.weight": (CLASSES, hidden),
            "classes.bias": (CLASSES,),
        }
    )


def random_tree(size: int, random: np.random.Generator) -> Data:
    """Each word after the first depends on some word before it."""
    nodes = [Data("Node", word, []) for word in random.integers(WORDS, size=size).tolist()]
    for number in range(1, size):
        nodes[random.integers(number)].fields[1].append(nodes[number])
    return nodes[0]


def main() -> None:
    model = compile_with("tree_lstm", make_weights())
    for size in (1, 20, 200):
        print(f"a tree of {size} words scores {model(random_tree(size, np.random.default_rng(size)))}")


if __name__ == "__main__":
    main()
