"""Checks what Ingot declares of CUDA, cuBLASLt, cuDNN and NVRTC against NVIDIA's own headers.

    check_headers.py OLDEST-PREFIX NEWER-PREFIX...

Ingot's sources name each symbol that they look up, and their comments name each constant, structure and
field. This turns those into static assertions, and compiles them with each installation's headers.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[3]
CUDA = ROOT / "src/runtime/cuda"
NVRTC = ROOT / "src/backend/gpu/device_code.cpp"
# By the stem of their files: the namespace, and the library whose symbols NVIDIA lists in a stub.
INTERFACES = {
    "api": ("ingot::runtime::cuda", "libcuda.so"),
    "cublas_api": ("ingot::runtime::cuda::cublas", "libcublasLt.so"),
    "cudnn_api": ("ingot::runtime::cuda::cudnn", None),
}


def functions_in(source: str) -> list[tuple[str, str]]:
    """The members of a table, and the symbols that fill them."""
    found = re.findall(r'(\w+)(?:\)\([^;]*\))? =\s+find\("(\w+)"\)', source)
    assert len(found) == source.count('find("') > 0
    return found


def assertions_on_data(header: str) -> Iterator[str]:
    """A constant or a field whose comment names nothing of NVIDIA's is an error."""
    for name, theirs in re.findall(r"^inline constexpr [\w:]+ (\w+) = .*;(?: +// (\w+))?", header, re.M):
        yield f"static_assert({name} == {theirs});"
    for name, body in re.findall(r"^enum (?:class )?(\w+) .*?\{\n(.*?)^\};", header, re.M | re.S):
        for member, theirs in re.findall(r"^  (\w+) = \d+,(?: +// (\w+))?", body, re.M):
            yield f"static_assert(static_cast<int>({name}::{member}) == {theirs});"
    for name, other, body in re.findall(r"^struct (\w+) \{ +// (\w+)\n(.*?)^\};", header, re.M | re.S):
        yield f"static_assert(sizeof({name}) == sizeof({other}) && alignof({name}) == alignof({other}));"
        for field, theirs in re.findall(r"^  [^/\n]* (\w+);(?: +// (\w+))?", body, re.M):
            yield f"static_assert(offsetof({name}, {field}) == offsetof({other}, {theirs}));"


def check(prefix: Path, is_oldest: bool) -> None:
    target = prefix / "targets/x86_64-linux"
    nvrtc = NVRTC.read_text()
    [nvrtc_table] = re.findall(r"^struct Nvrtc : .*?^\};", nvrtc, re.M | re.S)
    tables = [("Nvrtc", "libnvrtc.so", functions_in(nvrtc))]
    lines = ['#include "signatures.hpp"', '#include "runtime/system/shared_library.hpp"']
    lines += ["namespace runtime = ingot::runtime;", nvrtc_table]
    for stem, (namespace, stub) in INTERFACES.items():
        tables.append((f"{namespace}::Api", stub, functions_in((CUDA / f"{stem}.hpp").read_text())))
        lines += [f'#include "runtime/cuda/{stem}.hpp"', f"namespace {namespace} {{"]
        lines += [*assertions_on_data((CUDA / f"{stem}.hpp").read_text()), "}"]

    for table, stub, functions in tables:
        if stub:
            exported = subprocess.check_output(["nm", "-Dj", target / "lib/stubs" / stub], text=True)
            missing = {symbol for _, symbol in functions} - set(re.findall(r"^\w+", exported, re.M))
            assert not missing, f"{stub} lacks {missing}"
        for member, symbol in functions:
            lines.append(f"static_assert(is_called_alike<decltype({table}::{member}), decltype(&{symbol})>);")
            if is_oldest:  # A header hides a symbol that is out of date behind a macro.
                lines += [f"#ifdef {symbol}", f"#error {symbol} has a later version", "#endif"]

    folders = [ROOT / "src", Path(__file__).parent, prefix / "include", target / "include"]
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", "-w", "-x", "c++", "-"]
    subprocess.run(
        [*compiler, *(f"-I{each}" for each in folders)], input="\n".join(lines), text=True, check=True
    )
    print(f"{prefix.name}: {sum(line.startswith('static_assert') for line in lines)} declarations agree")


if __name__ == "__main__":
    for number, argument in enumerate(sys.argv[1:]):
        check(Path(argument), is_oldest=number == 0)
