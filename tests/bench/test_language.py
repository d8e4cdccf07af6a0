"""The logic of the suite `language`, on made-up times and a small random model. It needs no llama.cpp."""

import sys
from contextlib import ExitStack

import numpy as np
import pytest

from bench.comparison import UnfitError
from bench.engines.language import Ingot
from bench.results import Result
from bench.suites import language
from bench.suites.decoding import BARE_READ
from bench.suites.language import divergence, speed
from bench.suites.language.rivals import JUDGED, Rival
from tests.helpers.checkpoints import random_llama


def timed(prompt, decoding, long, batch, read):
    """Each row has the milliseconds of Ingot, and of llama.cpp without and with flash attention."""
    rows = {speed.PROMPT: prompt, speed.DECODING: decoding, speed.LONG: long}
    rounds = {
        f"{row}: {engine}": [time]
        for row, times in rows.items()
        for engine, time in zip(JUDGED, times, strict=True)
    }
    rounds |= {speed.BATCH: [batch], BARE_READ: [read]}
    return Result(
        "smollm2-q4_0", 2, rounds, figures={"file bytes": 1e8}, absent={"peer": "it is not installed"}
    )


def outcomes(*results):
    lines = language.report(list(results)).splitlines()
    return [line.rpartition(": ")[2] for line in lines if line.startswith("- ")]


def test_each_row_is_judged_against_the_better_kind_of_attention():
    assert outcomes(timed([1, 3, 2], [10, 11, 20], [10, 13, 30], batch=2, read=5)) == [
        "2.00, met",
        "1.10 and 50.0%, MISSED",
        "1.30, MISSED",
        "50.0%, MISSED",
        "it is not installed",
    ]


def test_decoding_at_the_read_bandwidth_needs_no_lead():
    assert "1.00 and 95.0%, met" in outcomes(timed([1, 1, 1], [10, 10, 10], [1, 1, 1], batch=1, read=9.5))


def test_accuracy_memory_and_compile_time_have_their_verdicts():
    starts, peaks = {"cold": [11000], "from the cache": [1500]}, {"cold": 1600, "from the cache": 1100}
    assert outcomes(
        Result(
            "divergence", 2, figures={"tokens": 9}, scores={"q4_0": dict(zip(JUDGED, [6, 5, 9], strict=True))}
        ),
        Result(
            "first-token",
            2,
            starts,
            figures={"file MB": 1000, "cache MB": 100},
            scores={kind: {"peak MB": peak} for kind, peak in peaks.items()},
        ),
        Result("layers", 2, {"16": [1000], "64": [1200]}),
    ) == ["1.200, MISSED", "11.00 s, MISSED", "1.50 s, met", "1600 MB, MISSED", "1.20, met"]


def test_the_divergence_is_from_the_exact_distribution():
    exact, approximate = (divergence.log_softmax(np.log(np.float32([row, row]))) for row in ([5, 5], [1, 3]))
    assert divergence.divergence(exact, approximate) == pytest.approx(np.log(4 / 3) / 2, rel=1e-5)


@pytest.mark.parametrize("wrong", [[3, 1, 2], [1, 2, np.nan]])
def test_logits_that_disagree_are_not_timed(wrong):
    theirs, for_other_tokens = np.float32([[1, 2, 3], [3, 2, 1]])
    assert speed.check_logits(theirs + 7, theirs, for_other_tokens) == 0
    with pytest.raises(UnfitError, match="differ by"):
        speed.check_logits(np.float32(wrong), theirs, for_other_tokens)


def test_a_rival_computes_what_it_times(tmp_path):
    stored = random_llama(num_hidden_layers=1, max_position_embeddings=4096).write_gguf(tmp_path / "a.gguf")
    prompts = [[5, 6, 7], [8, 9]]
    with ExitStack() as stack:
        rival = Rival(stack, sys.executable, Ingot, stored.path, 1)
        assert rival.generate(prompts, 3)[0] == [stored.greedy(prompt, 4) for prompt in prompts]
        rival.fill([1, 2])
        rival.time_prompt([9, 9])
        rival.time_long_decoding([3, 4])
        np.testing.assert_allclose(rival.logits_of_long(5), stored.logits([1, 2, 3, 4, 5])[-1], atol=1e-4)
