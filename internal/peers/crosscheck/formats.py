"""Loads and saves each format with the tool that defines it."""

import gzip
import io
import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import scipy.io
import torch
import yaml


@dataclass
class Format:
    load: Callable[[Path], Any]
    save: Callable[[Any, Path], object]


def of_bytes(loads: Callable[[bytes], Any], dumps: Callable[[Any], bytes]) -> Format:
    """Returns a stream format, which is gzipped if its file's name says so."""

    def load(path: Path) -> Any:
        return loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())

    def save(tree: Any, path: Path) -> None:
        path.write_bytes(gzip.compress(dumps(tree)) if path.suffix == ".gz" else dumps(tree))

    return Format(load, save)


def pickle_format(protocol: int) -> Format:
    def loads(data: bytes) -> Any:
        assert data[:2] == bytes([0x80, protocol]), f"the pickle starts with {data[:2]!r}"
        return pickle.loads(data)

    return of_bytes(loads, partial(pickle.dumps, protocol=protocol))


def load_npy(data: bytes) -> Any:
    array = np.load(io.BytesIO(data), allow_pickle=True)
    return array.item() if array.dtype == object else array


def dump_npy(tree: Any) -> bytes:
    out = io.BytesIO()
    np.save(out, tree)
    return out.getvalue()


def load_npz(path: Path) -> dict[str, Any]:
    with np.load(path) as archive:
        return dict(archive)


def load_torch(path: Path, mmap: bool = False) -> Any:
    with torch.sparse.check_sparse_tensor_invariants():
        return torch.load(path, weights_only=True, mmap=mmap)


def save_safetensors(tensors: dict[str, torch.Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    own = {name: t.resolve_conj().clone(memory_format=torch.contiguous_format) for name, t in tensors.items()}
    safetensors.torch.save_file(own, path, metadata)


def sharded(shard: Format) -> Format:
    def load(path: Path) -> dict[str, torch.Tensor]:
        index = json.loads(path.read_bytes())
        shards = {name: shard.load(path.parent / name) for name in set(index["weight_map"].values())}
        tensors = {key: shards[name].pop(key) for key, name in index["weight_map"].items()}
        assert len(shards) > 1, "there is only one shard"
        assert not any(shards.values()), "a shard has tensors that the index does not list"
        assert index["metadata"]["total_size"] == sum(t.nbytes for t in tensors.values()), "total_size is wrong"
        return tensors

    def save(tensors: dict[str, torch.Tensor], path: Path) -> None:
        weight_map = {key: f"{i % 3}-{path.name.removesuffix('.index.json')}" for i, key in enumerate(tensors)}
        for name in set(weight_map.values()):
            shard.save({key: t for key, t in tensors.items() if weight_map[key] == name}, path.parent / name)
        metadata = {"total_size": sum(t.nbytes for t in tensors.values())}
        path.write_text(json.dumps({"metadata": metadata, "weight_map": weight_map}))

    return Format(load, save)


def load_mat(path: Path) -> dict[str, Any]:
    # Only mat_dtype tells logical from uint8, but it drops imaginary parts.
    plain, typed = scipy.io.loadmat(path), scipy.io.loadmat(path, mat_dtype=True)
    return {name: from_matlab(plain[name], typed[name]) for name in plain if not name.startswith("__")}


def from_matlab(plain: Any, typed: Any) -> Any:
    if not isinstance(plain, np.ndarray) or plain.dtype.kind == "c":
        return plain
    if plain.dtype.names:
        return {name: from_matlab(plain[0, 0][name], typed[0, 0][name]) for name in plain.dtype.names}
    if plain.dtype == object:
        fieldless = plain.size == 1 and plain.item() is None
        return {} if fieldless else list(map(from_matlab, plain.flat, typed.flat))
    return "".join(plain) if plain.dtype.kind == "U" else typed


def to_matlab(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: to_matlab(child) for name, child in value.items()}
    if isinstance(value, list):
        return np.fromiter(map(to_matlab, value), object, len(value))
    return value


def mat_format(compress: bool) -> Format:
    return Format(load_mat, lambda tree, path: scipy.io.savemat(path, to_matlab(tree), do_compression=compress))


TORCH = Format(load_torch, torch.save)
SAFETENSORS_PT = Format(safetensors.torch.load_file, partial(save_safetensors, metadata={"format": "pt"}))
FORMATS = {
    "torch": TORCH,
    "torch mmap": Format(partial(load_torch, mmap=True), torch.save),
    "torch legacy": Format(load_torch, partial(torch.save, _use_new_zipfile_serialization=False)),
    "torch shards": sharded(TORCH),
    "safetensors": Format(safetensors.torch.load_file, save_safetensors),
    "safetensors metadata": SAFETENSORS_PT,
    "safetensors shards": sharded(SAFETENSORS_PT),
    "npy": of_bytes(load_npy, dump_npy),
    "npz": Format(load_npz, lambda arrays, path: np.savez(path, **arrays)),
    "npz compressed": Format(load_npz, lambda arrays, path: np.savez_compressed(path, **arrays)),
    "mat": mat_format(compress=False),
    "mat compressed": mat_format(compress=True),
    "json": of_bytes(json.loads, lambda tree: json.dumps(tree).encode()),
    "jsonl": of_bytes(
        lambda data: [json.loads(line) for line in data.splitlines()],
        lambda rows: "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode(),
    ),
    "yaml": of_bytes(yaml.safe_load, lambda tree: yaml.safe_dump(tree, sort_keys=False).encode()),
    "text": of_bytes(bytes.decode, str.encode),
} | {f"pickle {protocol}": pickle_format(protocol) for protocol in range(2, 6)}
