"""Helpers for models that are spread over devices."""

import json
import tempfile

import ingot

from tests.helpers.command import output_of

ONE_CORE = ingot.Device("cpu", threads=1)


def summary_of(model):
    with tempfile.NamedTemporaryFile(suffix=".ingot") as file:
        model.save(file.name)
        return json.loads(output_of(f"show {file.name} --json"))


def cut_of(model):
    """The devices and the operators of each part."""
    return [(part["devices"], sorted(part["operators"])) for part in summary_of(model)["parts"]]
