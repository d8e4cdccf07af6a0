"""Runs the `ingot` command of this build."""

import subprocess

from tests.helpers.paths import BUILD

COMMAND = BUILD / "bin/ingot"


def execute(line):
    return subprocess.run([COMMAND, *line.split()], capture_output=True, text=True, check=False)


def output_of(line):
    result = execute(line)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def error_of(line, status=1):
    result = execute(line)
    assert (result.returncode, result.stdout) == (status, "")
    assert result.stderr.startswith("error: ")
    return result.stderr
