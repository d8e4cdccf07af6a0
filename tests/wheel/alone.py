"""An installed Ingot beside nothing but NumPy. trials.sh puts the models into the working folder."""

import os
import resource
import subprocess
import sys
import unittest
from pathlib import Path

import ingot
import numpy as np
from command import command, command_result

SAMPLES = np.loadtxt("digits/samples.txt", dtype=np.float32)
LABELS, PIXELS = SAMPLES[:, 0], SAMPLES[:, 1:].reshape(-1, 1, 8, 8) / np.float32(16)

# An ELF header has the machine's number at byte 18.
MACHINES = {
    "x86-64-v2": 62,
    "x86-64-v3": 62,
    "x86-64-v4": 62,
    "aarch64": 183,
    "riscv64": 243,
    "cortex-m4": 40,
}


class Alone(unittest.TestCase):
    def test_the_command_reads_digits(self):
        command("compile digits/digits.onnx -o digits.ingot")
        np.testing.assert_array_equal(command_result("digits.ingot", PIXELS).argmax(1), LABELS)

    def test_python_reads_digits(self):
        for precision in ("f32", "int8"):
            calibration = [{"pixels": PIXELS}] if precision == "int8" else None
            model = ingot.compile("digits/digits.onnx", precision=precision, calibration=calibration)
            np.testing.assert_array_equal(model(PIXELS).argmax(1), LABELS)

    def test_the_simulated_accelerator_reads_digits(self):
        program = ingot.quantize("digits/digits.onnx", "int8", [{"pixels": PIXELS}]).program
        model = ingot.compile(
            program, devices=[ingot.Device("npu-sim"), ingot.Device("cpu")], pins={"conv": 0}
        )
        np.testing.assert_array_equal(model(PIXELS).argmax(1), LABELS)
        assert model.devices[0].counters["cycles"] > 0

    def test_a_saved_model_loads_no_llvm(self):
        ingot.compile("digits/digits.onnx").save("saved.ingot")
        assert "libingot_llvm" in Path("/proc/self/maps").read_text()
        program = (
            "import ingot, numpy; ingot.load('saved.ingot')(numpy.zeros((1, 1, 8, 8), 'f'));"
            "print(open('/proc/self/maps').read())"
        )
        loaded = subprocess.check_output([sys.executable, "-c", program], text=True).lower()
        assert "libingot_compiler" in loaded
        assert "llvm" not in loaded
        assert "mlir" not in loaded

    def test_tosa(self):
        stored = np.load("tosa/exported.npz")
        for suffix in ("mlir", "mlirbc"):
            y = command_result(f"tosa/exported.{suffix}", stored["x"].astype(np.float32))
            np.testing.assert_allclose(y, stored["y"], rtol=1e-4)

    def test_tflite(self):
        path = "tflite/classifier.tflite"
        interpreted = ingot.compile(path, "interpreter")
        shape = [dim if isinstance(dim, int) else 2 for dim in interpreted.inputs[0].shape]
        image = np.random.default_rng(0).random(shape, np.float32)
        np.testing.assert_allclose(command_result(path, image), interpreted(image), atol=1e-5)

    def test_a_library_for_every_target(self):
        def emit(target, kind):
            command(f"compile digits/digits.onnx --target {target} --emit {kind} --name net -o {target}")

        for target, machine in MACHINES.items():
            emit(target, "static")
            _, _, header = Path(target, "libnet.a").read_bytes().partition(b"\x7fELF")
            assert header[14] == machine, target
        emit("wasm32", "static")
        assert b"\0asm" in Path("wasm32/libnet.a").read_bytes()
        # These go through LLD.
        emit("wasm32", "shared")
        assert Path("wasm32/net.wasm").read_bytes().startswith(b"\0asm")
        emit("aarch64", "shared")
        assert Path("aarch64/libnet.so").read_bytes()[18] == MACHINES["aarch64"]

    def test_an_error_from_the_back_end_arrives(self):
        result = subprocess.run(
            ["ingot", "compile", "digits/digits.onnx", "-o", "none.ingot"],
            env={**os.environ, "INGOT_CACHE": "0"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
            restore_signals=False,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 1
        assert "cannot give the linker its input" in result.stderr

    def test_a_pt2_says_how_to_install_pytorch(self):
        result = subprocess.run(["ingot", "show", "small.pt2"], capture_output=True, text=True)
        assert result.returncode == 1
        assert result.stderr.endswith("run `pip install torch`\n")
