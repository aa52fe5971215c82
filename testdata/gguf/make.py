"""Writes the files here and in ../gguf_split, with the gguf package, libggml and llama-gguf-split.

Run it here, with TENSORIO_LLAMA_CPP naming the prefix of llama.cpp 9222.
"""

import os
import struct
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[2] / "internal" / "peers" / "python"))
from libggml import block_types  # noqa: E402

TYPES = block_types()
WEIGHTS = np.random.default_rng(0).standard_normal((2, 256)).astype("f4")


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_blocks(writer: gguf.GGUFWriter, name: str) -> None:
    kind = TYPES[name]
    blocks = kind.quantize(WEIGHTS)
    writer.add_tensor(name, blocks, raw_dtype=gguf.GGMLQuantizationType(kind.number))
    writer.add_tensor(f"{name}_decoded", kind.decode(blocks).reshape(WEIGHTS.shape))


def plain(name: str, order: gguf.GGUFEndian) -> None:
    writer = gguf.GGUFWriter(name, "test", endianess=order)
    writer.add_custom_alignment(64)
    for bits in (8, 16, 32, 64):
        getattr(writer, f"add_uint{bits}")(f"uint{bits}", 2**bits - 1)
        getattr(writer, f"add_int{bits}")(f"int{bits}", -bits)
    writer.add_float32("float32", 0.25)
    writer.add_float64("float64", 0.1)
    writer.add_bool("bool", True)
    writer.add_array("words", ["a", "", "日本"])
    writer.add_array("scores", [0.5, -1.0])
    writer.add_array("kinds", [1, -2, 3])
    writer.add_array("flags", [True, False])
    for dtype in ("f2", "f4", "f8", "i1", "i2", "i4", "i8"):
        writer.add_tensor(dtype, np.arange(-2, 4).reshape(2, 3).astype(dtype))
    if order == gguf.GGUFEndian.BIG:
        writer.add_array("rows", [[1, 2], [3]])
    finish(writer)


def version1() -> bytes:
    """No tool writes this version any more. Its counts, lengths and dimensions have 32 bits."""
    header = b"GGUF" + struct.pack("<3I", 1, 1, 1)
    header += struct.pack("<I5s4I2s", 5, b"words", 9, 8, 1, 2, b"ab")
    header += struct.pack("<I2s4IQ", 2, b"f4", 2, 3, 2, 0, 0)
    return header + bytes(-len(header) % 32) + bytes(np.arange(-2, 4, dtype="<f4").tobytes())


plain("plain.gguf", gguf.GGUFEndian.LITTLE)
plain("big_endian.gguf", gguf.GGUFEndian.BIG)
Path("version1.gguf").write_bytes(version1())

writer = gguf.GGUFWriter("blocks.gguf", "test")
writer.add_tensor("weights", WEIGHTS)
for name in ("q8_0", "q4_k"):
    add_blocks(writer, name)
finish(writer)

writer = gguf.GGUFWriter("bad_big_endian_blocks.gguf", "test", endianess=gguf.GGUFEndian.BIG)
add_blocks(writer, "q8_0")
finish(writer)

split = Path(os.environ["TENSORIO_LLAMA_CPP"]) / "bin" / "llama-gguf-split"
flags = ["--split-max-tensors", "3", "--no-tensor-first-split"]
subprocess.run([split, *flags, "blocks.gguf", "../gguf_split/split"], check=True)
