"""Writes random Zarr stores with zarr-python and TensorStore, and reads ours with both.

Beside each store is an .npy of the values that it must hold.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import tensorstore
import zarr
from zarr import codecs
from zarr.codecs import numcodecs as wrapped

NUMBERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
OTHERS = ["U3", "S4", "M8[ms]", "m8[10s]"]


class Case:
    """One random array, of which only a box is written."""

    def __init__(self, seed: int, dtypes: list[str]) -> None:
        self.random = np.random.default_rng(seed)
        self.dtype = np.dtype(self.pick(*dtypes))
        self.shape = [int(n) for n in self.random.integers(1, 14, self.random.integers(0, 5))]
        self.chunks = [int(self.random.integers(1 + n // 5, n + 2)) for n in self.shape]
        self.shards = [n * self.pick(1, 2, 3) for n in self.chunks]
        self.order = [int(k) for k in self.random.permutation(len(self.shape))]
        self.fill = np.array(self.pick(0, 1, 9)).astype(self.dtype)[()]
        self.box = tuple(slice(self.pick(0, 0, n // 2), None) for n in self.shape)
        self.values = np.full(self.shape, self.fill, self.dtype)
        self.values[self.box] = self.random.integers(0, 100, self.shape).astype(self.dtype)[self.box]

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def blosc(self) -> str:
        return str(self.pick("lz4", "blosclz", "zstd", "zlib"))


def python_v2(path: Path, c: Case) -> None:
    dtype = c.dtype.newbyteorder(c.pick("<", ">")) if c.dtype.kind not in "Mm" else c.dtype
    blosc = numcodecs.Blosc(c.blosc(), shuffle=c.pick(0, 1, 2))
    compressors = [
        numcodecs.Zlib(),
        numcodecs.GZip(),
        numcodecs.Zstd(),
        numcodecs.LZ4(),
        numcodecs.BZ2(),
        numcodecs.LZMA(),
    ]
    filters = [[], [numcodecs.Shuffle(dtype.itemsize)], [numcodecs.CRC32()], [numcodecs.Adler32()]]
    if dtype.kind in "iu":
        filters.append([numcodecs.Delta(dtype.str)])
    zarr.create_array(
        path,
        shape=c.shape,
        chunks=tuple(c.chunks),
        dtype=dtype,
        fill_value=c.fill,
        zarr_format=2,
        order=c.pick("C", "F"),
        filters=c.pick(*filters),
        compressors=c.pick(None, blosc, blosc, *compressors),
        chunk_key_encoding={"name": "v2", "separator": c.pick(".", "/")},
    )[c.box] = c.values[c.box]


def python_v3(path: Path, c: Case) -> None:
    blosc = codecs.BloscCodec(cname=c.pick("lz4", "zstd"), shuffle=c.pick("shuffle", "bitshuffle"))
    chains = [[], [blosc], [codecs.ZstdCodec(), codecs.Crc32cCodec()], [codecs.GzipCodec()], [wrapped.LZ4()]]
    shards: Any = {"shape": tuple(c.shards), "index_location": c.pick("start", "end")}
    zarr.create_array(
        path,
        shape=c.shape,
        chunks=tuple(c.chunks),
        shards=c.pick(None, shards) if c.shape else None,
        dtype=c.dtype,
        fill_value=c.fill,
        filters=c.pick([], [codecs.TransposeCodec(order=c.order)]),
        serializer=codecs.BytesCodec(endian=c.pick("little", "big")),
        compressors=c.pick(*chains),
        chunk_key_encoding=c.pick({"name": "default", "separator": "."}, {"name": "v2", "separator": "."}, None),
    )[c.box] = c.values[c.box]


def open_tensorstore(path: Path, driver: str, metadata: Any = None, **options: Any) -> Any:
    spec = {"driver": driver, "kvstore": f"file://{path}", "metadata": metadata or {}}
    return tensorstore.open(spec, **options).result()


def write_tensorstore(path: Path, c: Case, driver: str, metadata: Any) -> None:
    fill = [c.fill.real.item(), 0] if c.dtype.kind == "c" else c.fill.item()
    array = open_tensorstore(path, driver, {"shape": c.shape, "fill_value": fill, **metadata}, create=True)
    array[c.box] = c.values[c.box]


def tensorstore_v2(path: Path, c: Case) -> None:
    compressor = c.pick(None, {"id": "blosc", "cname": c.blosc()}, {"id": "zstd"}, {"id": "zlib"}, {"id": "bz2"})
    order = c.pick("C", "F") if len(c.shape) > 1 else "C"
    metadata = {"dtype": c.dtype.str, "chunks": c.chunks, "order": order, "compressor": compressor}
    write_tensorstore(path, c, "zarr", metadata)


def tensorstore_v3(path: Path, c: Case) -> None:
    def part(name: str, **configuration: Any) -> Any:
        return {"name": name, "configuration": configuration}

    serializer = part("bytes", endian=c.pick("little", "big"))
    chain = [serializer, *c.pick([], ["zstd"], ["gzip", "crc32c"], [part("blosc", cname=c.blosc())])]
    levels = c.pick(0, 1, 1, 2)  # shards may nest
    if levels:  # with some other orders, TensorStore fails to write them
        c.order = sorted(c.order, reverse=c.pick(False, True))
    grid, stored = c.chunks, [c.chunks[k] for k in c.order]
    for _ in range(levels):
        chain = [part("sharding_indexed", chunk_shape=stored, codecs=chain, index_location=c.pick("start", "end"))]
        grid = [n * c.pick(1, 2) for n in grid]
        stored = [grid[k] for k in c.order]
    metadata = {"chunk_grid": part("regular", chunk_shape=grid), "codecs": [part("transpose", order=c.order), *chain]}
    write_tensorstore(path, c, "zarr3", {"data_type": c.dtype.name, **metadata})


def write(folder: Path, count: int) -> None:
    writers = [python_v2, python_v3, tensorstore_v2, tensorstore_v3]
    for seed in range(count):
        case = Case(seed, NUMBERS + OTHERS if seed % 4 < 2 else NUMBERS)
        writers[seed % 4](folder / f"{seed}.zarr", case)
        np.save(folder / f"{seed}.npy", case.values)


def check_same(name: Path, got: Any, want: Any) -> None:
    got = np.asarray(got, want.dtype if want.dtype.kind in "SU" else None)
    assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes()), name


def read(folder: Path, count: int) -> None:
    for seed in range(count):
        store, want = folder / f"{seed}.zarr", np.load(folder / f"{seed}.npy")
        root: Any = zarr.open_group(store, mode="r", use_consolidated=True)
        check_same(store, root["group/values"][...], want)
        assert root.attrs.asdict() == {"seed": seed}
        assert root["group/values"].attrs.asdict() == {"unit": "µm"}
        assert root["words"][...].tolist() == [["a", ""], ["日本", "b"]]
        if want.dtype.kind in "biufc":
            check_same(store, open_tensorstore(store / "group/values", "zarr3").read().result(), want)
    for name in ("bfloat16", "float8_e4m3fn"):
        small = open_tensorstore(folder / name, "zarr3").read().result()
        assert (small.dtype.name, small.astype("f4").tolist()) == (name, [1.5, -2])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
