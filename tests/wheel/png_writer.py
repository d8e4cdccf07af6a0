"""Writes PNG files with nothing but the standard library. Pillow cannot write 16-bit colours."""

import struct
import zlib
from pathlib import Path


def write_png(name, samples):
    """`samples` is a uint8 or uint16 array of the shape [height, width, 1 or 3]."""
    height, width, bands = samples.shape
    rows = b"".join(b"\0" + row.astype(samples.dtype.newbyteorder(">")).tobytes() for row in samples)
    colour_type = {1: 0, 3: 2}[bands]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8 * samples.itemsize, colour_type, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
