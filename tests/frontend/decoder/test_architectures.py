"""What an architecture accepts and refuses. frontend/pytorch/test_language_models.py compares the logits."""

import re

import ingot
import numpy as np
import pytest

from tests.helpers.checkpoints import random_llama
from tests.helpers.paths import ROOT

TOKENS = [5, 9, 200, 31]


def small_llama(**settings):
    return random_llama(hidden_size=64, intermediate_size=96, **settings)


def refusal(source, **options):
    with pytest.raises(ingot.Error) as error:
        ingot.LanguageModel(source, **options)
    return str(error.value)


def check(stored, **options):
    logits = ingot.LanguageModel(stored.path, **options).start().feed(TOKENS, all_logits=True)
    np.testing.assert_allclose(logits, stored.logits(TOKENS), rtol=0, atol=1e-4)


def test_stray_settings_and_buffers_are_accepted(tmp_path):
    llama = small_llama(
        _name_or_path="somewhere",
        is_llama_config=True,
        rope_interleaved=False,
        pretraining_tp=2,
        unsloth_fixed=True,
        sliding_window=None,
        max_window_layers=2,
        layer_types=["full_attention"] * 2,
        keys_to_ignore_at_inference=["past_key_values"],
        tokenizer_padding_side="right",
        partial_rotary_factor=1,
        **{"transformers.js_config": {"kv_cache_dtype": {"fp16": "float16"}}},
    )
    llama.weights["model.layers.0.self_attn.rotary_emb.inv_freq"] = np.ones(8, np.float32)
    check(llama.write_folder(tmp_path))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"residual_multiplier": 0.22}, 'does not implement the setting "residual_multiplier" = 0.22'),
        ({"rope_interleaved": True}, '"rope_interleaved" = true'),
        ({"sliding_window": 4}, '"sliding_window" = 4'),
        ({"rope_scaling": {"type": "linear", "factor": 2, "offset": 1}}, '"rope_scaling.offset" = 1'),
        ({"rope_scaling": {"rope_type": "spiral"}}, '"rope_type" is "spiral", which is not implemented'),
        ({"rope_scaling": {"rope_type": "linear"}}, 'has no setting "rope_scaling.factor"'),
        (
            {"rope_scaling": {"type": "linear", "factor": 0}},
            '"rope_scaling.factor" is 0, but must be at least 1',
        ),
        ({"rope_theta": -1.5}, '"rope_theta" is -1.5, but must be at least 1'),
        ({"rms_norm_eps": -1.0}, '"rms_norm_eps" is -1, but must be at least 0'),
        ({"hidden_act": "mish"}, '"hidden_act" is "mish", which is not implemented'),
        ({"partial_rotary_factor": 0.5}, '"partial_rotary_factor" is 0.5, and only 1 is implemented'),
        ({"is_causal": False}, '"is_causal" is false, and only true is implemented'),
        ({"num_attention_heads": 0}, '"num_attention_heads" is 0, but must be at least 1'),
        ({"num_hidden_layers": "two"}, '"num_hidden_layers" is "two", but must be an integer'),
        ({"num_hidden_layers": 10**12}, 'has no tensor "model.layers.2.input_layernorm.weight"'),
        ({"num_hidden_layers": 1}, 'no use for the tensors "model.layers.1.input_layernorm.weight"'),
        ({"attention_bias": True}, 'has no tensor "model.layers.0.self_attn.q_proj.bias"'),
        (
            {"intermediate_size": 128},
            "gate_proj.weight\" has the shape [96, 64], but the model's settings call for [128, 64]",
        ),
        ({"vocab_size": 300}, 'embed_tokens.weight" has the shape [320, 64]'),
        ({"model_type": "mamba"}, '"mamba" is unknown; the known ones are gemma3, gemma3_text, llama'),
        ({"model_type": "decoder"}, "docs/reference/architectures.md"),
    ],
)
def test_refused_config(settings, message, tmp_path):
    llama = small_llama()
    llama.config |= settings
    assert message in refusal(llama.write_folder(tmp_path, tokenizer=False).path)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("llama.attention.clamp_kqv", '"attention.clamp_kqv" = 1'),
        ("prism.hadamard.version", "prism.hadamard"),
    ],
)
def test_refused_metadata(key, message, tmp_path):
    assert message in refusal(small_llama().write_gguf(tmp_path / "model.gguf", metadata={key: 1}).path)


def test_a_users_file_is_not_taken_for_a_built_in_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ingot").mkdir()
    (tmp_path / "ingot/llama.graph").write_text('ingot 1\nimport "ingot/llama.graph"')
    check(small_llama().write_folder(tmp_path), architecture="ingot/llama.graph")


def test_an_untied_model_needs_its_output_matrix(tmp_path):
    llama = small_llama()
    del llama.weights["lm_head.weight"]
    assert refusal(llama.write_folder(tmp_path).path).startswith('the model has no tensor "lm_head.weight"')


def test_dynamic_scaling_ends_with_the_models_context(tmp_path):
    stored = small_llama(rope_scaling={"type": "dynamic", "factor": 2.0}).write_folder(tmp_path)
    assert "longer than the model's, which is 256" in refusal(stored.path, context=257)


def test_the_manual_ignores_a_setting(tmp_path):
    manual = (ROOT / "docs/reference/architectures.md").read_text()
    (tmp_path / "lenient.graph").write_text(re.findall("```graph\n([^`]*)```", manual)[1])
    (tmp_path / "mine.graph").write_text('ingot 1\nimport "lenient.graph"')
    stored = small_llama(trained_by="me").write_folder(tmp_path)
    assert '"trained_by"' in refusal(stored.path)
    check(stored, architecture=tmp_path / "mine.graph")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('import "ingot/lama.graph"', 'no built-in file "ingot/lama.graph"; there are ingot/decoder.graph'),
        ("fn main(tokens) { tokens }", "main takes 1 argument, not 3"),
        ("fn main(t, p, wanted: i32[m]) { ones([m, 4]) }", "set_context"),
        ("fn main(t: i32[n], p, w) { set_context(8); ones([n, 4]) }", "must return f32[m, vocabulary]"),
    ],
)
def test_refused_file(text, message, tmp_path):
    file = tmp_path / "mine.graph"
    file.write_text(f'ingot 1\nlet _ = (ignore_settings("*"), ignore_weights("*"));\n{text}')
    assert message in refusal(small_llama().write_folder(tmp_path).path, architecture=file)
