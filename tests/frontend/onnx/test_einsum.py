"""Seeded random equations against NumPy."""

import ingot
import numpy as np
import pytest

from tests.helpers.onnx_models import Case, Weight, assert_same, integers


@pytest.mark.parametrize("seed", range(40))
def test_a_random_equation(seed):
    random = np.random.default_rng(seed)
    dims = dict(zip("ijklm", random.choice([0, 1, 2, 3, 5], 5, p=[0.04, 0.16, 0.3, 0.3, 0.2]), strict=True))
    factors = ["".join(random.choice(list(dims), random.integers(4))) for _ in range(random.integers(1, 5))]
    labels = sorted(set("".join(factors)))
    equation = ",".join(factors) + "->" + "".join(random.permutation(labels)[: random.integers(4)])
    arrays = [integers(*map(dims.get, factor), dtype=np.float32, seed=i) for i, factor in enumerate(factors)]
    operands = [Weight(array) if i > 0 and random.random() < 0.4 else array for i, array in enumerate(arrays)]
    model, feed = Case("Einsum", *operands, equation=equation).build("symbolic" if seed % 2 else "fixed")
    compiled = ingot.compile(model, target="cpu" if seed % 4 < 2 else "interpreter")
    assert_same(compiled.run(feed)["y0"], np.asarray(np.einsum(equation, *arrays)))
