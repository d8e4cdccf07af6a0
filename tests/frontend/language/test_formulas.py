"""Index notation, against NumPy."""

import json
import re

import ingot
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view as windows

from tests.helpers.command import output_of
from tests.helpers.onnx_models import assert_same, floats, integers

A, B, C = floats(5, 7), floats(7, 3), floats(3, 7)
U, V = floats(7), floats(3)
SQUARE = floats(5, 5)
IMAGE, TAPS = floats(2, 9, 8, 4), floats(3, 2, 4, 5)
IDS = integers(5, low=-3, high=3)
PATCHES = windows(IMAGE, (3, 2), (1, 2))
I, J = np.ogrid[:5, :7]  # noqa: E741

# The type of each input, and its value.
INPUTS = {
    "a": ("f32[m, d]", A),
    "b": ("f32[e, 3]", B),
    "c": ("f32[3, d]", C),
    "u": ("f32[d]", U),
    "v": ("f32[3]", V),
    "square": ("f32[m, m]", SQUARE),
    "image": ("f32[batch, height, width, 4]", IMAGE),
    "taps": ("f32[3, 2, 4, 5]", TAPS),
    "ids": ("i64[m]", IDS),
}

# A formula, the contractions that it becomes, and its value.
FORMULAS = [
    ("y[i, j] += a[i, k] * b[k, j]", "matmul", A @ B),
    ("y[j, i] += c[j, k] * a[i, k] * v[j] / 4", "matmul", C @ A.T * V[:, None] / 4),
    ("y[i, j] += relu(a[i, k] + u[k]) * b[k, j]", "matmul", np.maximum(A + U, 0) @ B),
    ("y[i, l] += a[i, k] * b[k, j] * c[j, l]", "matmul matmul", A @ B @ C),
    ("y[i] += a[i, k] * b[k, j] * v[j]", "", A @ B @ V),
    ("y[i, j] = u[i] * v[j]", "", np.outer(U, V)),
    ("y[] += square[i, i]", "", np.trace(SQUARE)),
    ("y[i, j] += (a[i, k] - c[j, k]) ** 2", "", ((A[:, None] - C) ** 2).sum(2)),
    ("y[i, j] min= a[i, k] + b[k, j]", "", (A[:, :, None] + B).min(1)),
    ("y[j] *= a[i, j]", "", A.prod(0)),
    ("y[i] = u[i + 1] - u[i]", "", np.diff(U)),
    ("y[i] = u[d - 1 - 2 * i]", "", U[::-2]),
    ("y[i, j] = u[3 * i + j] where j in 0:3", "", U[:6].reshape(2, 3)),
    ("y[i] += u[i + 1 + r] * r where r in -1:2", "", U[2:] - U[:-2]),
    ("y[i] += a[i, -1] where r in 0:3", "", 3 * A[:, -1]),
    ("y[i, j] = v[i] where j in 2:4", "", np.stack([V, V], 1)),
    ("y[i, j] = if j <= i { a[i, j] } else { cast(i - j, f32) }", "", np.where(J <= I, A, I - J)),
    ("y[i] = u[i / 2] + u[(i + 5) % d] where i in 0:2 * d", "", U.repeat(2) + np.roll(np.tile(U, 2), -5)),
    ("y[i, j] = c[ids[i], j]", "", C[IDS]),
    # A built-in function does not capture an index, and can still be called or passed in a subscript.
    ("y[i] += unroll * u[i + unroll] * v[unroll]", "", windows(U, 3) @ (V * np.arange(3))),
    ("y[] += u[minimum(static, 1)] * v[static]", "", U[[0, 1, 1]] @ V),
    ("y[] += square[causal_attention, 4 - causal_attention]", "", np.trace(SQUARE[:, ::-1])),
    ("y[i] = v[(fn(f) => f(ids[i] + 1))(absolute) % 3]", "", V[abs(IDS + 1) % 3]),
    ("y[i] = a[i, ids[i]]", "", A[range(5), IDS]),
    ("y[i, j] = square[ids[j], ids[i] + 1]", "", SQUARE[IDS, IDS[:, None] + 1]),
    (
        "y[i] += silu(a[i, k]) * softmax(u, axis = 0)[k]",
        "",
        A / (1 + np.exp(-A)) @ np.exp(U) / np.exp(U).sum(),
    ),
    ("y[i] += u[i + k] * v[k]", "", np.correlate(U, V)),
    ("y[i] = if i > 0 { u[(i - 1) / 2] } else { u[(i - 1) % d] } where i in 0:4", "", U[[-1, 0, 0, 1]]),
    (
        "fn soft(x) { x / (1 + absolute(x)) } y[i] += soft(a[i, k] - u[k])",
        "",
        ((A - U) / (1 + abs(A - U))).sum(1),
    ),
    (
        "y[n, h, w, f] += image[n, 2 * h + r, w + s, k] * taps[r, s, k, f]",
        "conv",
        np.einsum("nhwkrs,rskf->nhwf", PATCHES[:, ::2], TAPS),
    ),
    (
        "y[n, k, h] += taps[r, 0, k, 1] * image[n, h + 2 * r + 1, 3, k]",
        "conv",
        np.einsum("nhkr,rk->nkh", windows(IMAGE[:, 1:, 3], 5, 1)[..., ::2], TAPS[:, 0, :, 1]),
    ),
    (
        "y[n, h, w, k] max= image[n, h + r, 2 * w + s, k] where r in 0:3, s in 0:2",
        "",
        PATCHES[:, :, ::2].max((4, 5)),
    ),
]


def program_of(formula, result="y"):
    """The program, and its inputs."""
    names = [name for name in INPUTS if re.search(rf"\b{name}\b", formula)]
    parameters = ", ".join(f"{name}: {INPUTS[name][0]}" for name in names)
    program = ingot.parse(f"ingot 1 fn main({parameters}) {{ {formula}; {result} }}")
    return program, {name: INPUTS[name][1] for name in names}


@pytest.mark.parametrize(("formula", "contractions", "expected"), FORMULAS, ids=[row[0] for row in FORMULAS])
def test_a_formula(formula, contractions, expected):
    program, feed = program_of(formula)
    assert re.findall(r"= (matmul|conv)\(", str(program)) == contractions.split()
    for target in ("interpreter", "cpu"):
        assert_same(ingot.compile(program, target=target)(*feed.values()), np.asarray(expected, np.float32))


def test_a_gradient_sums_over_the_windows_that_read_an_element():
    program, _ = program_of("y[] += u[i + k] * u[i] where k in 0:3, i in 0:d - 2")
    expected = np.convolve(U[:-2], np.ones(3, "f"))
    expected[:-2] += windows(U, 3).sum(1)
    assert_same(ingot.compile(ingot.grad(program, wrt=["u"]))(U)[1], expected)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y[i] = a[i, k]", 'index "k" is not on the left'),
        ("y[i, i] = v[i]", '"i"'),
        ("y[i, j] = v[i]", 'how far index "j" runs'),
        ("y[i] += v[i + k]", 'how far index "i" runs'),
        (
            "y[] += v[k] * taps[0, k, 0, 0]",
            'index "k" runs over 3 elements in v[k], but over 2 in taps[0, k, 0, 0]',
        ),
        ("y[i] = v[i - 1]", "v[i - 1] reads from -1"),
        ("y[i] = v[i] where i in 0:4", 'as index "i" takes 4 values'),
        ("y[i] += scale * v[i]", "scale is not defined"),
        ("y[i] = a[i]", "a[i] needs a subscript for each axis"),
        ("y[i] = v[i] * u", "not a scalar"),
        ("y[i] = sum(v[i] * u)", "a formula cannot compute"),
    ],
)
def test_a_formula_that_makes_no_sense_is_refused(formula, message):
    with pytest.raises(ingot.Error, match=re.escape(message)):
        program_of(formula)


def test_what_cannot_be_proved_is_checked_at_run_time():
    product = ingot.compile(program_of("y[i, j] += a[i, k] * b[k, j]")[0])
    for rows in (6, 8):
        with pytest.raises(ingot.Error, match='index "k" runs over'):
            product(A, floats(rows, 3))
    with pytest.raises(ingot.Error, match='as index "i" takes 4 values'):
        ingot.compile(program_of("y[i] = u[i] where i in 0:4")[0])(V)


def test_windows_that_do_not_fit_give_no_elements():
    pooled = ingot.compile(program_of("y[i] max= u[2 * i + k] where k in 0:4")[0])
    assert [len(pooled(floats(length))) for length in range(7)] == [0, 0, 0, 0, 1, 1, 2]
    differences = ingot.compile(program_of("y[i] = u[i + 2] - u[i]")[0])
    assert [len(differences(floats(length))) for length in range(4)] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    "formula",
    [
        "y[i, j] += (p[i, k] - q[j, k]) * (p[i, k] - q[j, k])",
        "y[j, i] min= exp(p[i, k]) + q[k, j] * 2",
        "y[i, j] += tanh(p[i, k] + q[j, k]) * q[0, k]",
        "y[i, j] max= if k < i { p[i, k] * q[k, j] } else { 0 }",
        "y[i, j] += p[i + r, j + s] * q[r, s] where r in 0:9, s in 0:9",
        "y[] += absolute(p[i, k] - q[j, k])",
        "y[i] += p[i, k] * q[k, j] * p[j, l] * q[l, i]",
    ],
)
def test_the_space_of_all_indices_is_never_stored(tmp_path, formula):
    path = tmp_path / "formula.graph"
    path.write_text(f"ingot 1 fn main(p: f32[100, 100], q: f32[100, 100]) {{ {formula}; y }}")
    assert json.loads(output_of(f"show {path} --json --threads 1"))["workspace_bytes"] < 8 * 100 * 100 * 4
