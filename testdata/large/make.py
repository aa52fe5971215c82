"""Writes small files whose compressed chunks are large. Run it in this folder."""

import gzip
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint._extension import ZStandard

MIB = 1 << 20


def dotted(*shape: int) -> Any:
    """Zeros, but that every 100,003rd element is its own index."""
    values = np.zeros(int(np.prod(shape)), "f4")
    values[::100_003] = np.arange(0, values.size, 100_003)
    return values.reshape(shape)


def hdf5(name: str, data: Any, chunks: tuple[int, ...], **filters: Any) -> None:
    """The file is compressed again, since deflate leaves a thousandth of the zeros."""
    with tempfile.NamedTemporaryFile() as scratch:
        with h5py.File(scratch.name, "w") as f:
            f.create_dataset("a", data=data, chunks=chunks, track_times=False, **filters)
        Path(f"{name}.h5.gz").write_bytes(gzip.compress(scratch.read(), mtime=0))


def distributed() -> None:
    """Sixty tensors of 6 MiB. Tensor i is full of i."""
    state = {f"t{i}": torch.full((6 * MIB // 4,), float(i)) for i in range(60)}
    dcp.save(state, storage_writer=dcp.FileSystemWriter("zstd", _extensions=[ZStandard()]), no_dist=True)
    with tarfile.open("zstd.tar.gz", "w:gz") as tar:
        for path in sorted(Path("zstd").iterdir()):
            info = tarfile.TarInfo(path.name)
            info.size = path.stat().st_size
            with path.open("rb") as contents:
                tar.addfile(info, contents)
    shutil.rmtree("zstd")


hdf5("deflated", dotted(4096, 8192), (4096, 8192), compression="gzip")
hdf5("shuffled", dotted(4096, 8192), (4096, 3000), compression="gzip", shuffle=True)
hdf5("lzf", dotted(4096, 8192), (1536, 8192), compression="lzf")
hdf5("lzf_columns", dotted(4096, 8192), (4096, 2048), compression="lzf")
hdf5("ragged_deflated", dotted(1500, 1500), (1100, 1000), compression="gzip")
hdf5("ragged_shuffled", dotted(1500, 1500), (1100, 1000), compression="gzip", shuffle=True)
distributed()
