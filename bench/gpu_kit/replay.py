"""A step that calls a module again and again from Python, and replies with its worst error.

Each call has other inputs than the one before, so a replayed graph cannot pass with what it left there.
"""

import argparse
from pathlib import Path

import ingot

from bench.comparison import relative_error
from bench.gpu_kit.steps import Replies
from bench.gpu_kit.subjects import Files
from bench.models.inputs import Arrays, Runner

PASSES = 2  # over the cases, so that each shape is called four times


def through_torch(model: ingot.Model, device: str) -> Runner:
    import torch

    def run(arrays: Arrays) -> Arrays:
        outputs = model.run({name: torch.from_numpy(array).to(device) for name, array in arrays.items()})
        tensors = {name: torch.from_dlpack(output) for name, output in outputs.items()}
        if any(tensor.device.type != device for tensor in tensors.values()):
            raise TypeError(f"the inputs were on {device}, and an output is not")
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path)
    parser.add_argument(
        "--torch", metavar="DEVICE", help="pass PyTorch's tensors, in place of NumPy's arrays"
    )
    arguments = parser.parse_args()

    replies, model = Replies(), ingot.load(arguments.module)
    run = through_torch(model, arguments.torch) if arguments.torch else model.run
    cases = Files(arguments.module.parent).cases() * PASSES
    replies.send(max(relative_error(run(inputs), expected) for inputs, expected in cases))


if __name__ == "__main__":
    main()
