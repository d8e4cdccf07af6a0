"""The help of ./dev, what the project says about ./dev, and tools/compile_alone.py. Nothing is built."""

import json
import re
import subprocess
import sys

import pytest

from tests.helpers.paths import ROOT, TESTS


def dev(*words):
    return subprocess.run([ROOT / "dev", *words], capture_output=True, text=True, check=False)


def defined(prefix):
    scripts = "".join(path.read_text() for path in ROOT.glob("tools/*.sh"))
    return set(re.findall(rf"^{prefix}_([a-z-]+)\(\)", scripts, re.MULTILINE)) - {"usage"}


@pytest.mark.parametrize(
    ("prefix", "words"), [("command", []), ("check", ["check"]), ("example", ["example"])]
)
def test_the_help_lists_what_is_defined_and_an_unknown_name_gets_the_list(prefix, words):
    usage = dev(*words, "--help").stdout
    assert set(re.findall(r"^  ([a-z-]+)", usage, re.MULTILINE)) == defined(prefix)
    refusal = dev(*words, "nonesuch")
    assert (refusal.returncode, refusal.stdout) == (2, "")
    assert refusal.stderr == f'dev: error: there is no {prefix} "nonesuch"\n{usage}'


@pytest.mark.parametrize("subject", ["nonesuch", "helpers", "i.", "ir/graph/stored"])
def test_an_unknown_subject_gets_the_list_of_subjects(subject):
    refusal = dev("test", subject)
    assert refusal.returncode == 2
    assert f'there is no subject "{subject}"' in refusal.stderr
    assert {"ir", "ir/kernel", "frontend/pytorch", "transform/layout", "package"} <= set(
        refusal.stderr.split()
    )


def test_every_mention_of_dev_names_a_command():
    known = defined("command") | {"help"}
    known |= {f"{group} {name}" for group in ("check", "example") for name in defined(group)}
    folders = ["bench", "cmake", "docs", "examples", "python", "src", "tests", "tools"]
    paths = [*ROOT.glob("*.md"), *(path for folder in folders for path in (ROOT / folder).rglob("*"))]
    unknown = [
        f"{path}: {mention}"
        for path in paths
        if path.suffix in {".cmake", ".cpp", ".hpp", ".md", ".py", ".sh", ".txt"}
        and path.name != "CHANGELOG.md"
        for mention in re.findall(r"(?m)(?:^|`)\./dev ((?:check |example )?[a-z][a-z-]*)", path.read_text())
        if mention not in known
    ]
    assert not unknown


def test_ci_runs_the_test_command_of_the_readme():
    assert "./dev test" in (ROOT / ".ci/run").read_text().splitlines()
    assert re.search(r"^\./dev test\s+#", (ROOT / "README.md").read_text(), re.MULTILINE)


def test_each_folder_of_cmake_is_reached_from_its_parent():
    """Otherwise `./dev test` of the parent would leave out its C++ tests."""
    for path in TESTS.glob("*/**/CMakeLists.txt"):
        folder = path.parent
        if folder.parent.name not in {"mocks", "package"}:
            assert folder.name in re.findall(r"\w+", (folder.parent / "CMakeLists.txt").read_text()), folder


def test_a_source_that_leans_on_its_neighbours_include_is_found(tmp_path):
    (tmp_path / "whole.c").write_text("#include <stddef.h>\nsize_t first;\n")
    (tmp_path / "leaning.c").write_text("size_t second;\n")
    (unity := tmp_path / "Unity/unity.c").parent.mkdir()
    unity.write_text(f'#include "{tmp_path}/whole.c"\n#include "{tmp_path}/leaning.c"\n')
    entry = {"directory": str(tmp_path), "file": str(unity), "command": f"clang -o unity.o -c {unity}"}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    command = [sys.executable, ROOT / "tools/compile_alone.py", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (1, "1 of 2 sources compile alone\n")
    assert "leaning.c does not compile alone" in result.stderr
    assert subprocess.run([*command, tmp_path / "whole.c"], check=False).returncode == 0
