"""Prints the table of supported PyTorch operators, with which docs/reference/pytorch.md ends.

This is operator coverage, not test coverage. The mark ᶜ follows each operator that accepts complex tensors.
"""

import itertools

from ingot._torch import operators  # noqa: F401 (fills the table)
from ingot._torch.table import COMPLEX_ENTRIES, ENTRIES


def _cell(name: str) -> str:
    takes_complex = name in COMPLEX_ENTRIES or f"aten::{name}" in COMPLEX_ENTRIES
    return f"`{name}`{'ᶜ' * takes_complex}"


def table() -> str:
    entered = (name.removeprefix("aten::") for name in ENTRIES | COMPLEX_ENTRIES)
    names = sorted(entered, key=lambda name: (name.strip("_"), name))
    rows = ["| Initial | Operators |", "|---|---|"]
    for initial, group in itertools.groupby(names, key=lambda name: name.strip("_")[0]):
        rows.append(f"| {initial} | {', '.join(map(_cell, group))} |")
    return "\n".join(rows) + "\n"


if __name__ == "__main__":
    print(table(), end="")
