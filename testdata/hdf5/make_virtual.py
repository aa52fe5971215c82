"""Writes the fixtures of virtual datasets with h5py."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import MultiBlockSlice, VirtualLayout, VirtualSource

HERE = Path(__file__).parent
GRID = np.arange(12, dtype="i2").reshape(3, 4)


def virtual(f: Any, name: str, shape: tuple[int, ...], *mappings: tuple[Any, Any], dtype: Any = "i2") -> None:
    layout = VirtualLayout(shape, dtype)
    for place, source in mappings:
        layout[place] = source
    f.create_virtual_dataset(name, layout, fillvalue=-1 if dtype == "i2" else None)


def own(name: str, *shape: int) -> Any:
    return VirtualSource(".", name, shape)


def write_own(f: Any) -> None:
    f["grid"] = GRID
    f.create_dataset("in/100%", data=GRID[0] + 100, dtype=">i4", chunks=(3,), compression="gzip")
    f["one"] = np.int16(9)
    grid, row = own("grid", 3, 4), own("/in/100%%", 4)
    virtual(f, "stacked", (3, 4), (0, row), (2, grid[1]))
    virtual(f, "woven", (2, 5), (np.s_[:, 0:4:2], row), (np.s_[:, 1:4:2], grid[::2, 1:3]))
    virtual(f, "blocks", (7,), (MultiBlockSlice(0, 4, 2, 3), own("stacked", 3, 4)[::2, :3]))
    virtual(f, "taken", (4,), (..., own("blocks", 7)[MultiBlockSlice(1, 3, 2, 2)]))
    virtual(f, "unmapped", (2,))
    creation, scalar = h5py.h5p.create(h5py.h5p.DATASET_CREATE), h5py.h5s.create(h5py.h5s.SCALAR)
    creation.set_virtual(scalar, b".", b"one", scalar)
    h5py.h5d.create(f.id, b"scalar", h5py.h5t.STD_I16LE, scalar, creation)


def write_external(f: Any) -> None:
    """The tests copy the sources to these names."""
    first, second = (VirtualSource(name, "grid", (3, 4)) for name in ("first.h5", "parts/second.h5"))
    virtual(f, "stacked", (2, 4), (0, first[0]), (1, second[2]))
    virtual(f, "typed", (4,), (..., VirtualSource("run/first.h5", "grid", (3, 4))[1]))
    for name, path in (("above", "../first.h5"), ("absolute", "/elsewhere/first.h5"), ("folder", "parts")):
        virtual(f, name, (3, 4), (..., VirtualSource(path, "grid", (3, 4))))
    virtual(f, "cycle", (1,), (..., VirtualSource("external_virtual.h5", "cycle", (1,))))


def write_bad(f: Any) -> None:
    f["row"] = GRID[0]
    f["text"] = ["a", "b", "c", "d"]
    f["bytes"] = np.array([b"a"] * 4)
    virtual(f, "absent", (4,), (..., own("nothing", 4)))
    virtual(f, "short", (5,), (..., own("row", 5)))
    virtual(f, "outside", (2,), (..., own("row", 5)[3:]))
    virtual(f, "of_text", (4,), (..., own("text", 4)))
    virtual(f, "of_bytes", (4,), (..., own("bytes", 4)))
    virtual(f, "as_text", (4,), (..., own("text", 4)), dtype=h5py.string_dtype())
    virtual(f, "overlap", (6,), (np.s_[:4], own("row", 4)), (np.s_[2:], own("row", 4)))
    virtual(f, "ping", (4,), (..., own("pong", 4)))
    virtual(f, "pong", (4,), (..., own("ping", 4)))
    virtual(f, "irregular", (5,), ([0, 1, 4], own("row", 4)[:3]))
    virtual(f, "vast", (2**20, 2**20), (np.s_[0, :4], own("row", 4)))
    creation, growing = h5py.h5p.create(h5py.h5p.DATASET_CREATE), h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,))
    growing.select_hyperslab((0,), (h5py.h5s.UNLIMITED,))
    creation.set_virtual(growing, b".", b"row", growing)
    h5py.h5d.create(f.id, b"unlimited", h5py.h5t.STD_I16LE, growing, creation)


def write_doubling(f: Any) -> None:
    """Each level has two mappings from the one below."""
    f["0"] = GRID[0]
    for level in range(1, 31):
        below = own(str(level - 1), 4)
        virtual(f, str(level), (4,), (np.s_[0::2], below[0::2]), (np.s_[1::2], below[1::2]))


if __name__ == "__main__":
    for name, version, write in (
        ("earliest_virtual", "earliest", write_own),
        ("latest_virtual", "latest", write_own),
        ("external_virtual", "latest", write_external),
        ("bad_virtual", "latest", write_bad),
        ("bad_virtual_doubling", "latest", write_doubling),
    ):
        with h5py.File(HERE / f"{name}.h5", "w", libver=version) as file:
            write(file)
