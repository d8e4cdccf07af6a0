"""Prints the C++ header of TFLite's schema: tflite_schema.py SCHEMA_PY_GENERATED.

No small package has schema.fbs, but LiteRT's has the Python that the FlatBuffers compiler made of it. This
reads that file as text, since importing the package would load LiteRT's native libraries. Each enumeration
becomes an `enum class`, and each table a subclass of `Table` (src/frontend/tflite/flatbuffer.hpp):

    struct SoftmaxOptions : Table {
      double beta() const { return Table::scalar<float>(0, 0.0); }
    };
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple


class Scalar(NamedTuple):
    stored: str
    returned: str
    dtype: str


SCALARS = {
    "Bool": Scalar("std::uint8_t", "bool", "u8"),
    "Int8": Scalar("std::int8_t", "std::int64_t", "i8"),
    "Int16": Scalar("std::int16_t", "std::int64_t", "i16"),
    "Int32": Scalar("std::int32_t", "std::int64_t", "i32"),
    "Int64": Scalar("std::int64_t", "std::int64_t", "i64"),
    "Uint8": Scalar("std::uint8_t", "std::int64_t", "u8"),
    "Uint16": Scalar("std::uint16_t", "std::int64_t", "u16"),
    "Uint32": Scalar("std::uint32_t", "std::int64_t", "u32"),
    "Uint64": Scalar("std::uint64_t", "std::uint64_t", "u64"),
    "Float32": Scalar("float", "double", "f32"),
    "Float64": Scalar("double", "double", "f64"),
}


@dataclass
class Field:
    name: str
    id: int
    type: str  # which the accessor returns
    read: str  # the call of `Table` that reads the field
    needs: str | None = None  # a table or a union that must be declared first


def find(pattern: str, text: str) -> str:
    if match := re.search(pattern, text):
        return match[1]
    sys.exit(f"the schema has an accessor of an unknown form, without {pattern}:\n{text}")


def parse_field(method: str, is_vector: bool, body: str, object_api: str) -> Field:
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", method).lower()
    # A vtable has two 16-bit sizes, and then a 16-bit offset for each field.
    number = int(find(r"_tab\.Offset\((\d+)\)", body)) // 2 - 2
    if "_tab.Union(" in body:
        union = find(rf"(\w+)Creator\(.*, \w+\.{method}\(\)\)", object_api)
        return Field(name, number, "Table", f"union_member({number}, {union}_members)", union)
    if "_tab.Indirect(" in body:
        table = find(r"obj = (\w+)\(\)", body)
        if is_vector:
            return Field(name, number, f"std::vector<{table}>", f"tables<{table}>({number})", table)
        return Field(name, number, table, f"table<{table}>({number})", table)
    if "_tab.String(" in body and not is_vector:
        return Field(name, number, "std::string_view", f"text({number})")
    scalar = SCALARS[find(r"_tab\.Get\(flatbuffers\.number_types\.(\w+)Flags", body)]
    if not is_vector:
        default = find(r"\n {8}return (\S+)", body).lower()
        return Field(name, number, scalar.returned, f"scalar<{scalar.stored}>({number}, {default})")
    if scalar.dtype == "i32":
        return Field(name, number, "Integers", f"integers({number})")
    return Field(name, number, "ingot::Tensor", f"vector({number}, DType::{scalar.dtype})")


def parse_table(body: str, object_api: str) -> list[Field]:
    """Each field has one accessor. The ones that only vectors have besides are skipped."""
    return [
        parse_field(method, bool(index), code, object_api)
        for method, index, code in re.findall(r"def (\w+)\(self(, j)?\):((?:\n {8}.*)+)", body)
        if not re.search(r"GetVectorAsNumpy|VectorLen|return o == 0", code)
    ]


def write_enum(name: str, values: dict[str, int]) -> Iterator[str]:
    yield f"enum class {name} : std::int64_t {{"
    yield from (f"  {label} = {value}," for label, value in values.items())
    yield "};"
    yield f"inline std::string to_string({name} value) {{\n  switch (value) {{"
    yield from (f'    case {name}::{label}: return "{label}";' for label in values)
    yield "  }\n  return std::to_string(static_cast<std::int64_t>(value));\n}"


def write_table(name: str, fields: list[Field]) -> Iterator[str]:
    names = {field.id: field.name for field in fields}
    labels = [f'"{names.get(number, "")}"' for number in range(max(names, default=-1) + 1)]
    yield f"struct {name} : Table {{"
    yield f"  static constexpr std::array<std::string_view, {len(labels)}> field_names{{"
    yield f"      {', '.join(labels)}}};"
    yield "  static constexpr TableType table_type{field_names};"
    yield from (f"  {each.type} {each.name}() const {{ return Table::{each.read}; }}" for each in fields)
    yield "};"


def write_union(name: str, members: dict[str, int]) -> Iterator[str]:
    tables = {number: f"&{table}::table_type" for table, number in members.items()}
    yield f"inline constexpr std::array<const TableType*, {max(tables) + 1}> {name}_members{{"
    yield from (f"    {tables.get(number, 'nullptr')}," for number in range(max(tables) + 1))
    yield "};"


def write_header(source: str) -> Iterator[str]:
    _, *parts = re.split(r"\nclass (\w+)\(object\):", source)
    classes = dict(zip(parts[::2], parts[1::2], strict=True))
    definitions: dict[str, Iterator[str]] = {}
    needs: dict[str, list[str]] = {}
    for name, body in classes.items():
        values = {label: int(value) for label, value in re.findall(r"\n {4}(\w+) = (-?\d+)(?=\n)", body)}
        if "__slots__" in body:
            fields = parse_table(body, classes[f"{name}T"])
            definitions[name] = write_table(name, fields)
            needs[name] = [field.needs for field in fields if field.needs]
        elif f"def {name}Creator(" in body:
            del values["NONE"]
            definitions[name], needs[name] = write_union(name, values), list(values)
        elif values:
            definitions[name], needs[name] = write_enum(name, values), []

    yield "// Generated by cmake/tflite_schema.py.\n#pragma once\n\n#include <array>\n"
    yield '#include "frontend/tflite/flatbuffer.hpp"\n\nnamespace ingot::tflite::schema {\n'
    for name in TopologicalSorter(needs).static_order():
        yield from definitions[name]
    yield "\n}  // namespace ingot::tflite::schema"


if __name__ == "__main__":
    print("\n".join(write_header(Path(sys.argv[1]).read_text())))
