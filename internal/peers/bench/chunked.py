"""Makes and reads the benchmark's chunked arrays. It speaks as peers.py does, under a Python that has TensorStore."""

import ctypes
import json
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np
import tensorstore
import zarr

hdf5plugin.register(force=True)  # or else NetCDF's own plug-ins of the same filters are used

CHUNKS = (512, 1024)


def field() -> Any:
    """Returns 256 MiB of measurements: a slow wave with noise, to two decimals."""
    wave = 20 * np.sin(np.linspace(0, 30, 8192, dtype=np.float32))
    return (wave + wave[:, None] + np.random.default_rng(0).standard_normal((8192, 8192), np.float32)).round(2)


def save_hdf5(path: Path) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=field(), chunks=CHUNKS, **hdf5plugin.Blosc())


def save_zarr(path: Path, **options: Any) -> None:
    zarr.create_array(str(path.parent), data=field(), chunks=CHUNKS, **options)


MAKERS: dict[str, Callable[[Path], None]] = {
    "blosc.h5": save_hdf5,
    "blosc.zarr/zarr.json": lambda path: save_zarr(path, compressors=zarr.codecs.BloscCodec(cname="lz4")),
    "zstd.zarr/zarr.json": save_zarr,
    "sharded.zarr/zarr.json": lambda path: save_zarr(path, shards=(2048, 8192)),
}


def make(folder: Path, name: str) -> None:
    if (folder / name).exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as aside:
        MAKERS[name](Path(aside, name))
        for made in Path(aside).iterdir():
            made.rename(folder / made.name)


def read(path: Path) -> tuple[str, Any]:
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return "x", file["x"][()]
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path.parent)}}
    return "", tensorstore.open(spec).result().read().result()


def run(request: dict[str, Any]) -> Any:
    if request["Work"] == "make":
        make(Path(request["Folder"]), request["File"])
        return None
    if request["Work"] == "versions":
        return ", ".join(f"{name} {version(name)}" for name in ["TensorStore", "hdf5plugin"])
    start = time.perf_counter()
    name, array = read(Path(request["Folder"], request["File"]))
    return {"Seconds": time.perf_counter() - start, "Digest": zlib.crc32(array.data, zlib.crc32(name.encode()))}


for line in sys.stdin:
    answer = run(json.loads(line))
    ctypes.CDLL(None).malloc_trim(0)  # so that the next run gets fresh memory
    print(json.dumps(answer), flush=True)
