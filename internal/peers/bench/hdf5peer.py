"""h5py's side of the benchmark, and the files that it reads."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np


def make(folder: Path) -> None:
    done = folder / "hdf5-done"
    if done.exists():
        return
    matrix = np.random.default_rng(0).standard_normal((16384, 8192), np.float32)
    with h5py.File(folder / "plain.h5", "w") as file:
        file["x"] = matrix
    with h5py.File(folder / "shuffled.h5", "w") as file:
        file.create_dataset("x", data=matrix[:8192, :4096], shuffle=True, compression="gzip")
    done.touch()


def load(path: Path) -> dict[str, Any]:
    with h5py.File(path) as file:
        return {name: dataset[()] for name, dataset in file.items()}
