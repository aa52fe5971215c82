"""Reads vector sets and IDX files with NumPy, and saves what each holds beside it as PATH.npz."""

import gzip
import sys
from pathlib import Path

import numpy as np

VECS = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
BINS = {".fbin": "<f4", ".ibin": "<i4", ".u8bin": "u1", ".i8bin": "i1"}
IDX = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def read(path: Path) -> list[np.ndarray]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if path.suffix in VECS:
        length = int(np.frombuffer(data, "<i4", 1)[0])
        rows = np.frombuffer(data, [("length", "<i4"), ("values", VECS[path.suffix], (length,))])
        assert (rows["length"] == length).all()
        return [rows["values"]]
    if path.suffix in BINS:
        first, *rest = np.frombuffer(data, BINS[path.suffix], offset=8).reshape(-1, *np.frombuffer(data, "<u4", 2))
        return [first, *(distances.view("<f4") for distances in rest)]
    assert data[:2] == bytes(2)
    shape = np.frombuffer(data, ">u4", data[3], 4)
    return [np.frombuffer(data, IDX[data[2]], offset=4 + shape.nbytes).reshape(shape)]


for name in sys.argv[1:]:
    np.savez(name + ".npz", *read(Path(name)))
