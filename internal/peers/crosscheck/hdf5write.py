"""usage: hdf5write.py trees FOLDER | large FILE

trees: compares each NAME.h5 with the tree and the attributes in NAME.pkl, and then adds to it.
large: checks the dataset "rows", whose element i is i // 1000 modulo 251, and overwrites a part of it.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np

ADDED = 70  # enough to move links and attributes out of an object's header


def compare_value(got: Any, want: Any) -> None:
    if want is None:
        assert isinstance(got, h5py.Empty)
    elif isinstance(want, str):
        assert isinstance(got, str) and got == want
    elif isinstance(want, list):
        assert len(got) == len(want)
        for got_item, want_item in zip(got, want, strict=True):
            compare_value(got_item, want_item)
    elif isinstance(want, np.ndarray) and want.dtype.kind == "U":
        compare_value(got, want.tolist())
    else:
        want = np.asarray(want)
        got = np.asarray(got, want.dtype if isinstance(got, bytes) else None)  # NumPy trims a single string
        assert (got.dtype, got.shape) == (want.dtype, want.shape), (got.dtype, got.shape, want.dtype, want.shape)
        assert got.tobytes() == want.tobytes()


def compare(node: Any, want: Any, attributes: dict[str, Any], compressed: bool) -> None:
    children = want if isinstance(want, dict) else {}
    own = {name: value for name, value in attributes.items() if name not in children}
    assert list(node.attrs) == list(own) and len(node.attrs) == len(own), node.name
    for name, value in own.items():
        compare_value(node.attrs[name], value)
    if isinstance(want, dict):
        assert list(node) == list(want), node.name
        for name, child in want.items():
            compare(node[name], child, attributes.get(name, {}), compressed)
        return
    chunked = compressed and node.dtype.kind != "O" and bool(node.shape) and node.size > 0
    assert (node.compression, node.shuffle) == (("gzip", True) if chunked else (None, False)), node.name
    is_text = node.dtype.kind == "O" and h5py.check_string_dtype(node.dtype)
    compare_value(node.asstr()[()] if is_text else node[()], want)


def add(node: Any, count: int) -> None:
    """Gives every object attributes, and every group datasets, whose names start with a plus."""
    if "+0" in node.attrs:  # another link has led here
        return
    for i in range(count):
        node.attrs[f"+{i}"] = f"text {i}"
    if isinstance(node, h5py.Group):
        for child in list(node.values())[:20]:
            add(child, 1 + (count * 7) % ADDED)
        for i in range(count):
            node[f"+{i}"] = np.arange(i + 1, dtype="i8")
        if "doomed" in node:
            del node["doomed"]
    if "doomed attribute" in node.attrs:
        del node.attrs["doomed attribute"]


def trees(folder: Path) -> None:
    for number, path in enumerate(sorted(folder.glob("*.h5"))):
        print(path.name, file=sys.stderr)
        tree, attributes, compressed = pickle.loads(path.with_suffix(".pkl").read_bytes())
        with h5py.File(path, "r+") as f:
            compare(f, tree, attributes, compressed)
            add(f, 1 + number % ADDED)


def large(path: Path) -> None:
    with h5py.File(path, "r+") as f:
        rows = f["rows"]
        count, width = rows.shape
        assert rows.id.get_num_chunks() > 64 * 64
        for row in range(count):
            first = row * width
            runs = np.arange(first // 1000, (first + width) // 1000 + 1) % 251
            assert np.array_equal(rows[row], np.repeat(runs.astype("u1"), 1000)[first % 1000 :][:width]), row
        rows[::100] = np.arange(width) % 256


if __name__ == "__main__":
    {"trees": trees, "large": large}[sys.argv[1]](Path(sys.argv[2]))
