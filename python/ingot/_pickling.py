"""A model pickles as its .ingot file and its variables, and a program as its .graph file and weights.

Stored pickles name the two functions that load them.
"""

import copyreg
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from ingot import _native
from ingot._native import Model, Program

GRAPH = "program.graph"


def scratch_folder() -> AbstractContextManager[str]:
    import tempfile  # only here, since every process that imports Ingot would wait for it

    return tempfile.TemporaryDirectory()


def load_model(
    file: bytes, threads: int | None, seed: int | None = None, state: Mapping[str, object] | None = None
) -> Model:
    model = _native.load_bytes(file, threads, seed)
    model.reset(state)
    return model


def load_program(files: dict[str, bytes]) -> Program:
    with scratch_folder() as folder:
        for name, contents in files.items():
            Path(folder, name).write_bytes(contents)
        return _native.read_file(Path(folder, GRAPH), {}, "")


def files_of(program: Program) -> dict[str, bytes]:
    with scratch_folder() as folder:
        program.save(Path(folder, GRAPH))
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def register() -> None:
    copyreg.pickle(Model, lambda model: (load_model, (*_native.state_of(model), model.state)))
    copyreg.pickle(Program, lambda program: (load_program, (files_of(program),)))
