"""Makes the fixtures in old/. Its argument is a Python 2.7 that has NumPy and joblib 0.7.1."""

import subprocess
import sys
from pathlib import Path

DUMP = """
import argparse, joblib, numpy as np

grid = np.arange(6, dtype="<f4").reshape(2, 3)
tree = {
    "c": grid,
    "f": np.asfortranarray(grid),
    "big": np.array([1, 256], dtype=">i4"),
    "matrix": np.matrix([[7, 8]], dtype="i1"),
    "last": "shared",
}
joblib.dump(tree, "plain.pkl")
joblib.dump(tree, "inline.pkl", compress=3)
joblib.dump(tree, "compressed.pkl", compress=3, cache_size=0)  # even small arrays get a file
joblib.dump([np.array([argparse.Namespace(lr=0.5)], dtype=object)], "objects.pkl")
"""

subprocess.run([sys.argv[1], "-c", DUMP], cwd=Path(__file__).parent / "old", check=True)
