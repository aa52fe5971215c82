"""Writes a file of a thousand datasets, whose headers lie between their data."""

import gzip
import io
from pathlib import Path

import h5py
import numpy as np

file = io.BytesIO()
with h5py.File(file, "w") as f:
    for i in range(1000):
        f[f"d{i}"] = np.full(6000, i, "f4")
    f["d5x/a"] = [1]
    f["d5x.b"] = [2]
    f["d5x.c"] = [3]
(Path(__file__).parent / "many.h5.gz").write_bytes(gzip.compress(file.getvalue(), mtime=0))
