"""Models and programs go to other processes."""

import os
import pickle
import subprocess
import sys

import ingot
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.helpers import small_models
from tests.helpers.partitions import ONE_CORE
from tests.helpers.quantizable import normal
from tests.helpers.small_models import IDS, X


@pytest.mark.parametrize("options", [{}, {"devices": [ONE_CORE] * 2, "pins": {"add": 0, "gather": 1}}])
def test_a_model_pickles(options):
    model = ingot.compile(small_models.pick(), **options)
    for protocol in (0, pickle.HIGHEST_PROTOCOL):
        copy = pickle.loads(pickle.dumps(model, protocol))
        assert_array_equal(copy(X, IDS)[1], X[:, IDS])
        assert len(copy.devices) == len(model.devices)


def test_only_threads_that_were_asked_for_are_kept(tmp_path):
    default = ingot.compile(small_models.pick())
    default.save(tmp_path / "pick.ingot")
    asked = [ingot.compile(small_models.pick(), threads=3), ingot.load(tmp_path / "pick.ingot", threads=5)]
    again = pickle.loads(pickle.dumps([default, *asked]))
    script = f"""
import os, pickle, sys
os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])
print([model.threads for model in pickle.load(sys.stdin.buffer)])"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(again)) == b"[1, 3, 5]\n"
    )


def test_a_program_pickles_with_its_weights():
    program = ingot.read(small_models.convolution(size=4))
    data = pickle.dumps(program)
    copy = pickle.loads(data)
    assert len(data) < 1.1 * program.weights["w"].nbytes
    assert_array_equal(copy.weights["w"], program.weights["w"])
    x = normal(1, 64, 4, 4)
    assert np.array_equal(*(ingot.compile(each, "interpreter")(x) for each in (copy, program)))


def test_a_model_for_the_interpreter_says_why_it_does_not_pickle():
    with pytest.raises(ingot.Error, match="has no code to save"):
        pickle.dumps(ingot.compile(small_models.pick(), "interpreter"))
