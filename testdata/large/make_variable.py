"""Writes a small file whose datasets of variable-length items are large."""

import gzip
import io
from pathlib import Path

import h5py
import numpy as np

file = io.BytesIO()
with h5py.File(file, "w") as f:
    f["x"] = [1, 2, 3]
    f["labels"] = ["cat", "dog"]
    f["long/text"] = [f"{i:<16000}" for i in range(1000)]
    f.create_dataset("many", (100_000,), h5py.string_dtype(), chunks=(1000,))[7] = "seven"
    images = f.create_dataset("long/images", (50,), h5py.vlen_dtype("u1"))
    for i in range(50):
        images[i] = np.full(100_000 + i, i, "u1")
(Path(__file__).parent / "variable.h5.gz").write_bytes(gzip.compress(file.getvalue(), mtime=0))
