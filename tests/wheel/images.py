"""The extra `images`, on a system that has no libvips of its own."""

import unittest

import ingot
import numpy as np
from png_writer import write_png


class Images(unittest.TestCase):
    def test_an_image_is_read(self):
        write_png("image.png", np.uint8([[[10], [200]]]))
        assert ingot.read_image("image.png", [1, 1, 2], "uint8").tolist() == [[[10, 200]]]
