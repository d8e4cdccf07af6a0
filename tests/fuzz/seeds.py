"""Writes small valid files for the fuzzer to start from: seeds.py FOLDER."""

import re
import sys
from pathlib import Path

import ingot
import numpy as np
from onnx.backend.test.loader import load_model_tests

TESTS = Path(__file__).parents[1]


def main(folder):
    def write(reader, name, data):
        (folder / reader).mkdir(parents=True, exist_ok=True)
        if len(data) < 4096 or reader in ["ingot", "tflite"]:
            (folder / reader / name).write_bytes(data)

    cases = [case for case in load_model_tests(kind="node") if len(case.model.graph.node) == 1]
    for case in {case.model.graph.node[0].op_type: case for case in cases}.values():
        write("onnx", case.name, case.model.SerializeToString())
        try:
            write("graph", case.name, str(ingot.read(case.model)).encode())
        except ingot.Error:
            continue
    for path in [*TESTS.rglob("*.graph"), *TESTS.rglob("*.ingot"), *TESTS.rglob("*.tflite")]:
        write(path.suffix[1:], path.name, path.read_bytes())
    for number, text in enumerate(
        re.findall("```graph\n([^`]*)", (TESTS.parent / "docs/reference/language.md").read_text())
    ):
        write("graph", f"manual{number}", text.encode())
    (folder / "npy").mkdir(exist_ok=True)
    for dtype in ["?", "i1", "<u2", ">i4", "<f2", ">f8"]:
        for order in "CF":
            np.save(folder / "npy" / f"{np.dtype(dtype).name}{order}", np.ones((2, 3), dtype, order))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
