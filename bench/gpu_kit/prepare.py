"""A step that writes a subject's model, its inputs, and what Ingot makes of them on the CPU."""

import argparse
import subprocess
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx

from bench.comparison import TOLERANCES, UnfitError, check_agreement, relative_error
from bench.gpu_kit.layers import LAYERS
from bench.gpu_kit.subjects import Files, Subject, load, subjects
from bench.models.architectures import ARCHITECTURES
from bench.models.inputs import Arrays


def write_model(subject: Subject, path: Path, is_rehearsal: bool) -> dict[str, Arrays]:
    """Returns PyTorch's outputs for the first case, if the model is PyTorch's."""
    if not subject.is_timed:
        onnx.save((ARCHITECTURES | LAYERS)[subject.name](), path)
        return {}
    from bench.gpu_kit.timed import timed_network
    from bench.models.exporting import export

    network = timed_network(subject.name, is_rehearsal)
    export(network, "torchscript", path)
    return {"PyTorch": network.run(subject.cases[0]())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="named as the subject")
    parser.add_argument("--rehearse", action="store_true")
    arguments = parser.parse_args()
    [subject] = (each for each in subjects(arguments.rehearse) if each.name == arguments.folder.name)

    files = Files(arguments.folder)
    files.folder.mkdir()
    origins = write_model(subject, files.source, arguments.rehearse)
    module = files.module("cpu", "f32")
    subprocess.run(["ingot", "compile", files.source, "-o", module], check=True)
    for number, case in enumerate(subject.cases):
        np.savez(files.inputs(number), **cast(dict[str, Any], case()))
        subprocess.run(
            ["ingot", "run", module, "-i", files.inputs(number), "-o", files.expected(number)], check=True
        )

    first, second = load(files.expected(0)), load(files.expected(1))
    check_agreement({"Ingot on the CPU": first} | origins)
    if relative_error(second, first) <= max(TOLERANCES.values()):
        raise UnfitError("the outputs vary so little with the input that a stale one would pass")


if __name__ == "__main__":
    main()
