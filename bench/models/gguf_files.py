"""The GGUF files of the suite `language`. llama.cpp quantizes all of them.

Run as a script, it makes the files that are timed, and prints their paths.
"""

import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (With it, safetensors reads bfloat16.)
import numpy as np
import safetensors.numpy

from bench.engines.llama_cpp import quantize
from bench.models.gguf_conversion import (
    Config,
    add_settings,
    add_tokenizer,
    gguf_name,
    row_order,
    weight_shapes,
    write_gguf_file,
)
from bench.models.inputs import Arrays
from bench.models.on_demand import made

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

# This is the shape of Llama 3.2 1B. The tokenizer is SmolLM2's, padded to this vocabulary.
LLAMA_1B: Config = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
    "tie_word_embeddings": True,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
# These are the least widths at which each row is whole blocks of a K-quant.
NARROW: Config = {
    **LLAMA_1B,
    "vocab_size": 1024,
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_attention_heads": 4,
    "num_key_value_heads": 1,
}


@cache
def smollm2_folder() -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(SMOLLM2, allow_patterns=["*config.json", "tokenizer.json", "model.*"]))


def add_smollm2_tokenizer(writer: gguf.GGUFWriter, config: Config) -> None:
    from tokenizers import Tokenizer

    folder = smollm2_folder()
    template = json.loads((folder / "tokenizer_config.json").read_text())["chat_template"]
    add_tokenizer(writer, config, Tokenizer.from_file(str(folder / "tokenizer.json")), "smollm", template)


def start_file(path: Path, config: Config, file_type: str) -> gguf.GGUFWriter:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType[file_type])
    add_settings(writer, config)
    return writer


def add_floats(writer: gguf.GGUFWriter, config: Config, weights: Arrays) -> None:
    for name, weight in weights.items():
        writer.add_tensor(gguf_name(name), weight[row_order(config, name, len(weight))].astype(np.float32))


def convert_smollm2(path: Path) -> None:
    folder = smollm2_folder()
    config = json.loads((folder / "config.json").read_text())
    writer = start_file(path, config, "ALL_F32")
    add_smollm2_tokenizer(writer, config)
    add_floats(writer, config, safetensors.numpy.load_file(folder / "model.safetensors"))
    write_gguf_file(writer)


def smollm2(format: str) -> Path:
    """The format is f32, or llama.cpp's name of a quantization, such as q4_0."""
    write = convert_smollm2 if format == "f32" else lambda path: quantize(smollm2("f32"), path, format)
    return made(f"smollm2-{format}.gguf", write)


def random_weight(name: str, shape: list[int], random: np.random.Generator) -> np.ndarray:
    """A token's embedding outweighs what a layer adds to it, so the logits depend on every token.

    The last norm has random signs. Otherwise the tied embeddings would always predict the last token again.
    """
    noise = random.standard_normal(shape, np.float32)
    if name == "model.norm.weight":
        return noise / 20
    if name == "model.embed_tokens.weight":
        return noise
    return noise / 50 if len(shape) > 1 else 1 + noise / 8


def write_narrow(layers: int, path: Path) -> None:
    config, random = {**NARROW, "num_hidden_layers": layers}, np.random.default_rng(0)
    floats = path.with_name("floats")
    writer = start_file(floats, config, "ALL_F32")
    writer.add_tokenizer_model("none")
    weights = {name: random_weight(name, shape, random) for name, shape in weight_shapes(config).items()}
    add_floats(writer, config, weights)
    write_gguf_file(writer)
    quantize(floats, path, "q4_k_m")


def narrow_llama(layers: int) -> Path:
    return made(f"llama-narrow-{layers}-q4_k_m.gguf", partial(write_narrow, layers))


def write_llama_1b(path: Path) -> None:
    """Quantizing a billion weights takes minutes. So each matrix is a random draw of the blocks of its twin
    in a narrow model with as many layers, and has the format that llama.cpp chose for that twin."""
    twins = {each.name: each for each in gguf.GGUFReader(narrow_llama(LLAMA_1B["num_hidden_layers"])).tensors}
    writer, random = start_file(path, LLAMA_1B, "MOSTLY_Q4_K_M"), np.random.default_rng(0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    add_smollm2_tokenizer(writer, LLAMA_1B)
    for name, shape in weight_shapes(LLAMA_1B).items():
        twin = twins[gguf_name(name)]
        if len(shape) == 1:
            writer.add_tensor(twin.name, random_weight(name, shape, random))
        else:
            elements, size = gguf.GGML_QUANT_SIZES[twin.tensor_type]
            blocks = random.choice(twin.data.reshape(-1, size), (shape[0], shape[1] // elements))
            writer.add_tensor(twin.name, blocks.reshape(shape[0], -1), raw_dtype=twin.tensor_type)
    write_gguf_file(writer)


def llama_1b() -> Path:
    return made("llama-1b-q4_k_m.gguf", write_llama_1b)


TIMED: dict[str, Callable[[], Path]] = {
    "smollm2-q4_0": partial(smollm2, "q4_0"),
    "smollm2-q8_0": partial(smollm2, "q8_0"),
    "llama-1b-q4_k_m": llama_1b,
}

if __name__ == "__main__":
    for make in TIMED.values():
        print(make())
