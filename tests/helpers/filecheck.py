"""Tests that are a few lines of IR text, as with LLVM's lit and FileCheck.

A case is a `.graph` file under tests/ whose first line gives the arguments of `ingot show`. What that
command prints for the file must match the file's own CHECK lines. `pytest FILE.graph` runs one case.

    // show: --pass dead-code
    // CHECK-NOT: tanh
    ingot 1
    function main(x: f32[n]) {
      unused = tanh(x)
      return x
    }
"""

import subprocess

import pytest

from tests.helpers.command import COMMAND

HEADER = "// show:"


def is_case(path):
    return path.suffix == ".graph" and path.read_text().startswith(HEADER)


def arguments_of(path):
    return path.read_text().splitlines()[0].removeprefix(HEADER).split()


class Case(pytest.Item):
    def runtest(self):
        command = [COMMAND, "show", self.path, *arguments_of(self.path)]
        shown = subprocess.run(command, capture_output=True, text=True, check=False)
        if shown.returncode != 0:
            pytest.fail(shown.stderr, pytrace=False)
        checked = subprocess.run(
            ["FileCheck", self.path], input=shown.stdout, capture_output=True, text=True, check=False
        )
        if checked.returncode != 0:
            pytest.fail(checked.stderr, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.path.name


class CaseFile(pytest.File):
    def collect(self):
        yield Case.from_parent(self, name="filecheck")
