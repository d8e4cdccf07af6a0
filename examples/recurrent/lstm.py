"""Runs lstm.graph on sequences of two lengths. The state_dict of a torch.nn.LSTM would do for its weights."""

import numpy as np

from recurrent import Weights, compile_with, layer_weights

FEATURES = 128


def make_weights(hidden: int = 256) -> Weights:
    return layer_weights(4, FEATURES, hidden)


def main() -> None:
    model = compile_with("lstm", make_weights())
    for steps in (5, 50):
        results = model.run({"x": np.random.default_rng(0).normal(size=(steps, 1, FEATURES))})
        print(f"{steps} steps give {results['outputs'].shape} outputs, and h = {results['h'][0, :3]} ...")


if __name__ == "__main__":
    main()
