"""Reads ../grids.bin out of libggml, and records in digests.txt what it makes of the tests' inputs.

Run it here with numpy, and with TENSORIO_LLAMA_CPP naming the prefix of llama.cpp 9222.
"""

import hashlib
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[3] / "peers" / "python"))
from libggml import BlockType, block_types  # noqa: E402

TYPES = block_types()
ONE = 0x3C00  # as a float16


def grid(name: str, points: int, width: int, high_byte: int, step: float, nudge: float = 0) -> bytes:
    """Decodes a block for each point: its scale is 1, its first index is the point's, and all else is 0."""
    kind = TYPES[name]
    blocks = np.zeros((points, kind.size), "u1")
    index = np.arange(points)
    blocks[:, 1] = ONE >> 8
    blocks[:, 2] = index & 255
    blocks[:, high_byte] |= (index >> 8).astype("u1")
    values = kind.decode(blocks).reshape(points, -1)[:, :width] / step - nudge
    assert (values == values.astype("i1")).all()
    return bytes(values.astype("i1").tobytes())


def noise(size: int) -> np.ndarray:
    """The bytes that the Go tests make too."""
    digests = (hashlib.sha256(str(i).encode()).digest() for i in range(size // 32 + 1))
    return np.frombuffer(b"".join(digests)[:size], "u1")


def decoded(kind: BlockType) -> bytes:
    values = kind.decode(noise(1024 * kind.size))
    return bytes(np.where(np.isnan(values), 0x7FC00000, values.view("u4")).astype("<u4").tobytes())


def quantized(kind: BlockType) -> bytes:
    """Each block has a magnitude of its own, down to zero, and every other one has few distinct values."""
    integers = noise(1024 * 64).view("<i2").reshape(1024, 32).copy()
    integers[1::2] &= ~0xFFF
    values = np.ldexp(integers.astype("f8"), -(np.arange(1024)[:, None] // 2 % 180)).astype("f4")
    return bytes(kind.quantize(values).tobytes())


Path("../grids.bin").write_bytes(
    grid("iq2_xxs", 256, 8, 3, 1 / 8)
    + grid("iq2_xs", 512, 8, 3, 1 / 8)
    + grid("iq2_s", 1024, 8, 66, 1 / 8)
    + grid("iq3_xxs", 256, 4, 3, 1 / 4)
    + grid("iq3_s", 512, 4, 66, 1)
    + grid("iq1_s", 2048, 8, 34, 1, 1 / 8)
)
results = [("decode", name, decoded(kind)) for name, kind in TYPES.items()]
results += [("quantize", name, quantized(TYPES[name])) for name in ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0")]
lines = [f"{verb} {name} {hashlib.sha256(data).hexdigest()}\n" for verb, name, data in results]
Path("digests.txt").write_text("".join(lines))
