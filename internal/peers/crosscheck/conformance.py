"""Compares a file from elsewhere with tensorio's copy of it."""

import importlib
import json
import sys
from collections import Counter
from pathlib import Path

import scipy.io
import scipy.sparse


def compare_files(folder: str, original: str, copy: str) -> None:
    """Fails unless the copy has every leaf of the original. It may have more, which expect.py could not see there.

    The folder's expect.py reads both, and runs none of their code.
    """
    if folder not in sys.path:
        sys.path.append(folder)
    expect = importlib.import_module("expect")

    def leaves(tree: object) -> Counter[str]:
        found = expect.leaves(tree, [], frozenset())
        # An .npz is flat, so the numbers of a pickled member become arrays.
        return Counter(json.dumps(leaf) for leaf in found if "shape" in leaf or not copy.endswith(".npz"))

    want, tree = leaves(expect.load(Path(original))), expect.load(Path(copy))
    if copy.endswith(".mat"):
        tree |= sparse_logicals(copy)
    assert want, "the original has no leaves"
    lost = want - leaves(tree)
    assert not lost, f"the copy lacks {list(lost)[:3]}"


def sparse_logicals(path: str) -> dict[str, object]:
    """SciPy reads these as uint8, unless they have MATLAB's wrong tag, which Octave cannot read."""
    sparse = {name: value for name, value in scipy.io.loadmat(path).items() if scipy.sparse.issparse(value)}
    return {name: value.astype(bool) for name, value in sparse.items() if value.dtype == "uint8"}
