"""What the reports have in common."""

import math
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path


def cpu_fact(name: str) -> str:
    match = re.search(rf"^{name}\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else platform.machine()


def cpu_name() -> str:
    return cpu_fact("model name")


def cpu_has(extension: str) -> bool:
    """Any of its forms counts: "vnni" is in both avx_vnni and avx512_vnni."""
    return extension in cpu_fact("(?:flags|Features)")


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]], labels: int) -> str:
    """The first `labels` columns are set to the left, and the figures after them to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * (width - 1) + ("-" if i < labels else ":") for i, width in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        padded = (
            cell.ljust(widths[i]) if i < labels else cell.rjust(widths[i]) for i, cell in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))


def table_of(rows: Sequence[Mapping[str, str]], labels: int = 1) -> str:
    """Has a column for each key of any row."""
    header = list(dict.fromkeys(key for row in rows for key in row))
    return markdown_table(header, [[row.get(key, "") for key in header] for row in rows], labels)


def figure(value: float) -> str:
    """Three significant digits or more, and no exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def verdict(goal: str, found: str, is_met: bool) -> str:
    return f"- {goal}: {found}, {'met' if is_met else 'MISSED'}"
