"""The GGUF files of the benchmark, and their peers: libggml's decoders and the gguf package."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
from libggml import block_types  # noqa: E402

NAMES = ("q8_0", "q4_k", "q6_k")
TYPES = block_types()
THREADS = ThreadPoolExecutor(2)


def make(path: Path) -> None:
    """Quantizing is slow, so the 64 matrices of the model are one, with its rows rolled."""
    kind = TYPES[path.stem]
    blocks = kind.quantize(np.random.default_rng(0).standard_normal((1024, 2048), np.float32))
    writer = gguf.GGUFWriter(path, "bench")
    for i in range(64):
        key = f"layers.{i // 2}.{('up', 'down')[i % 2]}.weight"
        writer.add_tensor(key, np.roll(blocks, i, 0), raw_dtype=gguf.GGMLQuantizationType(kind.number))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def load_with_libggml(path: Path) -> dict[str, Any]:
    """Two threads decode the tensors from a mapping of the file."""
    tensors = gguf.GGUFReader(path).tensors
    return dict(
        zip((t.name for t in tensors), THREADS.map(TYPES[path.stem].decode, (t.data for t in tensors)), strict=True)
    )


def load_with_package(path: Path) -> dict[str, Any]:
    return {t.name: gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(path).tensors}


READS: dict[str, Callable[[Path], Any]] = {
    **{name: load_with_libggml for name in NAMES},
    **{f"{name}/gguf": load_with_package for name in NAMES},
}
