"""Training steps that compile whole. docs/reference/training.md describes them."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from ingot import _native
from ingot._compiler import Source, read
from ingot._native import Error, Program
from ingot._options import OPTIONS, takes_options
from ingot._pickling import scratch_folder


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
    train.
    """

    @takes_options(but=("quantization",))
    def __init__(
        self,
        source: Source,
        optimizer: SGD | Adam,
        loss: str = "output",
        *,
        output: str | None = None,
        trainable: Iterable[str] | None = None,
        **options: Any,
    ) -> None:
        """Compiles the step."""
        if not isinstance(optimizer, SGD | Adam):
            raise Error(f"an optimizer is an ingot.SGD or an ingot.Adam, not {type(optimizer).__name__}")
        options = self._record_unsaved_options(options)
        self._trainer = _native.Trainer(
            read(source, options.get("shapes")),
            (_native.SGD if isinstance(optimizer, SGD) else _native.Adam)(*astuple(optimizer)),
            loss,
            output,
            None if trainable is None else _names(trainable),
            options,
        )
        _warn_of_assumptions(self.assumptions)

    @classmethod
    # These are kinds of option (`OptionKind`). A "running" option takes effect when a model runs.
    @takes_options(but=("quantization", "running"))
    def load(cls, path: str | os.PathLike[str], **options: Any) -> Self:
        """Continues from a checkpoint. Loading runs no pickled code.

        The checkpoint stores the options that affect the generated code, such as `target` and `precision`.
        Options that are given here replace the stored ones.
        """
        trainer = cls.__new__(cls)
        trainer._trainer = _native.Trainer.load(path, trainer._record_unsaved_options(options))
        return trainer

    def _record_unsaved_options(self, options: dict[str, Any]) -> dict[str, Any]:
        """Stores in `_unsaved_options` the options that a checkpoint omits, since unpickling needs them.

        Returns all the options, with each iterator turned into a list.
        """
        options = {
            name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()
        }
        self._unsaved_options = {name: options[name] for name in options if OPTIONS[name].kind != "code"}
        return options

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a checkpoint, from which `load` continues exactly as this trainer would."""
        self._trainer.save(path)

    def __getstate__(self) -> dict[str, Any]:
        with scratch_folder() as folder:
            self.save(Path(folder, "checkpoint"))
            return vars(self) | {"_trainer": Path(folder, "checkpoint").read_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        with scratch_folder() as folder:
            Path(folder, "checkpoint").write_bytes(state["_trainer"])
            self._trainer = _native.Trainer.load(Path(folder, "checkpoint"), self._unsaved_options)

    def step(self, inputs: Mapping[str, object], labels: object = None) -> float:
        """Updates the weights, and returns the loss that they had before. An error changes nothing."""
        return self._trainer.step(inputs, labels)

    @property
    def steps(self) -> int:
        """How many steps have succeeded, including those before a checkpoint."""
        return self._trainer.steps

    @property
    def learning_rate(self) -> float:
        """The learning rate of the next step. It may be set between steps."""
        return self._trainer.learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._trainer.learning_rate = rate

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """Copies of the weights that steps change: the trained ones, and running statistics."""
        return self._trainer.weights

    @property
    def assumptions(self) -> dict[str, str]:
        """What was assumed about each weight that the model does not mark as trainable or frozen."""
        return self._trainer.assumptions

    def program(self) -> Program:
        """Returns the source with the current weights, in inference mode, to save or to compile."""
        return self._trainer.program()


def _warn_of_assumptions(assumptions: Mapping[str, str], most: int = 5) -> None:
    if assumptions:
        lines = [f'"{name}" {assumed}' for name, assumed in assumptions.items()]
        rest = [f"and {len(lines) - most} more, in `trainer.assumptions`"] if len(lines) > most else []
        heading = "the model does not say how to train these weights; pass `trainable` to decide:"
        warnings.warn("\n  ".join([heading, *lines[:most], *rest]), stacklevel=4)


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
