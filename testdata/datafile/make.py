"""Writes the same frame in each way that pandas and anndata have, and packed values with xarray and h5py."""

import os
import pickle
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

import anndata
import h5py
import netCDF4
import numpy as np
import pandas as pd
import scipy.sparse
import xarray

HERE = Path(__file__).parent
FRAME = pd.DataFrame(
    {"price": [1.5, 2.5, 3.5], "city": ["Oslo", None, "Łódź"], "n": [7, 8, 9], "open": [True, False, True]}
)


class Call:
    def __reduce__(self) -> tuple[Any, ...]:
        return os.getcwd, ()


def to_hdf(name: str, frames: dict[str, Any], **options: Any) -> None:
    (HERE / name).unlink(missing_ok=True)
    for key, frame in frames.items():
        frame.to_hdf(HERE / name, key=key, complevel=9, **options)


def zipped(name: str, write: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write(f"{folder}/store")
        shutil.make_archive(str(HERE / name), "zip", f"{folder}/store")


def write_pandas() -> None:
    days = pd.DataFrame({"n": [1, 2]}, pd.date_range("2024-02-28", periods=2).date)
    months = pd.Series([0.5, 1], pd.period_range("2020-01", periods=2, freq="M"))
    levels = pd.DataFrame(
        [[1, 2]], pd.MultiIndex.from_tuples([("x", 5)]), pd.MultiIndex.from_tuples([("a", 1), ("b", 2)])
    )
    to_hdf("fixed.h5", {"df": FRAME, "days": days, "months": months, "levels": levels})
    to_hdf("table.h5", {"df": FRAME.astype({"city": "category"}), "months": months}, format="table", index=False)
    to_hdf("latin1.h5", {"s": pd.Series(["é"], ["ü"])}, format="table", index=False, encoding="latin-1")
    to_hdf("nested.h5", {"a": FRAME[["n"]], "a/b/c": FRAME[["city"]]})
    to_hdf("noted.h5", {"df": pd.DataFrame(np.ones((1, 2), "f4"), columns=[0.1, 16777217.0])})
    with pd.HDFStore(HERE / "noted.h5") as store:
        store.get_storer("df").attrs.metadata = "run 7"
        store.get_storer("df").attrs.info = "wheat"
    FRAME.to_pickle(HERE / "frame.pkl")
    labels = [np.array([3, 4], "u1"), pd.to_timedelta([1, -1], "s"), pd.period_range("2020", periods=2, freq="Q")]
    pd.to_pickle([pd.DataFrame([[1, 2]], columns=columns) for columns in labels], HERE / "labels.pkl")


def write_pickles() -> None:
    """Each names a function where PyTables would call it."""
    code = pickle.dumps(Call(), 0)
    renamed = (
        b"U\x11(ctables.Leaf\nNU\x01." + code
    )  # the first string ends after the dot once the module is tables.filters
    for name, text in (
        ("attribute", code),
        ("after_nul", b"K\x000" + code),
        ("damaged", b"NNb0" + code),
        ("filters", renamed),
    ):
        with h5py.File(HERE / f"calls_{name}.h5", "w") as f:
            kind = h5py.h5t.C_S1.copy()
            kind.set_size(len(text))
            key = b"FILTERS" if name == "filters" else b"note"
            h5py.h5a.create(f.create_group("g").id, key, kind, h5py.h5s.create(h5py.h5s.SCALAR)).write(
                np.array(text), kind
            )
    for name, atom in ("array", "object"), ("listed_atom", ["object"]):
        with h5py.File(HERE / f"calls_{name}.h5", "w") as f:
            f.create_dataset("g", (1,), h5py.vlen_dtype("u1"))[0] = np.frombuffer(code, "u1")
            f["g"].attrs["PSEUDOATOM"] = atom


def write_anndata() -> None:
    x = np.array([[0, 1], [2, 0], [0, 0]], "f4")
    data = anndata.AnnData(scipy.sparse.csr_matrix(x), FRAME.astype({"city": "category"}).set_axis(["a", "b", "c"]))
    data.layers["by_gene"] = scipy.sparse.csc_matrix(x)
    data.write_h5ad(HERE / "cells.h5ad")
    zipped("cells.zarr", data.write_zarr)


def write_packed() -> None:
    kelvin = xarray.Variable(
        "x", [270.5, np.nan, 272], {"units": "K"}, {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99}
    )
    for version in 2, 3:
        zipped(
            f"packed{version}.zarr",
            lambda path, v=version: xarray.Dataset({"kelvin": kelvin}).to_zarr(path, zarr_format=v),
        )
    with h5py.File(HERE / "packed.h5", "w") as f:
        f.create_dataset("kelvin", data=np.array([541, -99, 544], "i2")).attrs.update(
            scale_factor=np.float32(0.5), _FillValue=-99, units="K"
        )
    with h5py.File(HERE / "bad_scale.h5", "w") as f:
        f.create_dataset("kelvin", data=[1, 2]).attrs["scale_factor"] = [0.5, 2]
        f["other"] = [3]


def write_dimension() -> None:
    with netCDF4.Dataset(HERE / "long_dimension.nc", "w") as f:
        f.createDimension("n", 100_000)


warnings.simplefilter("ignore")
write_pandas()
write_pickles()
write_anndata()
write_packed()
write_dimension()
