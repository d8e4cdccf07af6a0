"""The operators of optimised transformer exports, against ONNX Runtime."""

import numpy as np
import pytest

from tests.helpers.onnx_models import Case, Weight, assert_agrees, floats, integers


def fused(operator, *operands, **attributes):
    return Case(operator, *operands, domain="com.microsoft", **attributes)


def ids(*values):
    return np.array(values, np.int32)


def with_sum(case):
    case.node.output.extend(["", "", "sum"])
    return case


X, Y, Z = (floats(2, 3, 32, seed=seed) for seed in range(3))
SCALE, SHIFT = floats(32), floats(32, seed=1)
PROJECTION = (Weight(floats(32, 96) / 8), Weight(floats(96)))
FLAGS = ids([1, 1, 0], [1, 1, 1])
PAST = (floats(2, 2, 4, 16), floats(2, 2, 4, 16, seed=1))
ANGLES = (np.cos(floats(9, 8)), np.sin(floats(9, 8)))
GROUPED = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
TABLES = (floats(5, 32), floats(4, 32), floats(2, 32))

CASES = {
    "attention_lengths": fused("Attention", X, *PROJECTION, ids(2, 3), num_heads=2),
    "attention_flags": fused("Attention", X, *PROJECTION, FLAGS, None, floats(1, 2, 3, 3), num_heads=2),
    "attention_spans": fused("Attention", X, *PROJECTION, ids(3, 2, 1, 0), num_heads=2, symbolic=False),
    "attention_past": fused(
        "Attention", X, *PROJECTION, None, np.stack(PAST), num_heads=2, unidirectional=1, outputs=2
    ),
    "attention_sizes": fused("Attention", X, *PROJECTION, num_heads=2, qkv_hidden_sizes=[24, 24, 48]),
    "heads_masked": fused("MultiHeadAttention", X, Y, Z, floats(96), FLAGS, num_heads=2, scale=0.1),
    "heads_past": fused(
        "MultiHeadAttention", X, Y, Z, None, None, None, *PAST, num_heads=2, unidirectional=1, outputs=3
    ),
    "heads_cross": fused("MultiHeadAttention", X, *PAST, num_heads=2),
    "grouped_prompt": fused(
        "GroupQueryAttention",
        floats(2, 3, 64),
        Y,
        Z,
        None,
        None,
        ids(2, 2),
        ids(3),
        local_window_size=2,
        **GROUPED,
    ),
    "grouped_step": fused(
        "GroupQueryAttention",
        *(floats(2, 1, 128), None, None, *PAST, ids(4, 2), ids(5), *ANGLES),
        do_rotary=1,
        softcap=2.0,
        **GROUPED,
    ),
    "rotary": fused("RotaryEmbedding", X, integers(2, 3, low=0, high=9), *ANGLES, interleaved=1),
    "rotary_offset": fused(
        "RotaryEmbedding", X, np.array([2]), *ANGLES, num_heads=1, rotary_embedding_dim=16
    ),
    "skip_norm": with_sum(fused("SkipLayerNormalization", X, Y, SCALE, SHIFT, floats(32, seed=2))),
    "skip_rms_norm": with_sum(fused("SkipSimplifiedLayerNormalization", X, Y, SCALE, SHIFT)),
    "rms_norm": Case("SimplifiedLayerNormalization", X, SCALE),
    "embedding": fused(
        "EmbedLayerNormalization", FLAGS * 4, 1 - FLAGS, *TABLES, SCALE, SHIFT, FLAGS, outputs=3
    ),
    "gelu": fused("Gelu", X),
    "bias_gelu": fused("BiasGelu", X, SHIFT),
    "fast_gelu": fused("FastGelu", X, SHIFT),
    "quick_gelu": fused("QuickGelu", X),
    "matmul": fused(
        "FusedMatMul", floats(4, 2, 3), floats(2, 5, 4), transA=1, transBatchA=1, transB=1, alpha=0.5
    ),
}


@pytest.mark.parametrize(("name", "form"), [(name, form) for name in CASES for form in CASES[name].forms])
def test_agrees_with_onnx_runtime(name, form):
    model, feed = CASES[name].build(form)
    for unnamed in [output for output in model.graph.output if not output.name]:
        model.graph.output.remove(unnamed)
    assert_agrees(model, "cpu", feed)
