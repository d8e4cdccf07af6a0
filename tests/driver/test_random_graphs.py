"""Optimised code against the unoptimised interpreter and ONNX Runtime. INGOT_TRIALS multiplies the count."""

import os

import ingot
import numpy as np
import onnx
import pytest

from tests.helpers.random_graphs import RandomGraph


@pytest.mark.parametrize("seed", range(60 * int(os.environ.get("INGOT_TRIALS", 1))))
def test_all_three_agree(seed):
    graph = RandomGraph(seed)
    text = onnx.printer.to_text(graph.model.graph)
    engines = [ingot.compile(graph.model, target=target) for target in ("interpreter", "cpu")]
    for feed, expected in zip(graph.feeds, graph.reference(graph.model), strict=True):
        interpreted, compiled = (list(engine.run(feed).values()) for engine in engines)
        for actual, wanted in zip(
            interpreted + compiled + compiled, expected + expected + interpreted, strict=True
        ):
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4, strict=True, err_msg=text)
