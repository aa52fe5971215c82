"""Python's sides of the benchmark. Answers each line of JSON on standard input with one on standard output."""

import ctypes
import functools
import gc
import io
import json
import pickle
import platform
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import blocks
import files
import h5py
import models
import numpy as np
import safetensors
import safetensors.torch
import scipy.io
import torch

LIBC = ctypes.CDLL(None)
PR_SET_THP_DISABLE = 41


def load_npz(path: Path) -> dict[str, Any]:
    with np.load(path) as archive:
        return dict(archive)


def load_hdf5(path: Path) -> dict[str, Any]:
    with h5py.File(path) as file:
        return {name: dataset[()] for name, dataset in file.items()}


def load_native(path: Path) -> Any:
    array = np.load(path)
    return array.byteswap(inplace=True).view(array.dtype.newbyteorder())


def load_floats(path: Path, mmap: bool) -> dict[str, torch.Tensor]:
    return {name: t.float() for name, t in torch.load(path, mmap=mmap).items()}


def load_dicts(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def list_safetensors(path: Path) -> set[tuple[str, str, tuple[int, ...]]]:
    with safetensors.safe_open(path.with_suffix(".safetensors"), "pt") as file:
        slices = {name: file.get_slice(name) for name in file.keys()}
        return {(name, part.get_dtype(), tuple(part.get_shape())) for name, part in slices.items()}


def read_into(array: Any, path: Path) -> Any:
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        file.readinto(array)
    return array


@functools.cache
def mapped(path: Path) -> Any:
    return np.load(path, mmap_mode="r"), np.arange(256) * 40503 % 65536


def take_mapped(path: Path) -> Any:
    array, rows = mapped(path)
    return array[rows]


def last_batch(path: Path) -> Any:
    with h5py.File(path, rdcc_nbytes=64 << 20) as file:
        dataset = file["x"]
        for first in range(0, len(dataset), 256):
            batch = dataset[first : first + 256]
        return batch


def load_one(path: Path) -> Any:
    with h5py.File(path) as file:
        return file["d637"][()]


LOADERS: dict[str, Callable[[Path], Any]] = {
    ".pt": torch.load,
    ".npy": np.load,
    ".npz": load_npz,
    ".safetensors": safetensors.torch.load_file,
}

# By work, or by work and side. Each ends with values in memory of its own, and safetensors alone would only map them.
READS: dict[str, Callable[[Path], Any]] = {
    "pt": torch.load,
    "pt-bypass": torch.load,
    "stream": lambda path: torch.load(io.BytesIO(path.read_bytes())),  # torch.load must be able to seek
    "tiny": torch.load,
    "bfloat16": lambda path: load_floats(path, False),
    "float16": lambda path: load_floats(path, False),
    "bfloat16/torch mmap": lambda path: load_floats(path, True),
    "float16/torch mmap": lambda path: load_floats(path, True),
    "npy": np.load,
    "npy-bypass": np.load,
    "small": np.load,
    "big": load_native,
    "fortran": lambda path: np.ascontiguousarray(np.load(path)),
    "npz": load_npz,
    "npz-noise": load_npz,
    "mat": lambda path: {name: array for name, array in scipy.io.loadmat(path).items() if name[0] != "_"},
    "safetensors": lambda path: {name: t.clone() for name, t in safetensors.torch.load_file(path).items()},
    "hdf5": load_hdf5,
    "hdf5-gzip": load_hdf5,
    "take": take_mapped,
    "take-new": take_mapped,
    "batches": last_batch,
    "one": load_one,
    "dicts": load_dicts,
    "open": list_safetensors,
    "open-pt": list_safetensors,
    "open-pt/torch mmap": lambda path: {(k, str(t.dtype), t.shape) for k, t in torch.load(path, mmap=True).items()},
    **blocks.READS,
    **models.READS,
}

# These get what the file holds, which is loaded before the clock starts.
PREPARED: dict[str, Callable[[Any, Path], Any]] = {
    "into": read_into,
    "save-pt": lambda value, path: torch.save(value, path.with_stem("saved")),
    "save-npy": lambda value, path: np.save(path.with_stem("saved"), value),
    "save-npz": lambda value, path: np.savez_compressed(path.with_stem("saved"), **value),
    "save-noise": lambda value, path: np.savez_compressed(path.with_stem("saved"), **value),
}


def floats(array: Any) -> Any:
    return np.ascontiguousarray(array.float() if isinstance(array, torch.Tensor) else array)


def digest(value: Any) -> int:
    """Sums a CRC-32 for each tensor, dict or line of a listing, as ours.go does."""
    if value is None:
        return 0
    if isinstance(value, list):
        sums = [zlib.crc32("{} {} {:.3f} {}".format(*row.values()).encode()) for row in value]
    elif isinstance(value, set):
        names = {"F32": "float32", "torch.float32": "float32"}
        sums = [zlib.crc32(f"{key} {names[dtype]} [{shape[0]} {shape[1]}]".encode()) for key, dtype, shape in value]
    else:
        arrays = value.items() if isinstance(value, dict) else [("", value)]
        sums = [zlib.crc32(floats(array).data, zlib.crc32(name.encode())) for name, array in arrays]
    return sum(sums) % 2**32


def run(request: dict[str, Any]) -> Any:
    work, path, repeat = request["Work"], Path(request["Folder"], request["File"]), request["Repeat"]
    if work == "make":
        files.make(Path(request["Folder"]), request["File"])
        return None
    if work == "versions":
        libraries = {"NumPy": np, "PyTorch": torch, "SciPy": scipy, "safetensors": safetensors, "h5py": h5py}
        versions = [f"{name} {library.__version__}" for name, library in libraries.items()]
        return ", ".join([f"CPython {platform.python_version()}", *versions])
    if work == "digest":
        return {"Digest": digest(LOADERS[path.suffix](path))}
    LIBC.prctl(PR_SET_THP_DISABLE, int(request["SmallPages"]), 0, 0, 0)
    timed: Callable[..., Any]
    if work in PREPARED:
        timed, arguments = PREPARED[work], [LOADERS[path.suffix](path), path]
        if work == "into":
            arguments[0].fill(0)
    else:
        timed, arguments = READS.get(f"{work}/{request['Side']}", READS[work]), [path]
    if repeat:
        timed(*arguments)
    start = time.perf_counter()
    for _ in range(repeat or 1):
        result = timed(*arguments)
    return {"Seconds": (time.perf_counter() - start) / (repeat or 1), "Digest": digest(result)}


def main() -> None:
    gc.freeze()  # the collector need not look at what the imports made
    for line in sys.stdin:
        answer = run(json.loads(line))
        gc.collect()
        LIBC.malloc_trim(0)  # so that the next run gets fresh memory
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
