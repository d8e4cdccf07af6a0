"""Runs int8 ResNet-18 on the simulated accelerator, and checks its outputs and what overlapping saves.

Cycles are the simulator's count for one picture, and so are the same on any machine.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass

import ingot

from bench.models import inputs
from bench.models.catalog import MODELS
from bench.report import table_of, verdict

CONVOLUTIONS = 20
LEAST_SAVING = 1 / 5
PICTURES = [inputs.images(seed=seed) for seed in (1, 2)]


@dataclass(frozen=True)
class Trial:
    convolutions: int
    is_exact: bool
    counters: dict[str, int]


def convolutions_on_accelerator(model: ingot.Model) -> int:
    with tempfile.NamedTemporaryFile(suffix=".ingot") as file:
        model.save(file.name)
        parts = json.loads(subprocess.check_output(["ingot", "show", file.name, "--json"]))["parts"]
    return sum(part["operators"].get("conv", 0) for part in parts if part["devices"] == [0])


def outputs_of(model: ingot.Model) -> list[bytes]:
    return [output.tobytes() for picture in PICTURES for output in model.run(picture).values()]


def run(program: ingot.Program, target: str, pins: dict[str, int], expected: list[bytes]) -> Trial:
    model = ingot.compile(program, devices=[ingot.Device(target), ingot.Device("cpu")], pins=pins)
    is_exact = outputs_of(model) == expected
    counters = {name: total // len(PICTURES) for name, total in model.devices[0].counters.items()}
    return Trial(convolutions_on_accelerator(model), is_exact, counters)


def main() -> None:
    program = ingot.quantize(
        MODELS["resnet18"].path(), "int8", [inputs.images(seed=0)], by_layer=False
    ).program
    expected = outputs_of(ingot.compile(program))
    trials = {
        "overlapped": run(program, "npu-sim", {"conv": 0}, expected),
        "serial": run(program, "npu-sim:serial", {"conv": 0}, expected),
        "no pins": run(program, "npu-sim", {}, expected),
    }
    overlapped, serial, _ = trials.values()
    rows = [{"": "convolutions", **{name: str(trial.convolutions) for name, trial in trials.items()}}]
    for counter in overlapped.counters:
        rows.append(
            {"": counter, **{name: f"{trial.counters.get(counter, 0):,}" for name, trial in trials.items()}}
        )
    print(table_of(rows), end="\n\n")

    exact = sum(trial.is_exact for trial in trials.values())
    saving = 1 - overlapped.counters["cycles"] / serial.counters["cycles"]
    goals = [
        (
            "all convolutions on the accelerator",
            str(overlapped.convolutions),
            overlapped.convolutions == CONVOLUTIONS,
        ),
        ("the CPU's outputs to the bit", f"{exact} of {len(trials)} cuts", exact == len(trials)),
        ("overlap saves a fifth of the cycles", f"{saving:.1%}", saving >= LEAST_SAVING),
    ]
    for goal in goals:
        print(verdict(*goal))
    if not all(is_met for _, _, is_met in goals):
        sys.exit("error: a goal was missed")


if __name__ == "__main__":
    main()
