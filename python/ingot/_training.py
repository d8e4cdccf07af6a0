"""Training steps that compile whole. docs/training.md describes them."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from typing import Any

from numpy.typing import NDArray

from ingot import _native
from ingot._compiler import Shapes, Source, read
from ingot._native import Error, Program


@dataclass(frozen=True)
class SGD:
    """Stochastic gradient descent, with the formulas and defaults of torch.optim.SGD."""

    learning_rate: float = 1e-3
    momentum: float = 0.0
    weight_decay: float = 0.0
    nesterov: bool = False


@dataclass(frozen=True)
class Adam:
    """The formulas and defaults of torch.optim.Adam; with `decoupled_weight_decay`, the formulas of AdamW."""

    learning_rate: float = 1e-3
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    decoupled_weight_decay: bool = False


class Trainer:
    """A compiled training step, with the weights and the optimizer's state that it updates in place.

    `loss` is "cross_entropy" or "mean_squared_error" of an output and the labels, or "output" if the program
    computes its own. `output` names that output, by default the first. `trainable` names the weights to
    train. The other arguments are those of `compile`.
    """

    def __init__(
        self,
        source: Source,
        optimizer: SGD | Adam,
        loss: str = "output",
        *,
        output: str | None = None,
        trainable: Iterable[str] | None = None,
        target: str = "cpu",
        shapes: Shapes | None = None,
        threads: int | None = None,
        dims: Mapping[str, int] | None = None,
        disable: Iterable[str] = (),
        cache: bool = True,
    ) -> None:
        if not isinstance(optimizer, SGD | Adam):
            raise Error(f"an optimizer is an ingot.SGD or an ingot.Adam, not {type(optimizer).__name__}")
        self._trainer = _native.Trainer(
            read(source, shapes),
            (_native.SGD if isinstance(optimizer, SGD) else _native.Adam)(*astuple(optimizer)),
            loss,
            output,
            None if trainable is None else _names(trainable),
            target,
            dict(shapes or {}),
            dict(dims or {}),
            set(_names(disable)),
            threads,
            cache,
        )

    def step(self, inputs: Mapping[str, object], labels: object = None) -> float:
        """Updates the weights, and returns the loss that they had before. An error changes nothing."""
        return self._trainer.step(inputs, labels)

    @property
    def learning_rate(self) -> float:
        """It may be set between steps."""
        return self._trainer.learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._trainer.learning_rate = rate

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """Copies of the weights that are trained."""
        return self._trainer.weights

    def program(self) -> Program:
        """The source with those weights, to save or to compile for inference."""
        return self._trainer.program()


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
