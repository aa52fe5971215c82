"""Saves, as the .npz file that is named, blocks of each of libggml's types and what it decodes them to."""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
from libggml import block_types  # noqa: E402

random = np.random.default_rng()
weights = (random.standard_t(3, (64, 1024)) * 10 ** random.uniform(-8, 2, (64, 1))).astype("f4")
arrays = {"weights": weights}
for name, kind in block_types().items():
    noise = random.integers(0, 256, (64, 32768 // kind.elements * kind.size), "u1")
    for case, blocks in (("quantized", kind.quantize(weights)), ("random", noise)):
        arrays[f"{name}.{case}.blocks"] = blocks
        arrays[f"{name}.{case}.values"] = kind.decode(blocks).reshape(64, -1)
np.savez(sys.argv[1], allow_pickle=False, **arrays)
