"""libggml's block types, by ctypes. TENSORIO_LLAMA_CPP names the prefix where llama.cpp is installed."""

import ctypes
import os
from pathlib import Path

import numpy as np


class Traits(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("elements", ctypes.c_int64),
        ("interleave", ctypes.c_int64),
        ("size", ctypes.c_size_t),
        ("quantized", ctypes.c_bool),
        ("to_float", ctypes.c_void_p),
    )


TYPE_COUNT = 42
POINTER, COUNT = ctypes.c_void_p, ctypes.c_int64

library = ctypes.CDLL(str(Path(os.environ["TENSORIO_LLAMA_CPP"]) / "lib" / "libggml-base.so"))
library.ggml_get_type_traits.restype = ctypes.POINTER(Traits)
library.ggml_quantize_chunk.argtypes = (ctypes.c_int, POINTER, POINTER, COUNT, COUNT, COUNT, POINTER)
library.ggml_quantize_requires_imatrix.restype = ctypes.c_bool


class BlockType:
    def __init__(self, number: int, traits: Traits) -> None:
        self.number = number
        self.elements: int = traits.elements
        self.size: int = traits.size
        self.to_float = ctypes.CFUNCTYPE(None, POINTER, POINTER, COUNT)(traits.to_float)

    def decode_into(self, values: np.ndarray, blocks: np.ndarray) -> None:
        """Both are contiguous. Other threads run meanwhile."""
        self.to_float(blocks.ctypes.data, values.ctypes.data, values.size)

    def decode(self, blocks: np.ndarray) -> np.ndarray:
        values = np.empty(blocks.size // self.size * self.elements, "f4")
        self.decode_into(values, blocks)
        return values

    def quantize(self, values: np.ndarray) -> np.ndarray:
        """Takes a contiguous matrix of float32, and returns a row of bytes for each of its rows."""
        rows, columns = values.shape
        blocks = np.zeros((rows, columns // self.elements * self.size), "u1")
        ones = np.ones(columns, "f4")
        importance = ones.ctypes.data if library.ggml_quantize_requires_imatrix(self.number) else None
        library.ggml_quantize_chunk(self.number, values.ctypes.data, blocks.ctypes.data, 0, rows, columns, importance)
        return blocks


def block_types() -> dict[str, BlockType]:
    """The types that libggml decodes, by their names in lower case."""
    every = [library.ggml_get_type_traits(number).contents for number in range(TYPE_COUNT)]
    return {t.name.decode().lower(): BlockType(n, t) for n, t in enumerate(every) if t.quantized and t.to_float}
