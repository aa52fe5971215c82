"""usage: hdf5files.py FOLDER FIRST END

For each seed from FIRST up to END, writes a random SEED.h5, and as SEED.pkl the leaves that h5py reads from it.
"""

import ctypes
import math
import pickle
import random
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np

LIBRARY = ctypes.CDLL(h5py.h5p.__file__)  # for the properties that h5py does not wrap
NUMBERS = "? i1 u1 <i2 >u2 <i4 >i4 <u4 >i8 <u8 <f2 >f2 <f4 >f4 <f8 >f8 <c8 >c8 <c16".split()
OTHERS: list[Any] = [
    "S5",
    "V3",
    [("id", ">i4"), ("x", "<f8"), ("name", "S3")],
    [("at", "<f4", (2, 3)), ("inner", [("a", "u1"), ("b", ">u2")])],
]
VERSIONS = ["earliest", "latest", "v18", "v110", "v114"]


class Writer:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)

    def chance(self, p: float) -> bool:
        return self.random.random() < p

    def is_large(self) -> bool:
        return self.seed % 100 < 2

    def create(self, path: Path) -> Any:
        version = VERSIONS[self.seed % len(VERSIONS)]
        creation, access = h5py.h5p.create(h5py.h5p.FILE_CREATE), h5py.h5p.create(h5py.h5p.FILE_ACCESS)
        access.set_libver_bounds(getattr(h5py.h5f, "LIBVER_" + version.upper()), h5py.h5f.LIBVER_LATEST)
        creation.set_userblock(self.random.choice([0, 0, 512, 4096]))
        if self.chance(0.2) and not self.is_large():
            creation.set_sizes(4, self.random.choice([4, 8]))
        if self.chance(0.2):
            every_type = 0x182A
            LIBRARY.H5Pset_shared_mesg_nindexes(ctypes.c_int64(creation.id), 1)
            LIBRARY.H5Pset_shared_mesg_index(ctypes.c_int64(creation.id), 0, every_type, 1)
        return h5py.File(h5py.h5f.create(bytes(path), fcpl=creation, fapl=access))

    def shape(self, least_rank: int = 0) -> tuple[int, ...]:
        rank = self.random.randint(least_rank, 4)
        return tuple(
            self.random.randint(0 if self.chance(0.03) else 1, [0, 3000, 70, 16, 8][rank]) for _ in range(rank)
        )

    def array(self, shape: tuple[int, ...], dtype: Any = None) -> Any:
        dtype = np.dtype(dtype or self.random.choice(NUMBERS + OTHERS))
        most = 2 if dtype.kind == "b" else self.random.choice([1, 3, 256])
        return (
            self.numbers.integers(most, size=math.prod(shape) * dtype.itemsize, dtype="u1").view(dtype).reshape(shape)
        )

    def text(self) -> str:
        return "".join(self.random.choices("abé日 ", k=self.random.choice([0, 1, 7, 8, 5000])))

    def chunked(self, group: Any, name: str) -> None:
        data = self.array(self.shape(least_rank=1))
        shape = tuple(max(n, 1) for n in data.shape)
        # With lengths of 4 bytes, the HDF5 library cannot read back its own unlimited axes.
        wide = group.file.id.get_create_plist().get_sizes()[1] == 8
        limits = [self.random.choice([n, n, n, n + 9, None if wide else n]) for n in shape]
        chunks = (
            shape
            if self.chance(0.1)
            else tuple(self.random.randint(1, self.random.choice([min(n, 3), n])) for n in shape)
        )
        options: dict[str, Any] = {"dcpl": h5py.h5p.create(h5py.h5p.DATASET_CREATE)}
        if self.chance(0.65):
            options["compression"] = self.random.choice(["gzip", "lzf", None])
            options["shuffle"] = self.chance(0.6)
            options["fletcher32"] = self.chance(0.4)
            if not options["fletcher32"] and self.chance(0.2):
                options["dcpl"].set_fletcher32()  # before the others, as netCDF has it
            if self.chance(0.15):
                unfiltered_edges = 2
                options["dcpl"].set_chunk(chunks)
                LIBRARY.H5Pset_chunk_opts(ctypes.c_int64(options["dcpl"].id), unfiltered_edges)
        if self.chance(0.3):
            options["dcpl"].set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        if data.dtype.kind in "iu" and self.chance(0.7):
            options["fillvalue"] = 7
        dataset = group.create_dataset(name, data.shape, data.dtype, chunks=chunks, maxshape=tuple(limits), **options)
        if self.chance(0.5) or not data.size:
            dataset[...] = data
            return
        for _ in range(self.random.randrange(6)):
            starts = [self.random.randrange(n) for n in shape]
            box = tuple(slice(start, self.random.randint(start + 1, n)) for start, n in zip(starts, shape, strict=True))
            dataset[box] = data[box]

    def other(self, group: Any, name: str) -> None:
        match self.random.randrange(9):
            case 0:
                group[name] = self.text()
            case 1:
                words = np.array([self.text() for _ in range(6)], object).reshape(2, 3)
                group.create_dataset(name, data=words, dtype=h5py.string_dtype(), compression="gzip")
            case 2:
                dataset = group.create_dataset(name, (4,), h5py.vlen_dtype("i4"))
                for i in range(3):
                    dataset[i] = self.array((self.random.randint(1, 2000),), "i4")
            case 3:
                group.create_dataset(name, self.shape(), "i2", fillvalue=-3)
            case 4:
                compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
                compact.set_layout(h5py.h5d.COMPACT)
                group.create_dataset(name, data=self.array((3, 2)), dcpl=compact)
            case 5:
                dataset = group.create_dataset(name, (9,), np.dtype((">i2", (2, 3))), chunks=(2,), shuffle=True)
                dataset[3:6] = self.array((3, 2, 3), ">i2")
            case 6:
                group[name + "_type"] = np.dtype(OTHERS[2])
                group.create_dataset(name, data=self.array((4,), OTHERS[2]), dtype=group[name + "_type"])
            case _:
                group[name] = self.array(self.shape())

    def attributes(self, node: Any, count: int) -> None:
        for i in self.random.sample(range(count), count):
            size = self.random.choice([3, 3, 1500])
            node.attrs[f"a{i}"] = self.random.choice([self.text(), i, i / 8, self.array((size,), "f4")])

    def group(self, group: Any, depth: int) -> None:
        count = self.random.choice([2, 7, 12])
        for i in self.random.sample(range(count), count):
            name = f"n{i}é"
            if depth < 2 and self.chance(0.2):
                self.group(group.create_group(name, track_order=self.chance(0.4)), depth + 1)
            elif self.chance(0.65):
                self.chunked(group, name)
            else:
                self.other(group, name)
            self.attributes(group[name], self.random.choice([0, 0, 1, 20]))
            if self.chance(0.15):
                group[name + "_link"] = self.random.choice(
                    [group[name], h5py.SoftLink(name), h5py.SoftLink(group[name].name)]
                )
            elif self.chance(0.05):
                del group[name]

    def large(self, root: Any) -> None:
        """Adds what makes B-trees deep, heaps indirect twice over, and the arrays of chunks paged."""
        many = root.create_group("many", track_order=self.chance(0.5))
        root["one"] = 1
        for i in range(3000):
            many[f"{i:0400}"] = root["one"]
        self.attributes(root.create_group("described"), 600)
        for name, limits in {
            "fixed": (90, 90),
            "rows": (None, 2000),
            "columns": (2000, None),
            "both": (None, None),
        }.items():
            dataset = root.create_dataset(
                name, (90, 90), "u2", chunks=(1, 1), maxshape=limits, fletcher32=self.chance(0.5)
            )
            for rows in (slice(0, 60), slice(85, 90)):
                dataset[rows] = self.array(dataset[rows].shape, "u2")


def add_leaves(leaves: dict[str, Any], path: str, value: Any) -> None:
    if isinstance(value, np.ndarray) and value.dtype == object:
        for i, item in enumerate(value):
            add_leaves(leaves, f"{path}.{i}", item)
    else:
        leaves[path] = value.decode() if type(value) is bytes else value


def read(node: Any, path: str, values: dict[str, Any], metadata: dict[str, Any]) -> None:
    for name, value in node.attrs.items():
        add_leaves(metadata, path + name, value.item() if isinstance(value, np.generic) else value)
    if isinstance(node, h5py.Group):
        for name, child in node.items():
            read(child, f"{path}{name}.", values, metadata)
    elif isinstance(node, h5py.Dataset):
        add_leaves(values, path[:-1], node[()] if node.dtype == object else node[...])


def main() -> None:
    folder = Path(sys.argv[1])
    for seed in range(int(sys.argv[2]), int(sys.argv[3])):
        writer, path = Writer(seed), folder / f"{seed}.h5"
        with writer.create(path) as root:
            writer.group(root, 0)
            if writer.is_large():
                writer.large(root)
        values: dict[str, Any] = {}
        metadata: dict[str, Any] = {}
        with h5py.File(path) as root:
            read(root, "", values, metadata)
        path.with_suffix(".pkl").write_bytes(pickle.dumps([values, metadata]))


if __name__ == "__main__":
    main()
