"""The suite that times the programs of examples/recurrent beside the same models in PyTorch eager.

Both get the same weights and inputs. Ingot's time includes passing trees and lists to and from Python.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from bench import ROOT
from bench.comparison import check_agreement, check_variation
from bench.engines.eager_programs import load_eager
from bench.engines.sessions import Session
from bench.report import figure, table_of, verdict
from bench.results import Result
from bench.suites.latency import check_error
from bench.suites.others import lasting_worker
from bench.timing import time_in_rounds

EXAMPLES = ROOT / "examples/recurrent"
GOALS = {"tree_lstm": 3, "char_rnn": 3}
SENTENCE_LENGTHS = range(5, 40, 4)  # one tree of each; a sentence of a treebank has about 20 words
CHARACTERS = 200
STEPS = 64

Inputs = dict[str, Any]


def example(name: str) -> Any:
    if str(EXAMPLES) not in sys.path:
        sys.path.append(str(EXAMPLES))
    return import_module(name)


def trees(random: np.random.Generator) -> Inputs:
    return {f"tree {size}": example("tree_lstm").random_tree(size, random) for size in SENTENCE_LENGTHS}


def text(random: np.random.Generator) -> Inputs:
    """Nothing stops it, so it has its full length."""
    alphabet = len(example("char_rnn").ALPHABET)
    noise = random.gumbel(size=(CHARACTERS, alphabet)).astype(np.float32)
    return {"prompt": random.integers(alphabet, size=16), "noise": noise, "stop": -1}


def sequence(random: np.random.Generator) -> Inputs:
    return {"x": random.normal(size=(STEPS, 1, example("lstm").FEATURES)).astype(np.float32)}


INPUTS: dict[str, Callable[[np.random.Generator], Inputs]] = {
    "tree_lstm": trees,
    "char_rnn": text,
    "gru": sequence,
    "lstm": sequence,
}


def as_pairs(tree: Any) -> tuple[int, list[Any]]:
    """Converts a tree to plain tuples, since PyTorch's worker has no Ingot."""
    word, children = tree.fields
    return word, [as_pairs(child) for child in children]


def measure(name: str, threads: int, rounds: int, environments: Path) -> Result:
    weights = example(name).make_weights()
    model = example("recurrent").compile_with(name, weights, threads=threads, cache=False)
    inputs = their_inputs = INPUTS[name](np.random.default_rng(0))
    ours = Session(model.run, lambda results: {key: np.array(value) for key, value in results.items()})
    if name == "tree_lstm":
        ours = Session(lambda forest: {key: model(tree) for key, tree in forest.items()})
        their_inputs = {key: as_pairs(tree) for key, tree in inputs.items()}

    theirs = lasting_worker(environments / "pytorch/bin/python")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, f"{name}.npz"), **weights)
        theirs.load(load_eager, path, {}, threads)
    outputs = ours.run(inputs)
    error = check_agreement({"ingot": outputs, "pytorch": theirs.run(their_inputs)})
    check_variation(outputs, ours.run(INPUTS[name](np.random.default_rng(1))))
    timers = {"ingot": partial(ours.time, inputs), "pytorch": partial(theirs.time, their_inputs)}
    return Result(name, threads, time_in_rounds(timers, rounds), error)


def report(results: list[Result]) -> str:
    rows, verdicts = [], []
    for result in results:
        speedup = result.speedup(["pytorch"])
        times = {f"{engine} ms": figure(result.milliseconds(engine)) for engine in result.rounds}
        rows.append(
            {"model": result.model, "threads": str(result.threads), **times, "speed-up": f"{speedup:.1f}"}
        )
        if goal := GOALS.get(result.model):
            wish = f"{result.model} at least {goal} times as fast, threads: {result.threads}"
            verdicts.append(verdict(wish, f"{speedup:.1f}", speedup >= goal))
    return "\n".join([table_of(rows), "", *verdicts, check_error(results)])
