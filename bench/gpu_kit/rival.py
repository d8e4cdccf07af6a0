"""A step that holds a timed model in f16, with its inputs and outputs on the device.

It replies with its error once it is warm, and then with the milliseconds of a call for each line of input.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from bench.comparison import relative_error
from bench.gpu_kit.steps import Replies
from bench.gpu_kit.subjects import Files
from bench.gpu_kit.timed import timed_network
from bench.timing import time_calls

Call = Callable[[], Sequence[Any]]

COMPILE_MODES = {"torch.compile": "default", "reduce-overhead": "reduce-overhead"}


def ingot_call(files: Files, tensors: dict[str, Any]) -> Call:
    import ingot

    model = ingot.load(files.module("cuda", "f16"))
    return lambda: list(model.run(tensors).values())


def pytorch_call(module: Any, rival: str, tensors: Sequence[Any]) -> Call:
    """PyTorch at its best: images are channels-last and already in f16, and cuDNN tries its algorithms."""
    torch.backends.cudnn.benchmark = True
    module = module.to(tensors[0].device, torch.float16, memory_format=torch.channels_last)
    if rival in COMPILE_MODES:
        module = torch.compile(module, mode=COMPILE_MODES[rival])
    tensors = [
        each.to(torch.float16, memory_format=torch.channels_last) if each.ndim == 4 else each
        for each in tensors
    ]

    def call() -> Sequence[Any]:
        results = module(*tensors)
        return results if isinstance(results, tuple) else (results,)

    return call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="named as the subject")
    parser.add_argument("rival")
    parser.add_argument("--warmup", type=int, required=True)
    parser.add_argument("--rehearse", action="store_true")
    arguments = parser.parse_args()

    replies, files = Replies(), Files(arguments.folder)
    device = "cpu" if arguments.rehearse else "cuda"
    inputs, expected = files.cases()[0]
    tensors = {name: torch.from_numpy(array).to(device) for name, array in inputs.items()}
    if arguments.rival.startswith("ingot"):
        call = ingot_call(files, tensors)
    else:
        network = timed_network(files.folder.name, arguments.rehearse)
        call = pytorch_call(network.module, arguments.rival, [tensors[name] for name in network.example])
    wait = getattr(torch, device).synchronize

    def call_and_wait(_: object) -> None:
        call()
        wait()

    def time_slot() -> float:
        for _ in range(arguments.warmup):
            call_and_wait({})
        return time_calls(call_and_wait, {})

    with torch.no_grad() if arguments.rival in COMPILE_MODES else torch.inference_mode():
        time_slot()
        outputs = [torch.from_dlpack(each).float().cpu().numpy() for each in call()]
        replies.send(relative_error(dict(zip(expected, outputs, strict=True)), expected))
        for _ in sys.stdin:
            replies.send(time_slot())


if __name__ == "__main__":
    main()
