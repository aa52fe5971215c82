"""Writes this folder's sharded checkpoints, in Hugging Face's layout, and a gzipped array."""

import gzip
import io
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

HERE = Path(__file__).parent

Shard = dict[str, torch.Tensor]

SHARDS: list[Shard] = [
    {"embed.weight": torch.arange(6.0).reshape(3, 2), "norm.bias": torch.ones(2)},
    {"head.weight": torch.arange(4).to(torch.bfloat16)},
]


def write_shards(stem: str, extension: str, save: Callable[[Shard, Path], None]) -> None:
    weight_map: dict[str, str] = {}
    for number, shard in enumerate(SHARDS, 1):
        name = f"{stem}-{number:05}-of-{len(SHARDS):05}{extension}"
        save(shard, HERE / name)
        weight_map |= dict.fromkeys(shard, name)
    size = sum(t.nbytes for shard in SHARDS for t in shard.values())
    index = {"metadata": {"total_size": size}, "weight_map": weight_map}
    text = json.dumps(index, indent=2, sort_keys=True) + "\n"
    (HERE / f"{stem}{extension}.index.json").write_text(text)


def save_safetensors(shard: Shard, path: Path) -> None:
    safetensors.torch.save_file(shard, path, {"format": "pt"})


def main() -> None:
    write_shards("model", ".safetensors", save_safetensors)
    write_shards("pytorch_model", ".bin", torch.save)
    array = io.BytesIO()
    np.save(array, np.arange(3.0))
    (HERE / "range.npy.gz").write_bytes(gzip.compress(array.getvalue(), mtime=0))


if __name__ == "__main__":
    main()
