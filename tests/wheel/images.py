"""The extra `images`, on a system that has no libvips of its own."""

import struct
import unittest
import zlib
from pathlib import Path

import ingot


def write_image():
    """Writes a grey PNG file of one row, whose pixels are 10 and 200."""
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 2, 1, 8, 0, 0, 0, 0),
        b"IDAT" + zlib.compress(bytes([0, 10, 200])),
        b"IEND",
    ]
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    Path("image.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return "image.png"


class Images(unittest.TestCase):
    def test_an_image_is_read(self):
        assert ingot.read_image(write_image(), [1, 1, 2], "uint8").tolist() == [[[10, 200]]]
