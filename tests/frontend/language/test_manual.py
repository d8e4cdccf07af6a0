"""Each program of docs/reference/language.md is followed by a session with it, or by its error."""

import doctest
import re

import ingot
import numpy as np
import pytest

from tests.helpers.paths import ROOT

MANUAL = (ROOT / "docs/reference/language.md").read_text()
EXAMPLES = re.findall(r"```graph\n([^`]*)```\n\n```(pycon|error)\n([^`]*)```", MANUAL)


def test_no_program_is_left_out():
    assert len(EXAMPLES) == MANUAL.count("```graph") == MANUAL.count("\ningot 1\n") > 0


@pytest.mark.parametrize(("program", "kind", "expected"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_example(program, kind, expected, tmp_path):
    if kind == "error":
        with pytest.raises(ingot.Error) as error:
            ingot.parse(program)
        assert f"{error.value}\n" == expected
        return
    np.savez(tmp_path / "layer.npz", w=np.ones((2, 3), np.float32))
    (tmp_path / "layers.graph").write_text("ingot 1\nfn double(x) { 2 * x }")
    (tmp_path / "example.graph").write_text(program)
    for target in ("interpreter", "cpu"):
        names = {"model": ingot.compile(tmp_path / "example.graph", target), "Data": ingot.Data}
        session = doctest.DocTestParser().get_doctest(expected, names, target, None, None)
        assert doctest.DocTestRunner().run(session) == (0, expected.count(">>>"))
