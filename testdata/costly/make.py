"""Writes small HDF5 files that stand for far more than they store."""

from pathlib import Path

import h5py
import numpy as np

HERE = Path(__file__).parent
LEVELS = 20


def links() -> None:
    """Each group is linked twice from the one above it."""
    with h5py.File(HERE / "links.h5", "w", libver="latest") as f:
        below = f.create_dataset(None, data=np.ones(2, "f4"))
        for _ in range(LEVELS):
            group = f.create_group(None)
            group["a"] = group["b"] = below
            below = group
        f["layers"] = below


def unwritten() -> None:
    """Datasets whose chunks were never written."""
    with h5py.File(HERE / "unwritten.h5", "w", libver="latest") as f:
        f.create_dataset("a", (1 << 26,), "f4", chunks=(16,))
    with h5py.File(HERE / "unwritten_text.h5", "w", libver="latest") as f:
        f.create_dataset("a", (1 << 22,), h5py.string_dtype(), chunks=(1024,))


def cells() -> None:
    """A MAT-file of version 7.3, in which each cell array holds the next one twice."""
    path = HERE / "cells_v73.mat"
    with h5py.File(path, "w", userblock_size=512) as f:
        below = f.create_dataset("#refs#/0", data=np.ones((1, 2)))
        below.attrs["MATLAB_class"] = np.bytes_("double")
        for level in range(1, LEVELS + 1):
            name = "layers" if level == LEVELS else f"#refs#/{level}"
            below = f.create_dataset(name, data=[[below.ref], [below.ref]], dtype=h5py.ref_dtype)
            below.attrs["MATLAB_class"] = np.bytes_("cell")
    with path.open("r+b") as out:
        out.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


links()
unwritten()
cells()
