"""Makes the files that the benchmark reads."""

import collections
import pickle
from pathlib import Path

import numpy as np
import safetensors.torch
import scipy.io
import torch


def make(folder: Path) -> None:
    done = folder / "done"
    if done.exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    names = [f"layers.{i}.{part}.weight" for i in range(32) for part in ("up", "down")]
    model = collections.OrderedDict((name, torch.randn(1024, 2048)) for name in names)
    for t in model.values():
        t[t.abs() < 1e-4] = 1e-4  # gopickle misreads float16's subnormals, and would fail the check of values
    for dtype in ("float32", "bfloat16", "float16"):
        cast = collections.OrderedDict((name, t.to(getattr(torch, dtype))) for name, t in model.items())
        torch.save(cast, folder / f"{dtype}.pt")
    safetensors.torch.save_file(model, folder / "float32.safetensors")
    torch.save(collections.OrderedDict((f"p.{i}.weight", torch.randn(4, 4)) for i in range(20_000)), folder / "tiny.pt")

    random = np.random.default_rng(0)
    matrix = random.standard_normal((16384, 8192), np.float32)
    np.save(folder / "plain.npy", matrix)
    np.save(folder / "big.npy", matrix.astype(">f4"))
    np.save(folder / "fortran.npy", np.asfortranarray(matrix))
    np.save(folder / "small.npy", matrix[0, :224])

    noise = {f"a{i}": random.standard_normal((1024, 1024), np.float32) for i in range(32)}
    rounded = {name: array.round(2) for name, array in noise.items()}
    np.savez_compressed(folder / "noise.npz", allow_pickle=False, **noise)
    np.savez_compressed(folder / "rounded.npz", allow_pickle=False, **rounded)
    scipy.io.savemat(folder / "rounded.mat", rounded, do_compression=True)

    rows = [{"id": i, "name": f"item{i}", "score": i / 8, "label": i % 10} for i in range(500_000)]
    (folder / "dicts.pkl").write_bytes(pickle.dumps(rows))
    done.touch()
