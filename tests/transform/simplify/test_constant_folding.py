"""A subgraph of constants folds if its result replaces a weight, however large the values on the way are."""

import ingot
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from tests.helpers.gpu import command
from tests.helpers.onnx_models import floats, parse


def count_products(model, folder):
    onnx.save(model, folder / "model.onnx")
    return command("show", folder / "model.onnx", "--stage=optimized").stdout.count("matmul(")


def adapted(dtype, update="w2 = Add(w, d)"):
    weights = {
        "w": floats(301, 203, dtype=dtype),
        "a": floats(19, 301, dtype=dtype) / 4,
        "b": floats(203, 19, dtype=dtype),
        "alpha": dtype(0.3),
    }
    text = f"""g ({"float" if dtype == np.float32 else "float16"}[n,301] x) => (y) {{
        p = MatMul(b, a)  t = Transpose(p)  d = Mul(t, alpha)  {update}  y = MatMul(x, w2)
    }}"""
    return parse(text, **weights), {name: np.float64(value) for name, value in weights.items()}


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 4e-3)])
def test_a_low_rank_adapter_is_merged(dtype, tolerance, tmp_path):
    model, weights = adapted(dtype)
    assert count_products(model, tmp_path) == 1
    expected = weights["w"] + (weights["b"] @ weights["a"]).T * weights["alpha"]
    assert_allclose(ingot.compile(model)(np.eye(301, dtype=dtype)), expected, atol=tolerance)


def test_a_low_rank_product_alone_is_not_stored(tmp_path):
    model, _ = adapted(np.float32, "w2 = Add(d, alpha)")
    assert count_products(model, tmp_path) == 2


def test_a_weight_with_several_adapters_is_stored_once(tmp_path):
    model = parse(
        """g (float[n,301] x) => (y, z) {
            d = MatMul(a, b)  u = Add(w, d)  y = MatMul(x, u)
            e = MatMul(a, c)  v = Add(w, e)  z = MatMul(x, v)
        }""",
        w=floats(301, 203),
        a=floats(301, 19),
        b=floats(19, 203),
        c=floats(19, 203, seed=1),
    )
    ingot.compile(model).save(tmp_path / "model.ingot")
    assert (tmp_path / "model.ingot").stat().st_size < 2 * 4 * 301 * 203


def test_an_adapter_is_still_trained():
    model, weights = adapted(np.float32)
    x, labels = np.eye(301, dtype=np.float32), np.zeros((301, 203), np.float32)
    trainer = ingot.Trainer(model, loss="mean_squared_error", optimizer=ingot.SGD(1.0), trainable=["a", "b"])
    trainer.step({"x": x}, labels)
    y = weights["w"] + (weights["b"] @ weights["a"]).T * weights["alpha"]
    gradient = (2 * y / y.size).T @ weights["a"].T * weights["alpha"]
    assert_allclose(trainer.weights["b"], weights["b"] - gradient, atol=1e-6)
