"""That the root is bare, and that the wheel is all there."""

import importlib.metadata
import re
import unittest
from pathlib import Path

import ingot
import numpy as np
from png_writer import write_png


class Bare(unittest.TestCase):
    def test_the_system_has_no_compiler_and_none_of_the_linked_libraries(self):
        tools = re.compile(r"(as|cc|clang|gcc|ld|lld)$|lib(fmt|LLVM|MLIR|vips|zip)\b")
        assert [path for path in Path("/usr").rglob("*") if path.is_file() and tools.match(path.name)] == []

    def test_python_has_only_numpy_and_the_installer(self):
        names = {each.name for each in importlib.metadata.distributions()}
        assert names - {"pip", "setuptools"} == {"ingot-compiler", "numpy"}

    def test_the_wheel_is_manylinux_with_nothing_grafted(self):
        wheel = importlib.metadata.distribution("ingot-compiler")
        assert "manylinux_2_" in wheel.read_text("WHEEL")
        # That is where auditwheel would put a shared library that should have been linked statically.
        assert not any(file.parts[0].endswith(".libs") for file in wheel.files)

    def test_an_image_asks_for_its_library(self):
        write_png("image.png", np.uint8([[[10], [200]]]))
        with self.assertRaisesRegex(ingot.Error, "pip install pyvips-binary"):  # noqa: PT027
            ingot.read_image("image.png", [1, 1, 2])

    def test_the_wheel_has_the_licences(self):
        wheel = importlib.metadata.distribution("ingot-compiler")
        assert "LLVM Exceptions" in wheel.read_text("licenses/llvm-22.txt")
        assert "Redistribution" in wheel.read_text("licenses/nanobind.txt")
