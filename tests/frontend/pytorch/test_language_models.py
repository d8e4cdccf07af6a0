"""A small random model of each architecture gives the logits of transformers, from a folder and from GGUF."""

import json
import math
import re
import subprocess

import gguf
import ingot
import numpy as np
import pytest
import safetensors.numpy
import torch
import transformers

from tests.helpers.paths import ROOT

SIZES = {
    "vocab_size": 100,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
PROMPT, LENGTH = 19, 24
TOKENS = np.random.default_rng(0).integers(3, 100, LENGTH).tolist()

LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}
ALTERNATING = ["sliding_attention", "full_attention"]
GEMMA = {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 5}
EXPERTS = {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 32}


def longrope(original):
    """Phi-3's scaling, over three quarters of each head."""
    factors = {"short_factor": [1, 1.1, 1.2, 1.5, 2, 3], "long_factor": [1.5, 2, 4, 6, 9, 12]}
    return {
        "partial_rotary_factor": 0.75,
        "original_max_position_embeddings": original,
        "rope_scaling": {"type": "longrope", **factors},
    }


# Each is a model type, and the rest of config.json. GGUF can express these.
MODELS = {
    "llama": ("llama", {}),
    "llama with biases": ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 24}),
    "llama 3": ("llama", {"rope_theta": 500, "rope_scaling": LLAMA3, "tie_word_embeddings": True}),
    "mistral": ("mistral", {"sliding_window": 6, "rope_scaling": {"type": "linear", "factor": 2.5}}),
    "smollm3": ("smollm3", {"num_hidden_layers": 4}),
    "qwen2 with yarn": ("qwen2", {"rope_theta": 100.0, "rope_scaling": YARN}),
    "qwen3": ("qwen3", {"head_dim": 32, "rms_norm_eps": 1e-2}),
    "qwen3_moe": ("qwen3_moe", EXPERTS | {"norm_topk_prob": True, "mlp_only_layers": [0]}),
    "gemma3_text": (
        "gemma3_text",
        GEMMA | {"num_hidden_layers": 6, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    ),
    "phi3": ("phi3", {"sliding_window": 7}),
    "longrope": ("phi3", longrope(32)),
}
VARIANTS = {
    "dynamic scaling": ("llama", {"rope_scaling": {"type": "dynamic", "factor": 2.0}, "hidden_act": "gelu"}),
    "smollm3 with windows": (
        "smollm3",
        {"use_sliding_window": True, "sliding_window": 4, "no_rope_layers": [0, 1], "hidden_act": "relu"},
    ),
    "yarn's options": (
        "llama",
        {
            "rope_theta": 50,
            "rope_scaling": YARN
            | {"beta_fast": 4, "beta_slow": 0.5, "mscale": 2, "mscale_all_dim": 0.7, "truncate": False},
        },
    ),
    "qwen2 with windows": (
        "qwen2",
        {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1},
    ),
    "qwen3 with windows": (
        "qwen3",
        {"use_sliding_window": True, "sliding_window": 4, "layer_types": ALTERNATING, "attention_bias": True},
    ),
    "raw shares": ("qwen3_moe", EXPERTS | {"decoder_sparse_step": 2, "num_experts_per_tok": 3}),
    "gemma's options": (
        "gemma3_text",
        GEMMA
        | {"layer_types": ALTERNATING, "query_pre_attn_scalar": 20, "final_logit_softcapping": 3.0}
        | {"rope_theta": 300.0, "rope_local_base_freq": 40.0},
    ),
}


def random_model(kind, settings):
    config = transformers.AutoConfig.for_model(kind, **json.loads(json.dumps(SIZES | settings)))
    return randomized(transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager"))


def randomized(model):
    """Draws all weights afresh, since transformers starts with small matrices, unit norms and zero biases."""
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        is_scale = "norm" in name and "gemma" not in model.config.model_type
        weight.data.normal_(1.0 * is_scale, weight.shape[-1] ** -0.5 if weight.ndim > 1 else 0.3)
    return model.eval()


def save_folder(model, folder, config=None):
    """Saves the model, with `config` in place of the config.json that transformers writes in full."""
    model.save_pretrained(folder)
    if config is not None:
        (folder / "config.json").write_text(
            json.dumps({"model_type": model.config.model_type} | SIZES | config)
        )
    return folder


GGUF_ARCHITECTURES = {"mistral": "llama", "qwen3_moe": "qwen3moe", "gemma3_text": "gemma3"}


def add_rotary_embedding(writer, model):
    rope = model.config.rope_parameters
    if "sliding_attention" in rope:
        writer.add_rope_freq_base_swa(rope["sliding_attention"]["rope_theta"])
        rope = rope["full_attention"]
    writer.add_rope_freq_base(rope["rope_theta"])
    if "original_max_position_embeddings" in rope:
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    if rope["rope_type"] in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(rope["factor"])
    if rope["rope_type"] == "llama3":
        scaled = model.model.rotary_emb.inv_freq.numpy()
        plain = rope["rope_theta"] ** -np.linspace(0, 1, len(scaled), endpoint=False)
        writer.add_tensor("rope_freqs.weight", np.float32(plain / scaled))
    if rope["rope_type"] == "longrope":
        writer.add_rope_dimension_count(2 * len(rope["short_factor"]))
        writer.add_rope_scaling_attn_factors(model.model.rotary_emb.attention_scaling)
        for kind in ("short", "long"):
            writer.add_tensor(f"rope_factors_{kind}.weight", np.float32(rope[f"{kind}_factor"]))


def gguf_tensors(model, architecture):
    """Yields the tensors as llama.cpp's converter changes them, by their names in transformers."""
    for name, parameter in model.named_parameters():
        weight = parameter.detach().numpy()
        if architecture in ("llama", "smollm3") and re.search("[qk]_proj", name):
            halves = weight.reshape(-1, 2, model.model.layers[0].self_attn.head_dim // 2, *weight.shape[1:])
            weight = halves.swapaxes(1, 2).reshape(weight.shape)
        if name.endswith("experts.gate_up_proj"):
            for half, stack in zip(("gate", "up"), np.split(weight, 2, axis=1), strict=True):
                yield name.replace("gate_up_proj", f"{half}_proj.weight"), stack.copy()
        elif name.endswith("experts.down_proj"):
            yield f"{name}.weight", weight
        else:
            yield name, weight + 1 if architecture == "gemma3" and "norm" in name else weight


def save_gguf(model, path, metadata=None):
    """`metadata` adds keys, which lack the architecture's prefix, or with None removes them."""
    config = model.config
    architecture = GGUF_ARCHITECTURES.get(config.model_type, config.model_type)
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_string("someone.note", "Keys without the architecture's prefix only describe the file.")
    writer.add_tokenizer_model("none")
    for key, add in {
        "vocab_size": writer.add_vocab_size,
        "num_hidden_layers": writer.add_block_count,
        "max_position_embeddings": writer.add_context_length,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "head_dim": lambda depth: (writer.add_key_length(depth), writer.add_value_length(depth)),
        "no_rope_layers": lambda flags: writer.add_array(
            f"{architecture}.attention.rope_pattern", [*map(bool, flags)]
        ),
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "sliding_window": writer.add_sliding_window,
        "num_experts": writer.add_expert_count,
        "num_experts_per_tok": writer.add_expert_used_count,
        "moe_intermediate_size": writer.add_expert_feed_forward_length,
    }.items():
        if getattr(config, key, None) is not None:
            add(getattr(config, key))
    add_rotary_embedding(writer, model)
    for key, value in (metadata or {}).items():
        if value is None:
            del writer.kv_data[0][f"{architecture}.{key}"]
        else:
            writer.add_key_value(f"{architecture}.{key}", value, gguf.GGUFValueType.get_type(value))
    code = next(code for code, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    names = gguf.get_tensor_name_map(code, config.num_hidden_layers)
    dense_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    names.mapping = dense_names.mapping | names.mapping  # for the dense layers of a mixture
    for name, weight in gguf_tensors(model, architecture):
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def check(model, source, tolerance=1e-4, **options):
    with torch.no_grad():
        expected = model(torch.tensor([TOKENS])).logits[0].numpy()
    assert expected.std(axis=0).min() > 0.1, "the logits hardly depend on the tokens"
    loaded = ingot.LanguageModel(source, **options)
    sequence = loaded.start()
    logits = [
        *sequence.feed(TOKENS[:PROMPT], all_logits=True),
        *(sequence.feed([t]) for t in TOKENS[PROMPT:]),
    ]
    np.testing.assert_allclose(logits, expected, rtol=0, atol=tolerance)
    np.testing.assert_array_equal(logits, loaded.start().feed(TOKENS, all_logits=True))


@pytest.mark.parametrize("name", MODELS | VARIANTS)
def test_folder(name, tmp_path, monkeypatch):
    """Both the short config.json, which has the old spellings, and the full one give the logits."""
    monkeypatch.setenv("INGOT_CACHE", "1")  # so that they share their code
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    kind, settings = (MODELS | VARIANTS)[name]
    model = random_model(kind, settings)
    check(model, save_folder(model, tmp_path / "short", settings))
    check(model, save_folder(model, tmp_path / "full"))


@pytest.mark.parametrize("name", MODELS)
def test_gguf(name, tmp_path):
    model = random_model(*MODELS[name])
    check(model, save_gguf(model, tmp_path / "model.gguf"))


def test_early_gguf_scaling(tmp_path):
    model = random_model(*MODELS["mistral"])
    early = {"rope.scaling.type": None, "rope.scaling.factor": None, "rope.scale_linear": 2.5}
    check(model, save_gguf(model, tmp_path / "model.gguf", early))


def test_yarns_attn_factor_is_a_multiplier(tmp_path):
    """DeepSeek-R1-0528-Qwen3-8B cancels the sharpening in this way. Transformers has another key for that."""
    cancelling = 1 / (1 + 0.1 * math.log(YARN["factor"]))
    model = random_model("qwen3", {"head_dim": 16, "rope_scaling": YARN | {"attention_factor": 1.0}})
    config = {"head_dim": 16, "rope_scaling": YARN | {"attn_factor": cancelling}}
    check(model, save_folder(model, tmp_path, config))
    for key, value in [
        ("attn_factor", cancelling),
        ("yarn_attn_factor", cancelling),
        ("yarn_attn_factor", 1.0),
    ]:
        check(model, save_gguf(model, tmp_path / "model.gguf", {f"rope.scaling.{key}": value}))


def test_mistral_with_windows_in_some_layers(tmp_path):
    """Ministral 8B calls itself Mistral, and transformers tells it by its layer_types."""
    settings = {"head_dim": 16, "sliding_window": 4, "layer_types": ALTERNATING}
    model = random_model("ministral", settings)
    check(model, save_folder(model, tmp_path, settings | {"model_type": "mistral"}))


def test_ollamas_gemma_with_a_vision_tower_is_refused(tmp_path):
    path = save_gguf(
        random_model("gemma3_text", GEMMA), tmp_path / "model.gguf", {"mm.tokens_per_image": 256}
    )
    with pytest.raises(ingot.Error, match="tokens_per_image"):
        ingot.LanguageModel(path)


LLAMA_CPP_LOGITS = """
import sys, pathlib, numpy
from bench.engines.llama_cpp import LlamaCpp
engine = LlamaCpp(pathlib.Path(sys.argv[1]), 1, flash_attention=False, cache_dtype="f32")
numpy.save(sys.argv[1], engine.all_logits([int(token) for token in sys.argv[2:]]))
"""
# llama.cpp has no sliding window for these, and no dense layers among experts.
WITHOUT_EXTRAS = {
    "mistral": {"sliding_window": None},
    "phi3": {"sliding_window": None},
    "qwen3_moe": {"mlp_only_layers": []},
}


@pytest.mark.long
@pytest.mark.parametrize("name", MODELS)
def test_llama_cpp_reads_gguf_in_the_same_way(name, tmp_path):
    """llama.cpp is in the other Python environment. It looks GELU up in a table of f16 values."""
    kind, settings = MODELS[name]
    path = save_gguf(random_model(kind, settings | WITHOUT_EXTRAS.get(name, {})), tmp_path / "model.gguf")
    subprocess.run(
        [ROOT / ".venv/bin/python", "-c", LLAMA_CPP_LOGITS, path, *map(str, TOKENS)], cwd=ROOT, check=True
    )
    logits = ingot.LanguageModel(path, context=64).start().feed(TOKENS, all_logits=True)
    np.testing.assert_allclose(logits, np.load(f"{path}.npy"), rtol=0, atol=1e-2 if "gemma" in name else 1e-4)


def test_experts_as_mlx_stores_them(tmp_path):
    model = random_model(*MODELS["qwen3_moe"])
    stored = {
        name.replace("experts", "switch_mlp"): weight for name, weight in gguf_tensors(model, "qwen3moe")
    }
    safetensors.numpy.save_file(stored, save_folder(model, tmp_path) / "model.safetensors")
    check(model, tmp_path)


def test_experts_in_one_tensor(tmp_path):
    model = random_model(*MODELS["qwen3_moe"])
    model.save_pretrained(tmp_path, save_original_format=False)
    check(model, tmp_path)


@pytest.mark.parametrize("is_original", [True, False])
def test_gemma_with_a_vision_tower(is_original, tmp_path):
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.Gemma3Config(
        text_config=SIZES | GEMMA | {"layer_types": ALTERNATING}, vision_config=vision, mm_tokens_per_image=4
    )
    config.hidden_size = SIZES["hidden_size"]  # as trainers set it
    model = randomized(transformers.Gemma3ForConditionalGeneration(config))
    model.save_pretrained(tmp_path, save_original_format=is_original)
    check(model, tmp_path)


def test_longrope_follows_the_context(tmp_path):
    """The prompt is longer than the original context, so transformers takes the long factors."""
    model = random_model("phi3", longrope(16))
    for source in save_folder(model, tmp_path), save_gguf(model, tmp_path / "model.gguf"):
        assert ingot.LanguageModel(source).context == 16
        check(model, source, context=64)


def test_quantized_experts(tmp_path):
    """All experts are chosen, since rounding may change a choice."""
    model = random_model("qwen3_moe", EXPERTS | {"num_experts_per_tok": 6})
    check(model, save_folder(model, tmp_path), tolerance=0.2, precision="w8a8")


def test_the_manuals_architecture(tmp_path):
    manual = (ROOT / "docs/reference/architectures.md").read_text()
    (tmp_path / "granite.graph").write_text(re.findall("```graph\n([^`]*)```", manual)[0])
    multipliers = {"embedding_multiplier": 12, "attention_multiplier": 0.1, "residual_multiplier": 0.22}
    model = random_model("granite", multipliers | {"logits_scaling": math.sqrt(2)})
    check(model, save_folder(model, tmp_path), architecture=tmp_path / "granite.graph")
