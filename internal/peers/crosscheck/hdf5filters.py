"""usage: hdf5filters.py FOLDER COUNT

Writes SEED.h5, whose datasets have random shapes, chunks and filters, and as SEED.pkl what h5py reads from it.
"""

import math
import pickle
import random
import sys
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np

hdf5plugin.register(force=True)  # or else NetCDF's own plug-ins of the same filters are used

INTEGERS = "i1 u1 <i2 >u2 <i4 >i4 <u4 >i8 <u8".split()
FLOATS = "<f4 >f4 <f8 >f8".split()
OTHERS = "<f2 <c16 S3 S20".split()


def values(choose: random.Random, shape: list[int], dtype: np.dtype[Any]) -> Any:
    """Returns a constant, a walk, a pattern that repeats or noise."""
    rng, count = np.random.default_rng(choose.getrandbits(32)), math.prod(shape)
    kind = choose.randrange(4)
    if kind == 0:
        flat = np.full(count, choose.randrange(3))
    elif kind == 1:
        flat = rng.integers(-3, 4, count).cumsum()
    elif kind == 2:
        flat = np.resize(rng.integers(0, 1000, choose.choice([3, 100, 5000])), count)
    elif dtype.kind == "f":
        flat = rng.standard_normal(count) * choose.choice([1, 1000])
    else:
        flat = rng.integers(-(2**63), 2**63, count)
    return flat.astype(dtype).reshape(shape)


def compressor(choose: random.Random) -> Any:
    inner = choose.choice(["blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"])
    return choose.choice(
        [
            *[hdf5plugin.Blosc(inner, choose.randrange(10), choose.randrange(3))] * 4,
            *[hdf5plugin.Bitshuffle(choose.choice([0, 8, 136]), choose.choice(["none", "lz4", "zstd"]))] * 2,
            hdf5plugin.Zstd(choose.choice([1, 3, 15])),
            hdf5plugin.LZ4(choose.choice([0, 100, 4096])),
            hdf5plugin.BZip2(choose.randint(1, 9)),
        ]
    )


def add_dataset(file: Any, name: str, choose: random.Random) -> Any:
    """Returns the values that it wrote."""
    rank = choose.randint(1, 3)
    shape = [choose.randint(1, round(choose.choice([300, 200_000]) ** (1 / rank))) for _ in range(rank)]
    options: dict[str, Any] = {"chunks": tuple(choose.randint(max(1, n // 4), n) for n in shape)}
    kind = choose.choice(["compressed"] * 4 + ["scaleoffset", "nbit"])
    dtype = np.dtype(
        choose.choice({"nbit": INTEGERS, "scaleoffset": INTEGERS + FLOATS}.get(kind, INTEGERS + FLOATS + OTHERS))
    )
    if kind == "scaleoffset":
        options["scaleoffset"] = (
            choose.randint(0, 4) if dtype.kind == "f" else choose.choice([0, 0, 5, 8 * dtype.itemsize])
        )
        options["fillvalue"] = choose.choice([None, 1])
        options["compression"] = choose.choice([None, "gzip"])
    elif kind == "nbit":
        narrow, bits = h5py.h5t.py_create(dtype).copy(), choose.randint(4 * dtype.itemsize + 1, 8 * dtype.itemsize)
        narrow.set_precision(bits)
        narrow.set_offset(choose.randint(0, 8 * dtype.itemsize - bits))
        options["dtype"] = h5py.Datatype(narrow)
        options["dcpl"] = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        options["dcpl"].set_filter(h5py.h5z.FILTER_NBIT)
    else:
        options.update(compressor(choose), shuffle=choose.random() < 0.3, fletcher32=choose.random() < 0.3)
    data = values(choose, shape, dtype)
    file.create_dataset(name, data=data, **options)
    return data


def read(dataset: Any, written: Any) -> Any:
    """HDF5 1.14 cannot read a scale-offset chunk that needs all of its bits, so it is not asked for lossless ones."""
    return written if dataset.scaleoffset == 0 and dataset.dtype.kind != "f" else dataset[()]


def main() -> None:
    for seed in range(int(sys.argv[2])):
        choose, path = random.Random(seed), Path(sys.argv[1], f"{seed}.h5")
        with h5py.File(path, "w", libver=choose.choice(["earliest", "latest"])) as file:
            written = {name: add_dataset(file, name, choose) for name in "abcdefghij"}
        with h5py.File(path) as file:
            arrays = {name: read(file[name], data) for name, data in written.items()}
        path.with_suffix(".pkl").write_bytes(pickle.dumps(arrays))


if __name__ == "__main__":
    main()
