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


def steps_of_test(*words):
    """Returns what `./dev test` would build and run, with `echo` in place of everything that does so."""
    script = """set -euo pipefail
        for file in tools/*.sh; do source "$file"; done
        for name in need_emulators need_opencl need_python need_pytorch; do eval "$name() { :; }"; done
        command_build() { echo build "$@"; }
        ctest() { echo ctest "$2"; }
        pytest() { echo pytest "${@:7}"; }
        pytorch() { echo pytorch "${@:3}"; }
        torch_python=pytorch
        command_test "$@"
    """
    return subprocess.check_output(["bash", "-c", script, "-", *words], cwd=ROOT, text=True).splitlines()


@pytest.mark.parametrize(
    ("line", "steps"),
    [
        ("", ["build all", "ctest build", "pytest tests", "pytorch tests/frontend/pytorch"]),
        ("ir/kernel", ["build tests/ir/kernel/all", "ctest build/tests/ir/kernel"]),
        ("tests/cli/ -k tune", ["build _native ingot", "pytest tests/cli -k tune"]),
        ("transform/layout", ["build _native ingot", "pytest tests/transform/layout"]),
        ("runtime/cuda", ["build _native ingot tests/runtime/cuda/all", "pytest tests/runtime/cuda"]),
        ("api", ["build _native ingot tests/api/all", "ctest build/tests/api", "pytest tests/api"]),
        ("frontend/pytorch", ["build _native ingot", "pytorch tests/frontend/pytorch"]),
    ],
)
def test_a_subject_builds_and_runs_only_its_own(line, steps):
    assert steps_of_test(*line.split()) == steps


def test_no_folder_of_tests_or_of_the_benchmark_is_crowded():
    folders = [path for top in (TESTS, ROOT / "bench") for path in [top, *top.rglob("*/")]]
    sizes = {path: sum(each.is_file() for each in path.iterdir()) for path in folders if path.is_dir()}
    assert {path: size for path, size in sizes.items() if size > 30 and path.name != "__pycache__"} == {}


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
