"""How ONNX files store their tensors, and what happens when they are damaged."""

from pathlib import Path

import ingot
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.helpers.onnx_models import TARGETS, assert_same, floats, integers, make_model, parse

WEIGHT = floats(2, 3)


def returning(tensor):
    return make_model([helper.make_node("Identity", ["w"], ["y"])], [], ["y"], [tensor])


def result(source, target="interpreter"):
    return ingot.compile(source, target=target).run({})["y"]


def refusal(source):
    with pytest.raises(ingot.Error) as caught:
        ingot.read(source)
    return str(caught.value)


def external(**entries):
    tensor = TensorProto(
        name="w", data_type=TensorProto.FLOAT, dims=WEIGHT.shape, data_location=TensorProto.EXTERNAL
    )
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return returning(tensor)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.SerializeToString() if isinstance(data, onnx.ModelProto) else data)
    return path


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", ["bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"])
def test_every_data_field_is_read(dtype, raw):
    value = integers(2, 3).astype(dtype)
    data_type = helper.np_dtype_to_tensor_dtype(value.dtype)
    tensor = helper.make_tensor("w", data_type, value.shape, value.tobytes() if raw else value, raw=raw)
    np.testing.assert_array_equal(result(returning(tensor)), value, strict=True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "it has 8 bytes of data, but f32[3] takes 12"),
        ({"dims": [3], "float_data": [1, 2, 3, 4]}, "it has 16 bytes of data"),
        ({"dims": [3]}, "it has 0 bytes of data"),
        ({"dims": [1], "int32_data": [1]}, "not for f32"),
        ({"dims": [-1, -1], "float_data": [1]}, "not a possible shape"),
        ({"dims": [2**32, 2**32]}, "overflows"),
        ({"dims": [1] * 33, "float_data": [1]}, "33 axes"),
    ],
)
def test_a_tensor_must_match_its_data(fields, message):
    text = refusal(returning(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields)))
    assert 'initializer "w"' in text
    assert message in text


@pytest.mark.parametrize("target", TARGETS)
def test_external_data_may_be_unaligned_and_in_a_subfolder(tmp_path, target):
    write(tmp_path / "data" / "w.bin", b"pad" + WEIGHT.tobytes() + b"pad")
    path = write(tmp_path / "net.onnx", external(location="data/w.bin", offset=3, length=WEIGHT.nbytes))
    assert_same(result(path, target), WEIGHT)


def test_external_data_of_length_0_is_as_long_as_its_tensor(tmp_path):
    write(tmp_path / "w.bin", b"pad!" + WEIGHT.tobytes() + b"pad")
    assert_same(result(write(tmp_path / "net.onnx", external(location="w.bin", offset=4, length=0))), WEIGHT)
    empty = external(location="w.bin", offset=4096, length=0)
    empty.graph.initializer[0].dims[0] = 0
    assert_same(result(write(tmp_path / "empty.onnx", empty)), WEIGHT[:0])


def test_external_data_is_read_once_where_dims_share_a_name(tmp_path):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    model = parse("g (float[n] a, float[n] b) => (y, z) { y = Add(a, b)  z = Identity(w) }")
    model.graph.initializer.extend(external(location="w.bin").graph.initializer)
    size = write(tmp_path / "w.bin", bytes(4 << 20)).stat().st_size
    path = write(tmp_path / "net.onnx", model)
    before = bytes_read()
    ingot.read(path)
    assert (bytes_read() - before) // size == 1


def test_a_model_in_the_hugging_face_cache_finds_its_data(tmp_path):
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (snapshot / "net.onnx").symlink_to(write(tmp_path / "blobs" / "1", external(location="net.data")))
    (snapshot / "net.data").symlink_to(write(tmp_path / "blobs" / "2", WEIGHT.tobytes()))
    assert_same(result(snapshot / "net.onnx"), WEIGHT)


@pytest.mark.parametrize("location", ["../private", "../model2/private", "link", "{root}/private"])
def test_external_data_stays_in_the_folder(tmp_path, location):
    private = write(tmp_path / "private", WEIGHT.tobytes())
    write(tmp_path / "model2" / "private", WEIGHT.tobytes())
    path = write(tmp_path / "model" / "net.onnx", external(location=location.format(root=tmp_path)))
    (path.parent / "link").symlink_to(private)
    assert "outside the model's folder" in refusal(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({}, "no location"),
        ({"location": "absent"}, 'cannot read its data from "absent"'),
        ({"location": "w.bin", "offset": 1}, "may be truncated"),
        ({"location": "w.bin", "offset": 2**64 - 1}, "may be truncated"),
        ({"location": "w.bin", "offset": -1}, "not a number of bytes"),
        ({"location": "w.bin", "length": 4}, "it has 4 bytes of data"),
    ],
)
def test_bad_external_data_is_refused(tmp_path, entries, message):
    write(tmp_path / "w.bin", WEIGHT.tobytes())
    assert message in refusal(write(tmp_path / "net.onnx", external(**entries)))


def test_a_model_in_memory_has_no_external_data():
    assert "give the model by its path" in refusal(external(location="w.bin"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html><html></html>", "is not an ONNX model"),
        (b"PK\x03\x04" + bytes(40), "is not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
    ],
)
def test_a_foreign_file_is_named(tmp_path, data, message):
    assert f"net.onnx {message}" in refusal(write(tmp_path / "net.onnx", data))


def test_a_file_cut_anywhere_is_called_truncated(tmp_path):
    whole = returning(numpy_helper.from_array(WEIGHT, "w")).SerializeToString()
    for size in range(1, len(whole)):
        assert "net.onnx is truncated" in refusal(write(tmp_path / "net.onnx", whole[:size]))


def test_nesting_has_a_limit(tmp_path):
    def field(number, body):
        size = len(body)  # as a varint of two bytes
        return bytes([number << 3 | 2, size & 0x7F | 0x80, size >> 7]) + body

    graph = b""
    for _ in range(100):
        graph = field(1, field(5, field(6, graph)))  # a node, its attribute, and that attribute's graph
    assert "nest more than 64 deep" in refusal(write(tmp_path / "net.onnx", field(7, graph)))
