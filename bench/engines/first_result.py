"""Loads a saved model and runs it once, as a short-lived program would. startup.py times this process.

Arguments: the engine, its saved model, the number of threads, and a pickle of the inputs. It prints its peak
resident kibibytes on a line as soon as it has the result, and then a pickle of the outputs.

It imports nothing of the benchmark's, and no more than each engine needs.
"""

import pickle
import sys


def openvino_settings(threads: int, precision: str = "f32") -> dict[str, object]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": precision,  # its default is bfloat16 where the CPU has it
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # or it may take fewer threads than the others
        "ENABLE_CPU_PINNING": False,  # pinning would reach the calling thread, which all engines share
    }


def run_ingot(path: str, threads: int, inputs: dict[str, object]) -> list[object]:
    import ingot

    return list(ingot.load(path, threads).run(inputs).values())


def run_onnxruntime(path: str, threads: int, inputs: dict[str, object]) -> list[object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # that is done
    return list(onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]).run(None, inputs))


def run_openvino(path: str, threads: int, inputs: dict[str, object]) -> list[object]:
    # Without its converter, which is not needed here, it starts sooner and reports nothing over the network.
    sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import numpy as np
    import openvino

    blob = openvino.Tensor(np.memmap(path, mode="c"), shared_memory=True)
    compiled = openvino.Core().import_model(blob, "CPU", openvino_settings(threads))
    return list(compiled(inputs, share_inputs=True).to_tuple())


RUNNERS = {"ingot": run_ingot, "onnxruntime": run_onnxruntime, "openvino": run_openvino}


def main() -> None:
    engine, path, threads, inputs_path = sys.argv[1:]
    with open(inputs_path, "rb") as file:  # noqa: PTH123
        outputs = RUNNERS[engine](path, int(threads), pickle.load(file))
    with open("/proc/self/status") as status:  # noqa: PTH123
        print(next(line.split()[1] for line in status if line.startswith("VmHWM")), flush=True)
    pickle.dump(outputs, sys.stdout.buffer)


if __name__ == "__main__":
    main()
