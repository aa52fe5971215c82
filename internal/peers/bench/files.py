"""Makes the files that the benchmark reads, each by itself and the same every time."""

import collections
import json
import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import blocks
import h5py
import models
import numpy as np
import safetensors.torch
import scipy.io
import torch

SHARDS = 20


def model(dtype: torch.dtype = torch.float32) -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    weights = collections.OrderedDict()
    for name in (f"layers.{i}.{part}.weight" for i in range(32) for part in ("up", "down")):
        t = torch.randn(1024, 2048)
        t[t.abs() < 1e-4] = 1e-4  # gopickle misreads float16's subnormals, and would fail the check of values
        weights[name] = t.to(dtype)
    return weights


def save_shards(index: Path) -> None:
    weights = model()
    where = {
        name: f"model-{i * SHARDS // len(weights) + 1:05}-of-{SHARDS:05}.safetensors" for i, name in enumerate(weights)
    }
    for shard in set(where.values()):
        safetensors.torch.save_file(
            {name: t for name, t in weights.items() if where[name] == shard}, index.parent / shard
        )
    index.write_text(
        json.dumps({"metadata": {"total_size": sum(t.nbytes for t in weights.values())}, "weight_map": where})
    )


def tiny_tensors() -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    return collections.OrderedDict((f"p.{i}.weight", torch.randn(4, 4)) for i in range(20_000))


def matrix(rows: int = 16384, columns: int = 8192) -> Any:
    return np.random.default_rng(0).standard_normal((rows, columns), np.float32)


def noise() -> dict[str, Any]:
    return {f"a{i}": array for i, array in enumerate(np.split(matrix(32 * 1024, 1024), 32))}


def rounded() -> dict[str, Any]:
    return {name: array.round(2) for name, array in noise().items()}


def dicts() -> list[dict[str, Any]]:
    return [{"id": i, "name": f"item{i}", "score": i / 8, "label": i % 10} for i in range(500_000)]


def save_hdf5(path: Path, array: Any, **filters: Any) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=array, **filters)


def save_many(path: Path) -> None:
    with h5py.File(path, "w") as file:
        for i, row in enumerate(matrix(1000, 6000)):
            file[f"d{i}"] = row


MAKERS: dict[str, Callable[[Path], Any]] = {
    "float32.pt": lambda path: torch.save(model(), path),
    "bfloat16.pt": lambda path: torch.save(model(torch.bfloat16), path),
    "float16.pt": lambda path: torch.save(model(torch.float16), path),
    "float32.safetensors": lambda path: safetensors.torch.save_file(model(), path),
    "sharded/model.safetensors.index.json": save_shards,
    "tiny.pt": lambda path: torch.save(tiny_tensors(), path),
    "plain.npy": lambda path: np.save(path, matrix()),
    "big.npy": lambda path: np.save(path, matrix().astype(">f4")),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(matrix())),
    "small.npy": lambda path: np.save(path, matrix(1, 224)[0]),
    "noise.npz": lambda path: np.savez_compressed(path, **noise()),
    "rounded.npz": lambda path: np.savez_compressed(path, **rounded()),
    "rounded.mat": lambda path: scipy.io.savemat(path, rounded(), do_compression=True),
    "plain.h5": lambda path: save_hdf5(path, matrix()),
    "shuffled.h5": lambda path: save_hdf5(path, matrix(8192)[:, :4096], shuffle=True, compression="gzip"),
    "batches.h5": lambda path: save_hdf5(path, matrix(32768, 1024).round(2), compression="gzip"),
    "many.h5": save_many,
    "rows.npy": lambda path: np.save(path, matrix(65536, 1024)),
    "columns.npy": lambda path: np.save(path, np.asfortranarray(matrix(4096, 1024))),
    "vector.npy": lambda path: np.save(path, matrix(1, 4 << 20)[0]),
    "dicts.pkl": lambda path: path.write_bytes(pickle.dumps(dicts())),
    **{f"{name}.gguf": blocks.make for name in blocks.NAMES},
    **models.MAKERS,
}


def make(folder: Path, name: str) -> None:
    """Makes a missing file aside and then moves it, so that a run that is cut short leaves no half of one."""
    if (folder / name).exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as aside:
        path = Path(aside, name)
        path.parent.mkdir(exist_ok=True)
        MAKERS[name](path)
        for made in Path(aside).iterdir():
            made.rename(folder / made.name)
