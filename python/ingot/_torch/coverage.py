"""Prints the importer's table of operators, with which docs/pytorch.md ends."""

import itertools

from ingot._torch import operators  # noqa: F401 (fills the table)
from ingot._torch.table import ENTRIES


def table() -> str:
    names = sorted(
        (name.removeprefix("aten::") for name in ENTRIES), key=lambda name: (name.strip("_"), name)
    )
    rows = ["| Initial | Operators |", "|---|---|"]
    for initial, group in itertools.groupby(names, key=lambda name: name.strip("_")[0]):
        rows.append(f"| {initial} | {', '.join(f'`{name}`' for name in group)} |")
    return "\n".join(rows) + "\n"


if __name__ == "__main__":
    print(table(), end="")
