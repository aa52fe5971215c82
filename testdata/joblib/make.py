"""Makes the joblib fixtures, and a file of two joined streams for each compressor."""

import bz2
import gzip
import lzma
import pickle
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import lz4.frame
import numpy as np
import zstandard
from joblib import numpy_pickle

PLAIN = Path(__file__).parent / "plain"
COMPRESSED = Path(__file__).parent / "compressed"
warnings.simplefilter("ignore", PendingDeprecationWarning)

grid: Any = np.arange(6, dtype="<f4").reshape(2, 3)
TREE = {
    "c": grid,
    "f": np.asfortranarray(grid),
    "big": np.array([1, 256], dtype=">i4"),
    "objects": np.array(["shared", None, np.arange(2, dtype="u1")], dtype=object),
    "records": np.array([(1, 0.5)], dtype=[("a", "<i2"), ("b", "<f8")]),
    "matrix": np.matrix([[7, 8]], dtype="i1"),
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 2), dtype="f4"),
    "last": "shared",
}

for protocol in (2, 5):
    joblib.dump(TREE, PLAIN / f"protocol{protocol}.joblib", protocol=protocol)
for method in ("zlib", "gzip", "bz2", "xz", "lzma", "lz4"):
    joblib.dump(TREE, COMPRESSED / f"{method}.joblib", compress=(method, 3))
with (PLAIN / "several.joblib").open("wb") as f:
    joblib.dump(TREE, f)
    joblib.dump(grid, f)
joblib.dump({"w": np.arange(4096, dtype="u2")}, PLAIN / "long.joblib")

COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gz": lambda data: gzip.compress(data, mtime=0),
    "z": zlib.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0 if data.startswith(b"\x80") else 1),
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE),
    "lz4": lz4.frame.compress,
    "zst": zstandard.compress,
}
plain = pickle.dumps({"c": grid}, 4)
for extension, compress in COMPRESSORS.items():
    (COMPRESSED / f"joined.pkl.{extension}").write_bytes(compress(plain[:50]) + compress(plain[50:]))


def init_unaligned(self: Any, subclass: Any, shape: Any, order: str, dtype: Any, **_: Any) -> None:
    """Gives the wrapper the attributes that it had before joblib 1.2."""
    vars(self).update(subclass=subclass, shape=shape, order=order, dtype=dtype, allow_mmap=True)


numpy_pickle.NumpyArrayWrapper.__init__ = init_unaligned
joblib.dump(TREE, PLAIN / "unaligned.joblib", protocol=3)
