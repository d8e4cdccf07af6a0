"""Random tensor programs, cut into closures. INGOT_TRIALS multiplies the count."""

import os
import random
import re

import ingot
import numpy as np
import pytest

from tests.helpers.random_graphs import RandomGraph

IDLE = "idle = closure(types = [fn() -> ()]) { yield }"


def closed_type(text, value):
    dtype, shape = re.search(rf"\b{value}: (\w+)\[(.*?)\]", text).groups()
    rank = shape.count(",") + 1 - len(re.findall(r"\b(?:min|max)\(", shape)) if shape else 0
    return f"{dtype}[{', '.join('?' * rank)}]"


def cut_up(text, choices):
    """Moves the end of the program into a closure, twice over, with calls among the nodes."""
    lines = text.splitlines()
    start = next(number for number, line in enumerate(lines) if re.match(r"  v\d+: ", line))
    end = next(number for number, line in enumerate(lines) if line.startswith("  return "))
    names, values = zip(*re.findall(r"(\w+) = (\w+)", lines[end]), strict=True)
    nodes = [node + " call(idle)" * (choices.random() < 0.15) for node in lines[start:end]]
    results = ", ".join(closed_type(text, value) for value in values)
    for level, cut in enumerate(sorted(choices.choices(range(len(nodes) + 1), k=2), reverse=True)):
        body = "\n".join([*nodes[cut:], "yield " + ", ".join(values)])
        values = [f"result{level}_{number}" for number in range(len(values))]
        opened = ", ".join(f"dim{level}_{number}" for number in range(results.count("?")))
        nodes[cut:] = [
            f"rest{level} = closure(types = [fn() -> ({results})]) {{ {body} }}",
            f"{', '.join(values)} = call(rest{level}, opened = [{opened}])",
        ]
    ending = ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))
    return "\n".join([*lines[:start], IDLE, *nodes, f"return {ending} }}"])


@pytest.mark.parametrize("seed", range(20 * int(os.environ.get("INGOT_TRIALS", 1))))
def test_passes_and_captures_keep_the_results(seed):
    graph = RandomGraph(seed)
    text = cut_up(str(ingot.read(graph.model)), random.Random(seed))
    model = ingot.compile(ingot.parse(text), disable=["evaluate"])
    for feed, expected in zip(graph.feeds, graph.reference(graph.model), strict=True):
        for actual, wanted in zip(model.run(feed).values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4, strict=True, err_msg=text)
