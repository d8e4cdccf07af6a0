"""Checks that each source file compiles by itself.

A unity build compiles a folder as one file, so a source that lacks an #include still builds if a neighbour
has it. This runs each command of such a build on one source at a time, with -fsyntax-only.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    path: Path
    compiler: list[str]  # with its flags
    folder: str  # in which the compiler runs

    def errors(self) -> str:
        command = [*self.compiler, "-fsyntax-only", str(self.path)]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        return f"{self.path} does not compile alone:\n{result.stderr}" if result.returncode else ""


def sources_of(build: Path) -> Iterator[Source]:
    """Yields the sources that the build's unity files include. It compiles all others alone anyway."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unity_file = Path(entry["file"])
        if unity_file.parent.name != "Unity":
            continue
        words = shlex.split(entry["command"])
        compiler = words[: words.index("-o")]  # CMake ends each command with `-o OBJECT -c SOURCE`.
        for path in re.findall(r'^#include "(.+)"$', unity_file.read_text(), re.MULTILINE):
            yield Source(Path(path), compiler, entry["directory"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of a unity build")
    parser.add_argument("under", type=Path, nargs="?", default="/", help="only this file or folder")
    arguments = parser.parse_args()
    under = arguments.under.resolve()
    sources = [source for source in sources_of(arguments.build) if source.path.is_relative_to(under)]
    if not sources:
        sys.exit(f"error: no unity file of {arguments.build} includes a source under {under}")
    failures = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for errors in filter(None, pool.map(Source.errors, sources)):
            print(errors, file=sys.stderr)
            failures += 1
    print(f"{len(sources) - failures} of {len(sources)} sources compile alone")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
