"""Reads the archive that torch.export.save wrote, without running anything in it.

torch.export.load unpickles weights, constants and sample inputs, and loads any native code that the archive
holds. This reader takes only the graph, which sanitizing.py makes safe, and the tensors.
"""

import functools
import io
import json
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch._export.serde import schema, serialize
from torch.export.pt2_archive import PT2ArchiveReader

from ingot._native import Error
from ingot._torch.sanitizing import sanitize

Tensors = dict[str, torch.Tensor]


def load(path: Path) -> tuple[Any, list[str]]:
    """Returns the ExportedProgram, and apart from it the text of its guards, which PyTorch would execute."""
    text, weights, constants = _read_parts(path)
    stored = serialize._bytes_to_dataclass(schema.ExportedProgram, text)
    guards, stored.guards_code = stored.guards_code, []
    sanitize(stored)
    return serialize.ExportedProgramDeserializer().deserialize(stored, weights, constants), guards


def _read_parts(path: Path) -> tuple[bytes, Tensors, Tensors]:
    """Returns the graph's JSON, the weights and the constants."""
    with zipfile.ZipFile(path) as flat:
        if "serialized_exported_program.json" in flat.namelist():  # the layout of PyTorch 2.7 and earlier
            return (
                flat.read("serialized_exported_program.json"),
                _unpickle_tensors(flat.read("serialized_state_dict.pt"), "weights"),
                _unpickle_tensors(flat.read("serialized_constants.pt"), "constants"),
            )
    with path.open("rb") as file, PT2ArchiveReader(file) as archive:
        if "models/model.json" not in archive.get_file_names():
            raise Error("it holds no exported program; save the model with torch.export.save")
        if (version := archive.read_string("archive_version")) != "0":
            raise Error(f"its layout has version {version}, and Ingot reads version 0")
        text = archive.read_bytes("models/model.json")
        return text, _read_tensors(archive, "weights"), _read_tensors(archive, "constants")


def _read_tensors(archive: Any, kind: str) -> Tensors:
    folder = f"data/{kind}"
    if f"{folder}/model.pt" in archive.get_file_names():  # the layout of PyTorch 2.8
        return _unpickle_tensors(archive.read_bytes(f"{folder}/model.pt"), kind)

    @functools.cache  # Tied weights share a record.
    def read_record(name: str) -> bytearray:
        return bytearray(archive.read_bytes(f"{folder}/{name}"))

    entries = json.loads(archive.read_string(f"{folder}/model_{kind}_config.json"))["config"]
    return {name: _read_tensor(name, entry, read_record) for name, entry in entries.items()}


def _read_tensor(name: str, entry: dict[str, Any], read_record: Callable[[str], bytearray]) -> torch.Tensor:
    record = read_record(entry["path_name"])
    if entry["use_pickle"] or entry["tensor_meta"] is None:
        return _expect_tensor(_unpickle(record, f'"{name}"'), name)
    meta = serialize._dict_to_dataclass(schema.TensorMeta, entry["tensor_meta"])
    dtype, shape = serialize.deserialize_scalar_type(meta.dtype), serialize.deserialize_size(meta.sizes)
    if 0 in shape:
        tensor = torch.empty(shape, dtype=dtype)
    elif not record:
        raise Error(f'the weight "{name}" has no values; export the model with real weights')
    else:
        strides, offset = serialize.deserialize_stride(meta.strides), meta.storage_offset.as_int
        tensor = torch.frombuffer(record, dtype=dtype).as_strided(shape, strides, offset)
    return torch.nn.Parameter(tensor, meta.requires_grad) if entry["is_param"] else tensor


def _unpickle_tensors(data: bytes, kind: str) -> Tensors:
    stored = _unpickle(data, f"its part for {kind}") if data else {}
    return {name: _expect_tensor(value, name) for name, value in stored.items()}


def _unpickle(data: bytes | bytearray, subject: str) -> Any:
    """PyTorch's restricted unpickler builds tensors and plain containers, and refuses any other call."""
    try:
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError):
        raise Error(
            f"{subject} is pickled and is not plain tensors, so reading it could run code; "
            "if you trust the file, pass torch.export.load(path) to Ingot"
        ) from None


def _expect_tensor(value: object, name: str) -> torch.Tensor:
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        raise Error(f'"{name}" is of type {type(value).__name__}, and Ingot has only plain tensors')
    return value
