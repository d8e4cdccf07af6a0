import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ingot._schemes import Settings

_Path: TypeAlias = str | os.PathLike[str]
_Shapes: TypeAlias = dict[str, Sequence[int]]

version: str

class Error(Exception): ...

@final
class Program:
    @property
    def weights(self) -> dict[str, NDArray[Any]]: ...
    def with_weights(self, weights: Mapping[str, object]) -> Program: ...
    def save(self, path: _Path) -> None: ...

@final
class Port:
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> tuple[int | str, ...]: ...
    @property
    def data_type(self) -> str | None: ...

@final
class DeviceArray:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def numpy(self) -> NDArray[Any]: ...
    def __array__(self, dtype: object = None, copy: bool | None = None) -> NDArray[Any]: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...

@final
class Stateful:
    @property
    def state(self) -> dict[str, NDArray[Any]]: ...
    def run(self, inputs: Mapping[str, object]) -> dict[str, NDArray[Any] | Any]: ...
    def reset(self) -> None: ...

@final
class Model:
    @property
    def inputs(self) -> list[Port]: ...
    @property
    def outputs(self) -> list[Port]: ...
    @property
    def threads(self) -> int: ...
    def run(self, inputs: Mapping[str, object]) -> dict[str, NDArray[Any] | Any]: ...
    def __call__(self, *inputs: object) -> NDArray[Any] | Any: ...
    def stateful(self, carry: Mapping[str, str]) -> Stateful: ...
    def save(self, path: _Path) -> None: ...

@final
class CalibrationProfile:
    @staticmethod
    def load(path: _Path) -> CalibrationProfile: ...
    def save(self, path: _Path) -> None: ...
    @property
    def runs(self) -> int: ...

@final
class SGD:
    def __init__(
        self, learning_rate: float, momentum: float, weight_decay: float, nesterov: bool, /
    ) -> None: ...

@final
class Adam:
    def __init__(
        self,
        learning_rate: float,
        beta1: float,
        beta2: float,
        epsilon: float,
        weight_decay: float,
        decoupled: bool,
        /,
    ) -> None: ...

@final
class Trainer:
    learning_rate: float
    def __new__(
        cls,
        program: Program,
        optimizer: SGD | Adam,
        loss: str,
        output: str | None,
        trainable: list[str] | None,
        target: str,
        shapes: _Shapes,
        dims: dict[str, int],
        disable: set[str],
        threads: int | None,
        cache: bool,
        /,
    ) -> Trainer: ...
    def step(self, inputs: Mapping[str, object], labels: object) -> float: ...
    @property
    def weights(self) -> dict[str, NDArray[Any]]: ...
    def program(self) -> Program: ...

def parse(text: str) -> Program: ...
def grad(program: Program, wrt: list[str], of: int | str, /) -> Program: ...
def read_file(path: _Path, shapes: _Shapes, /) -> Program: ...
def read_onnx(model: bytes, shapes: _Shapes, /) -> Program: ...
def load(path: _Path, threads: int | None = None) -> Model: ...
def compile(
    program: Program,
    target: str,
    shapes: _Shapes,
    quantization: Settings,
    dims: dict[str, int],
    disable: set[str],
    threads: int | None,
    cache: bool,
    tuning: bool | _Path,
) -> Model: ...
def calibrate(
    program: Program, shapes: _Shapes, threads: int | None, settings: Settings
) -> CalibrationProfile: ...
def quantize(
    program: Program, shapes: _Shapes, threads: int | None, settings: Settings, by_layer: bool
) -> tuple[Program, tuple[list[Any], list[Any], int]]: ...
def command(arguments: list[bytes], /) -> int: ...
