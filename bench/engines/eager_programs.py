"""The models of examples/recurrent in PyTorch eager, for a worker in an environment that has it.

Each uses PyTorch's own fused cell or layer where there is one, and records no gradients when timed.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bench.engines.sessions import Session, Shapes

Tensors = Mapping[str, Any]
Program = Callable[[Tensors], Tensors]


def tree_lstm(torch: Any, weights: Tensors) -> Program:
    linear = torch.nn.functional.linear
    embedding, word_weight, word_bias, children_weight, forget_weight, *classes = weights.values()
    hidden = len(forget_weight)

    def encode(word: int, children: list[Any]) -> tuple[Any, Any]:
        gates, forget = linear(embedding[word], word_weight, word_bias).split(3 * hidden)
        if children:
            h, c = map(torch.stack, zip(*(encode(*child) for child in children), strict=True))
            gates = torch.addmv(gates, children_weight, h.sum(0))
            kept = (linear(h, forget_weight, forget).sigmoid() * c).sum(0)
        entering, leaving, update = gates.chunk(3)
        c = entering.sigmoid() * update.tanh()
        if children:
            c += kept
        return leaving.sigmoid() * c.tanh(), c

    return lambda trees: {name: linear(encode(*tree)[0], *classes) for name, tree in trees.items()}


def char_rnn(torch: Any, weights: Tensors) -> Program:
    embedding, scores = weights["embedding.weight"], (weights["scores.weight"], weights["scores.bias"])
    cell = torch.nn.GRUCell(embedding.shape[1], scores[0].shape[1])
    cell.load_state_dict({name: weights[f"cell.{name}"] for name in cell.state_dict()})

    def generate(inputs: Tensors) -> Tensors:
        h, text = None, []
        for character in inputs["prompt"].tolist():
            h = cell(embedding[character], h)
        for noise in torch.from_numpy(inputs["noise"]):
            character = int((torch.nn.functional.linear(h, *scores) + noise).argmax())
            if character == inputs["stop"]:
                break
            text.append(character)
            h = cell(embedding[character], h)
        return {"text": text}

    return generate


def layer(kind: Any, weights: Tensors) -> Any:
    module = kind(weights["weight_ih_l0"].shape[1], weights["weight_hh_l0"].shape[1])
    module.load_state_dict(weights)
    return module


def gru(torch: Any, weights: Tensors) -> Program:
    module = layer(torch.nn.GRU, weights)

    def run(inputs: Tensors) -> Tensors:
        outputs, h = module(torch.from_numpy(inputs["x"]))
        return {"outputs": outputs, "h": h[0]}

    return run


def lstm(torch: Any, weights: Tensors) -> Program:
    module = layer(torch.nn.LSTM, weights)

    def run(inputs: Tensors) -> Tensors:
        outputs, (h, c) = module(torch.from_numpy(inputs["x"]))
        return {"outputs": outputs, "h": h[0], "c": c[0]}

    return run


PROGRAMS = {"tree_lstm": tree_lstm, "char_rnn": char_rnn, "gru": gru, "lstm": lstm}


def load_eager(path: Path, shapes: Shapes, threads: int) -> Session:
    """`path` is that of the weights, and is named after the program."""
    import torch

    torch.set_num_threads(threads)
    with np.load(path) as arrays:
        program = PROGRAMS[path.stem](
            torch, {name: torch.from_numpy(array) for name, array in arrays.items()}
        )
    return Session(
        torch.inference_mode()(program),
        lambda results: {key: np.array(value) for key, value in results.items()},
    )


def load_tree_gradients(path: Path, shapes: Shapes, threads: int) -> Session:
    """A run takes a tree and its label, and gives the cross-entropy and each weight's gradient."""
    import torch

    with np.load(path) as arrays:
        weights = {name: torch.from_numpy(array).requires_grad_() for name, array in arrays.items()}

    def run(inputs: Tensors) -> Tensors:
        scores = tree_lstm(torch, weights)({"tree": inputs["tree"]})["tree"]
        loss = torch.nn.functional.cross_entropy(scores, torch.tensor(inputs["label"]))
        gradients = torch.autograd.grad(loss, list(weights.values()), materialize_grads=True)
        return {"loss": loss.detach().numpy()} | {
            name: gradient.numpy() for name, gradient in zip(weights, gradients, strict=True)
        }

    return Session(run)
