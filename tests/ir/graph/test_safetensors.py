"""Checks the weights files of graph text against the safetensors package."""

import json

import ingot
import numpy as np
import pytest
import safetensors

from tests.helpers.paths import TESTS

COUNT = 72  # more than the printer lists in place

# The format's name, the bits of an element, and the bit patterns of 1 and 2.
FORMATS = {
    "u8": ("U8", 8, 1, 2),
    "u16": ("U16", 16, 1, 2),
    "u32": ("U32", 32, 1, 2),
    "u64": ("U64", 64, 1, 2),
    "i8": ("I8", 8, 1, 2),
    "i16": ("I16", 16, 1, 2),
    "i32": ("I32", 32, 1, 2),
    "i64": ("I64", 64, 1, 2),
    "f16": ("F16", 16, 0x3C00, 0x4000),
    "bf16": ("BF16", 16, 0x3F80, 0x4000),
    "f32": ("F32", 32, 0x3F8 << 20, 0x4 << 28),
    "f64": ("F64", 64, 0x3FF << 52, 0x4 << 60),
    "f8e4m3fn": ("F8_E4M3", 8, 0x38, 0x40),
    "f8e4m3fnuz": ("F8_E4M3FNUZ", 8, 0x40, 0x48),
    "f8e5m2": ("F8_E5M2", 8, 0x3C, 0x40),
    "f8e5m2fnuz": ("F8_E5M2FNUZ", 8, 0x40, 0x44),
    "f8e8m0": ("F8_E8M0", 8, 127, 128),
    "f6e2m3": ("F6_E2M3", 6, 0x08, 0x10),
    "f6e3m2": ("F6_E3M2", 6, 0x0C, 0x10),
    "f4e2m1": ("F4", 4, 2, 4),
}


def packed(bits, patterns):
    return sum(code << (i * bits) for i, code in enumerate(patterns)).to_bytes(
        len(patterns) * bits // 8, "little"
    )


def write_program(folder, dtype, name, count, data):
    header = json.dumps({"w": {"dtype": name, "shape": [count], "data_offsets": [0, len(data)]}}).encode()
    (folder / "w.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)
    (folder / "net.graph").write_text(f"""ingot 1
        weights "w.safetensors"
        function main() {{
            w = constant(value = {dtype}[{count}] stored "w")
            y = cast(w, to = f32)
            return y
        }}""")
    return folder / "net.graph"


def values_in(path):
    return ingot.compile(path, target="interpreter")().tolist()


def saved_again(path):
    """The new graph file, and its one weight as the package reads it."""
    ingot.read(path).save(copy := path.with_name("copy.graph"))
    [(_, entry)] = safetensors.deserialize(path.with_name("copy.graph.safetensors").read_bytes())
    return copy, (entry["dtype"], entry["shape"], bytes(entry["data"]))


@pytest.mark.parametrize("dtype", FORMATS)
def test_a_dtype_is_read_and_written_under_the_formats_name(tmp_path, dtype):
    name, bits, one, two = FORMATS[dtype]
    data = packed(bits, [one, two, two] * (COUNT // 3))
    path = write_program(tmp_path, dtype, name, COUNT, data)
    assert values_in(path) == [1, 2, 2] * (COUNT // 3)
    assert saved_again(path)[1] == (name, [COUNT], data)


@pytest.mark.parametrize(
    ("dtype", "patterns", "values", "name"),
    [
        ("bool", [1, 0, 1], [1, 0, 1], "BOOL"),
        ("f8e4m3fn", [0x38, 0xC0, 0], [1, -2, 0], "F8_E4M3"),
        ("f4e2m1", [2, 12, 0], [1, -2, 0], "U8"),  # an odd number of them fills no whole bytes
        ("i4", [1, 14, 0], [1, -2, 0], "U8"),
        ("u2", [1, 3, 0], [1, 3, 0], "U8"),
    ],
)
def test_ingots_earlier_names_are_read_and_become_the_formats(tmp_path, dtype, patterns, values, name):
    path = write_program(tmp_path, dtype, dtype.upper(), 75, bytes(patterns * 25))
    copy, entry = saved_again(path)
    assert entry == (name, [75], bytes(patterns * 25))
    np.testing.assert_array_equal([values_in(path), values_in(copy)], [values * 25] * 2)


# The first has Ingot's own dtype names, as earlier releases wrote them. These files must never change.
@pytest.mark.parametrize("name", ["own_dtype_names.graph", "format_dtype_names.graph"])
def test_a_stored_file_of_narrow_dtypes_is_read(name):
    outputs = ingot.compile(TESTS / "ir/graph/stored" / name, target="interpreter").run({})
    floats = {dtype: [1, 2, 4] for dtype in FORMATS if dtype.startswith(("f8e", "f6e", "f4e"))}
    expected = floats | {"i4": [1, 2, -4], "u4": [1, 2, 4], "i2": [1, 0, -2], "u2": [1, 2, 3]}
    assert {dtype: array.tolist() for dtype, array in outputs.items()} == {
        dtype: values * (COUNT // 3) for dtype, values in expected.items()
    }
