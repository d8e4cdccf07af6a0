"""Small random Llamas, written as Hugging Face folders and as GGUF files, with a reference forward pass.

stored = random_llama().write_gguf(tmp_path / "model.gguf", "q4_k")
expected = stored.logits([1, 2, 3])  # from the weights as the file at stored.path holds them
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import safetensors.numpy
import tokenizers

from bench.models.gguf_conversion import (
    add_settings,
    add_tokenizer,
    gguf_name,
    head_depth,
    row_order,
    weight_shapes,
    write_gguf_file,
)

FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
# The offsets of the f16 scales in a block of each format for which the package `gguf` has no quantizer.
SCALE_OFFSETS = {
    "q2_k": [80, 82],
    "q3_k": [108],
    "q4_k": [0, 2],
    "q5_k": [0, 2],
    "q6_k": [208],
    "iq4_nl": [0],
    "iq4_xs": [0],
}
FORMATS = [*FLOATS, "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "mxfp4", *SCALE_OFFSETS]

SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
ADDED_TOKEN = "<think>"
WORDS = [
    "user",
    "assistant",
    "system",
    "Hello",
    " world",
    " the",
    " and",
    " of",
    " is",
    "ing",
    "é",
    "日本",
    "🙂",
]
CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)


def tiny_tokenizer():
    """A byte-level BPE of three special tokens, the 256 bytes, the prefixes of WORDS and an added token."""
    byte_level = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    words = [byte_level.pre_tokenize_str(word)[0][0] for word in WORDS]
    merges = list({(word[:end], word[end]): None for word in words for end in range(1, len(word))})
    tokens = [*SPECIAL_TOKENS, *sorted(byte_level.alphabet()), *map("".join, merges)]
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE({token: i for i, token in enumerate(tokens)}, merges)
    )
    tokenizer.pre_tokenizer = byte_level
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    tokenizer.add_tokens([ADDED_TOKEN])
    return tokenizer


def ggml_type(format):
    return gguf.GGMLQuantizationType[format.upper()]


def random_blocks(format, shape, random, magnitude=1.0):
    """Returns a random tensor in a ggml format, as `gguf` takes it. `magnitude` is its root mean square."""
    if format not in SCALE_OFFSETS:
        return gguf.quantize(
            np.float32(magnitude) * random.standard_normal(shape, np.float32), ggml_type(format)
        )
    elements, size = gguf.GGML_QUANT_SIZES[ggml_type(format)]
    blocks = random.integers(0, 256, (np.prod(shape) // elements, size), np.uint8)
    scales = random.uniform(0.5, 1, (len(blocks), 1)) * random.choice([-1, 1], (len(blocks), 1))

    def set_scales(factor):
        for offset in SCALE_OFFSETS[format]:
            blocks[:, offset : offset + 2] = (factor * scales).astype(np.float16).view(np.uint8)

    set_scales(1)
    set_scales(magnitude / root_mean_square(gguf.dequantize(blocks[:1024], ggml_type(format))))
    return blocks.reshape(*shape[:-1], -1)


def root_mean_square(x, **axes):
    return np.sqrt(np.mean(np.square(x), **axes))


@dataclass
class Llama:
    config: dict
    weights: dict  # f32 arrays, by their names in transformers
    path: Path | None = None

    def write_folder(self, path, dtype="f32", shards=1, tokenizer=True):
        """Writes a Hugging Face folder, and returns the model with its weights as they are stored."""
        path.mkdir(parents=True, exist_ok=True)
        stored = {name: weight.astype(FLOATS[dtype]) for name, weight in self.weights.items()}
        files = [f"model-{i + 1:05}-of-{shards:05}.safetensors" for i in range(shards)]
        files = files if shards > 1 else ["model.safetensors"]
        weight_map = {name: files[i % shards] for i, name in enumerate(stored)}
        for file in files:
            tensors = {name: weight for name, weight in stored.items() if weight_map[name] == file}
            safetensors.numpy.save_file(tensors, path / file, {"format": "pt"})

        documents = {
            "config": self.config,
            "generation_config": {"eos_token_id": self.config["eos_token_id"]},
        }
        if shards > 1:
            documents["model.safetensors.index"] = {"metadata": {}, "weight_map": weight_map}
        if tokenizer:
            tiny_tokenizer().save(str(path / "tokenizer.json"))
            documents["tokenizer_config"] = {
                "tokenizer_class": "PreTrainedTokenizerFast",
                "chat_template": CHAT_TEMPLATE,
                "bos_token": SPECIAL_TOKENS[1],
                "eos_token": SPECIAL_TOKENS[2],
            }
        for name, document in documents.items():
            (path / f"{name}.json").write_text(json.dumps(document, indent=2))
        return replace(self, path=path, weights={name: w.astype(np.float32) for name, w in stored.items()})

    def write_gguf(self, path, format="f32", parts=1, tokenizer=True, metadata=None):
        """Writes a GGUF file as llama.cpp's converter would, and returns the model as it is stored.

        Vectors stay in f32. A format in SCALE_OFFSETS gets new random matrices of the same magnitude.
        """
        writer = gguf.GGUFWriter(
            path, "llama", split_max_tensors=-(-len(self.weights) // parts) * (parts > 1)
        )
        add_settings(writer, self.config)
        if tokenizer:
            add_tokenizer(writer, self.config, tiny_tokenizer(), "gpt-2", CHAT_TEMPLATE)
        for key, value in (metadata or {}).items():
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))

        random = np.random.default_rng(0)
        stored = {}
        for name, weight in self.weights.items():
            own_format = format if weight.ndim > 1 else "f32"
            rows = row_order(self.config, name, len(weight))
            if own_format in SCALE_OFFSETS:
                blocks = random_blocks(own_format, weight.shape, random, root_mean_square(weight))
            else:
                blocks = gguf.quantize(weight, ggml_type(own_format))
            stored[name] = gguf.dequantize(blocks, ggml_type(own_format))
            writer.add_tensor(gguf_name(name), blocks[rows], raw_dtype=ggml_type(own_format))
        first_part = writer.format_shard_names(path)[0]
        write_gguf_file(writer)
        return replace(self, path=first_part, weights=stored)

    def logits(self, tokens):
        """Returns f32[len(tokens), vocabulary], computed in f64."""
        config, depth, count = self.config, head_depth(self.config), len(tokens)
        angles = np.arange(count)[:, None] * config["rope_theta"] ** (-np.arange(0, depth, 2) / depth)
        mask = np.triu(np.full((count, count), -np.inf), 1)

        def normalize(x, name):
            rms = np.sqrt(np.mean(x * x, -1, keepdims=True) + config["rms_norm_eps"])
            return x / rms * self.weights[f"{name}.weight"]

        def linear(x, name):
            return x @ self.weights[f"{name}.weight"].T + self.weights.get(f"{name}.bias", 0)

        def heads(x, name):
            own = linear(x, name).reshape(count, -1, depth).swapaxes(0, 1)
            return own.repeat(config["num_attention_heads"] // len(own), 0)

        def rotate(x):
            turned = (x[..., : depth // 2] + 1j * x[..., depth // 2 :]) * np.exp(1j * angles)
            return np.concatenate([turned.real, turned.imag], -1)

        x = self.weights["model.embed_tokens.weight"][np.asarray(tokens)].astype(np.float64)
        for layer in (f"model.layers.{i}" for i in range(config["num_hidden_layers"])):
            y = normalize(x, f"{layer}.input_layernorm")
            query, key, value = (heads(y, f"{layer}.self_attn.{letter}_proj") for letter in "qkv")
            scores = rotate(query) @ rotate(key).mT / np.sqrt(depth) + mask
            scores = np.exp(scores - scores.max(-1, keepdims=True))
            mixed = scores / scores.sum(-1, keepdims=True) @ value
            x += linear(mixed.swapaxes(0, 1).reshape(count, -1), f"{layer}.self_attn.o_proj")
            y = normalize(x, f"{layer}.post_attention_layernorm")
            gate = linear(y, f"{layer}.mlp.gate_proj")
            x += linear(
                gate / (1 + np.exp(-gate)) * linear(y, f"{layer}.mlp.up_proj"), f"{layer}.mlp.down_proj"
            )
        head = "model.embed_tokens" if config["tie_word_embeddings"] else "lm_head"
        return linear(normalize(x, "model.norm"), head).astype(np.float32)

    def greedy(self, prompt, count):
        """Returns the `count` likeliest tokens after a prompt, in turn. No token ends the text."""
        tokens = list(prompt)
        for _ in range(count):
            tokens.append(int(self.logits(tokens)[-1].argmax()))
        return tokens[len(prompt) :]


def random_llama(seed=0, **settings):
    """Returns a Llama whose config.json has these settings. By default each row is whole blocks of 256."""
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": 320,
        "hidden_size": 256,
        "intermediate_size": 512,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
        "hidden_act": "silu",
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000.0,
        "rope_scaling": None,
        "tie_word_embeddings": False,
        "bos_token_id": 1,
        "eos_token_id": 2,
    } | settings
    llama = Llama(config, {})
    random = np.random.default_rng(seed)
    for name, shape in weight_shapes(config).items():
        noise = random.standard_normal(shape, np.float32)
        llama.weights[name] = noise * shape[1] ** -0.5 if len(shape) > 1 else 1 + noise / 8
    if not config["tie_word_embeddings"]:
        # The last token then matters as much as its context, so a greedy text does not repeat one token.
        llama.weights["model.embed_tokens.weight"] *= config["hidden_size"] ** 0.5
    return llama


def reciting(tokens, **settings):
    """Returns a Llama that follows each of these tokens with the next. Its layers add nothing."""
    llama = random_llama(**settings)
    for name, weight in llama.weights.items():
        weight[...] = 1 if weight.ndim == 1 else weight * ("embed" in name)
    llama.weights["lm_head.weight"][tokens[1:]] = llama.weights["model.embed_tokens.weight"][tokens[:-1]]
    return llama
