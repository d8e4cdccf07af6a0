"""Models from PyTorch. It is optional and slow to import, so only the modules below this one need it."""

import importlib.util
from pathlib import Path
from typing import Any

from ingot._native import Error, Program


def read_exported(program: Any) -> Program:
    from ingot._torch import exported

    return exported.read(program)


def read_file(path: Path) -> Program:
    _expect_archive(path)
    if importlib.util.find_spec("torch") is None:
        raise Error(f"only PyTorch reads {path}, and it is not installed; run `pip install torch`")
    from ingot._torch import exported

    return exported.read_file(path)


def _expect_archive(path: Path) -> None:
    """Raises a clear error if the file is damaged or is not from torch.export.save.

    PyTorch would report only the consequences of such a mistake.
    """
    import zipfile  # at the top, it would be a fifth of the time that importing Ingot takes

    try:
        with zipfile.ZipFile(path) as archive:
            # In a truncated file, zipfile finds the nested archive of sample inputs instead.
            if all(part.header_offset > 0 for part in archive.infolist()):
                raise zipfile.BadZipFile("its end is missing")
            names = {name.rpartition("/")[2] for name in archive.namelist()}
            # PyTorch can be told to write no checksums.
            damaged = archive.testzip() if any(part.CRC for part in archive.infolist()) else None
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # zipfile has many ways to fail
        with path.open("rb") as file:
            if file.read(64).startswith(b"version https://git-lfs"):
                raise Error(f"{path} is a Git LFS pointer, not a model; run `git lfs pull`") from error
        raise Error(f"{path} is damaged, or is not from torch.export.save: {error}") from error
    if damaged is not None:
        raise Error(f"{path} is damaged: its part {damaged} fails its checksum")
    if "data.pkl" in names and "archive_format" not in names:
        raise Error(f"{path} is from torch.save or torch.jit.save; save the model with torch.export.save")
