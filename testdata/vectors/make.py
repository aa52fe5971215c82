"""Makes the vector sets and IDX files. These formats have no library of their own, so NumPy lays them out."""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
GRID = np.arange(12).reshape(4, 3)


def vecs(rows: list[list[int]], dtype: str) -> bytes:
    return b"".join(np.array(len(row), "<i4").tobytes() + np.array(row, dtype).tobytes() for row in rows)


def with_shape(array: np.ndarray, order: str, dtype: str) -> bytes:
    return bytes(np.array(array.shape, order + "u4").tobytes() + array.astype(order + dtype).tobytes())


def idx(array: np.ndarray, number: int, dtype: str) -> bytes:
    return bytes([0, 0, number, array.ndim]) + with_shape(array, ">", dtype)


FILES = {
    "grid.fvecs": vecs(GRID.tolist(), "<f4"),
    "grid.ivecs": vecs(GRID.tolist(), "<i4"),
    "grid.bvecs": vecs(GRID.tolist(), "u1"),
    "grid.fbin": with_shape(GRID, "<", "f4"),
    "grid.ibin": with_shape(GRID, "<", "i4"),
    "grid.u8bin": with_shape(GRID, "<", "u1"),
    "grid.i8bin": with_shape(GRID, "<", "i1"),
    "grid-idx2-ubyte": idx(GRID, 8, "u1"),
    "grid-idx2-int": idx(GRID, 12, "i4"),
    "cube.idx": idx(GRID.reshape(2, 2, 3) / 2, 14, "f8"),
    "distances.ibin": with_shape(GRID, "<", "i4") + (GRID / 2).astype("<f4").tobytes(),
    # The lengths add up to the size of four equal rows.
    "bad_lengths.fvecs": vecs([[0, 1, 2], [3, 4], [5, 6, 7, 8], [9, 10, 11]], "<f4"),
}
for name, data in FILES.items():
    (HERE / name).write_bytes(data)
