"""Sorts, selection and compaction, at the sizes where one algorithm gives way to another."""

import ingot
import numpy as np
import pytest

from tests.helpers.onnx_models import TARGETS, Case, assert_agrees, floats, integers

EVERY_TARGET = [*TARGETS, "x86-64-v2", "opencl"]


def stable_order(x, axis, descending):
    """NumPy sorts NaN last, and keeps ties in order. Sorting backwards keeps ties in a descending order."""
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def hard_rows(length):
    """Shuffled, sorted both ways, periodic, nearly constant, and full of ties and special values."""
    noise = floats(length)
    specials = np.float32([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45, -1e-45, 1, -1])
    return np.stack(
        [
            noise,
            np.sort(noise),
            -np.sort(noise),
            noise + np.float32(9) * (np.arange(length) % 16 == 3),
            np.where(noise > 2.5, noise, np.float32(-np.inf)),
            specials[integers(length, low=0, high=len(specials))],
        ]
    )


@pytest.mark.parametrize("target", EVERY_TARGET)
@pytest.mark.parametrize("descending", [False, True])
def test_top_k_is_the_start_of_a_stable_sort(descending, target):
    model, _ = Case("TopK", floats(1, 1), np.array([1]), largest=int(descending), outputs=2).build("symbolic")
    compiled = ingot.compile(model, target=target)
    for length in (1, 5, 31, 33, 65, 256, 257, 1301):
        x = hard_rows(length)
        order = stable_order(x, 1, descending)
        for k in {0, 1, min(3, length), length // 7, length // 4, length}:
            np.testing.assert_array_equal(compiled(x, np.array([k]))[1], order[:, :k])


@pytest.mark.parametrize(
    "dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float64"]
)
def test_keys_of_every_dtype_span_their_whole_range(dtype):
    x = np.frombuffer(np.random.default_rng(0).bytes(3 * 1203 * np.dtype(dtype).itemsize), dtype)
    x = x.reshape(1203, 3).copy()
    if x.dtype.kind != "f":
        x[::5], x[1::7] = np.iinfo(dtype).max, np.iinfo(dtype).min
    model, _ = Case("TopK", x, np.array([1]), axis=0, outputs=2).build()
    compiled = ingot.compile(model)
    for k in (7, 290, 1203):
        np.testing.assert_array_equal(compiled(x, np.array([k]))[1], stable_order(x, 0, True)[:k])


@pytest.mark.parametrize("form", ["fixed", "symbolic"])
@pytest.mark.parametrize(
    ("shape", "axis", "k"),
    [((700, 37), 0, 8), ((2, 90, 3, 11), 1, 3), ((5, 7, 3), 2, 3), ((33, 80, 1), 1, 1)],
)
def test_the_best_few_along_any_axis(shape, axis, k, form):
    x = integers(*shape, low=-9, high=9, dtype=np.int32)
    x[x < 0] = np.iinfo(np.int32).min
    model, _ = Case("TopK", x, (k,), axis=axis, outputs=2).build(form)
    expected = stable_order(x, axis, descending=True).take(range(k), axis)
    np.testing.assert_array_equal(ingot.compile(model)(x)[1], expected)


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_nonzero_at_every_density(target):
    compiled = ingot.compile(Case("NonZero", np.ones(1, bool)).build("symbolic")[0], target=target)
    random = np.random.default_rng(0)
    for length in (0, 1, 15, 16, 17, 777):
        for density in (0, 0.02, 0.5, 1):
            x = random.random(length) < density
            np.testing.assert_array_equal(compiled(x), np.nonzero(x))


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_suppression_of_classes_with_none_few_or_many_candidates(target):
    corners = floats(2, 333, 2) * 3
    boxes = np.concatenate([corners, corners + 2], axis=2)
    scores = floats(2, 4, 333) + np.float32([[-9], [-2], [0], [9]])
    scores[:, :, ::50] = np.nan
    model, feed = Case("NonMaxSuppression", boxes, scores, np.array([1]), *np.float32([[0.3], [0]])).build()
    limits = [(20, 0), (999, 0), (0, 0), (5, 99), (5, -np.inf)]
    feeds = [feed | {"x2": np.array([most]), "x4": np.float32([least])} for most, least in limits]
    assert_agrees(model, target, *feeds)
