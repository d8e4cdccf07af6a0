"""The part of gradients.py that differentiates examples/recurrent/tree_lstm.graph."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ingot
import numpy as np

from bench.engines.eager_programs import load_tree_gradients
from bench.engines.worker import Worker
from bench.models.inputs import Arrays
from bench.suites.programs import EXAMPLES, as_pairs, example

SIZES = (1, 20, 200)


def input_name(weight: str) -> str:
    return weight.replace(".", "_")


def with_loss(weights: Arrays) -> ingot.Program:
    """The example's items become local to a function that takes the weights as inputs."""
    items = (EXAMPLES / "tree_lstm.graph").read_text().split("\n", 2)[2]
    items = re.sub(r'weight\("(.*?)"\)', lambda found: input_name(found[1]), items)
    parameters = ", ".join(f"{input_name(name)}: f32{list(array.shape)}" for name, array in weights.items())
    return ingot.parse(f"""ingot 1
    fn main(sentence: Tree<i64>, label: i64, {parameters}) {{
      {items}
      -log(softmax(main(sentence).scores)[label])
    }}""")


def check_tree_lstm(worker: Worker, folder: Path) -> Iterator[tuple[str, Arrays, Arrays]]:
    tree_lstm = example("tree_lstm")
    weights = tree_lstm.make_weights()
    np.savez(path := folder / "tree_lstm.npz", **weights)
    worker.load(load_tree_gradients, path, {}, 1)
    model = ingot.compile(ingot.grad(with_loss(weights), wrt=map(input_name, weights)))
    for size in SIZES:
        tree, label = tree_lstm.random_tree(size, np.random.default_rng(size)), size % tree_lstm.CLASSES
        results = model(tree, label, *weights.values())
        theirs: dict[str, Any] = {"tree": as_pairs(tree), "label": label}
        yield (
            f"gradients, a tree of {size}",
            dict(zip(["loss", *weights], results, strict=True)),
            worker.run(theirs),
        )
