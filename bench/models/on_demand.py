"""Files that are made in the folder of models when they are first needed."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench.models.catalog import FOLDER


def made(name: str, write: Callable[[Path], object]) -> Path:
    """Makes a file or a folder if it is missing, and moves it into place only once it is whole.

    Files with the same stem that `write` puts beside it move with it.
    """
    path = FOLDER / name
    if not path.exists():
        print(f" [making {name}]", end="", file=sys.stderr, flush=True)
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            write(Path(scratch, name))
            for file in sorted(Path(scratch).glob(f"{path.stem}.*"), key=lambda file: file.name == name):
                file.replace(FOLDER / file.name)
    return path
