"""Writes the arrays that hdf5storage 0.1 and SciPy store differently from MATLAB. It needs NumPy 1."""

from pathlib import Path

import hdf5storage
import numpy as np
import scipy.io

HERE = Path(__file__).parent
WORDS = np.array([["cat", "dog", "ox"], ["owl", "b😀e", ""]])

if __name__ == "__main__":
    path = HERE / "hdf5storage_v73.mat"
    path.unlink(missing_ok=True)
    empties = {"rows": np.zeros((0, 3)), "deep": np.zeros((2, 0, 5), "f4"), "vector": np.zeros(0), "nowords": WORDS[:0]}
    strings = {"grid": WORDS, "several": WORDS[0], "single": WORDS[0, :1], "text": "hello", "blank": ""}
    hdf5storage.savemat(str(path), empties | strings, format="7.3")
    words = {"grid": WORDS[:, :2].copy(), "column": WORDS[:, :1].copy(), "vector": WORDS[0, :2]}
    scipy.io.savemat(HERE / "scipy_words.mat", words)
