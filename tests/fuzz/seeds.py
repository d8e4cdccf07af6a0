"""Writes small valid files for the fuzzer to start from: seeds.py FOLDER."""

import re
import sys
from pathlib import Path

import gguf
import ingot
import numpy as np
from onnx.backend.test.loader import load_model_tests

TESTS = Path(__file__).parents[1]


def write_ggufs(folder):
    """Writes a file for each ggml type, with a vocabulary and a few kinds of metadata."""
    folder.mkdir(parents=True, exist_ok=True)
    for kind, (_, block_bytes) in gguf.GGML_QUANT_SIZES.items():
        writer = gguf.GGUFWriter(folder / kind.name, "llama")
        writer.add_custom_alignment(16)
        writer.add_rope_freq_base(1e4)
        writer.add_array("llama.nested", [[True], [0.5, 2.0]])
        writer.add_uint16("split.count", 1)
        writer.add_tokenizer_model(["gpt2", "llama"][kind % 2])
        writer.add_token_list(["<|im_end|>", "<0x0A>", "▁é", "ĠÃ©"])
        writer.add_token_types([3, 6, 4, 1])
        writer.add_eos_token_id(0)
        writer.add_tensor("norm", np.ones(4, np.float16))
        writer.add_tensor("experts", np.ones((2, 1, block_bytes), np.uint8), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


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
    write_ggufs(folder / "gguf")
    (folder / "npy").mkdir(exist_ok=True)
    for dtype in ["?", "i1", "<u2", ">i4", "<f2", ">f8"]:
        for order in "CF":
            np.save(folder / "npy" / f"{np.dtype(dtype).name}{order}", np.ones((2, 3), dtype, order))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
