"""Writes random files with netCDF4, xarray, pandas and anndata, and reads our copies of them.

Beside each file is a pickle of its leaves, by path, as that tool reads them.
"""

import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import anndata
import netCDF4
import numpy as np
import pandas as pd
import scipy.sparse
import xarray

WORDS = ["cat", "", "żółw", "猫", "a longer one"]
Leaves = dict[str, Any]


class Dice:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def numbers(self, dtype: str, *shape: int) -> Any:
        return np.asarray(self.random.integers(-5, 120, shape)).astype(dtype)

    def words(self, n: int, gaps: bool = False) -> list[str | None]:
        return [self.pick(*WORDS, *[None] * gaps) for _ in range(n)]


def plain(values: Any) -> Any:
    a = np.asarray(values.toarray(order="C") if scipy.sparse.issparse(values) else values)
    if a.dtype.kind in "OUT":
        return [x if isinstance(x, str) else float("nan") for x in a.tolist()]
    return a


def packing(d: Dice, dtype: str, is_zarr: bool) -> dict[str, Any]:
    real = d.pick(np.float32, np.float64)
    attributes = {}
    if d.pick(True, True, False):
        attributes["scale_factor"] = real(d.pick(0.01, 0.3, 7))
    if d.pick(True, False):
        attributes["add_offset"] = d.pick(real, real, np.float64)(d.pick(273.15, -1))
    if dtype[0] == "f" or attributes:
        for key in "_FillValue", "missing_value":
            if d.pick(True, False) and not (is_zarr and key == "missing_value"):
                attributes[key] = np.dtype(dtype).type(d.pick(3, 100))
    if dtype[0] == "i" and "missing_value" not in attributes and "scale_factor" in attributes and d.pick(True, False):
        attributes["_Unsigned"] = "true"
    return attributes


def write_netcdf(path: Path, d: Dice) -> None:
    kind = d.pick(
        "NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4", "NETCDF4", "NETCDF4_CLASSIC"
    )
    dtypes = ["i1", "i2", "i4", "f4", "f8"] + ["u1", "u2", "u4", "i8", "u8"] * (
        kind in ("NETCDF3_64BIT_DATA", "NETCDF4")
    )
    lengths = {"time": d.pick(1, 4, 7), "x": d.pick(1, 3, 5), "y": 2}
    with netCDF4.Dataset(path, "w", format=kind) as f:
        f.v0 = "an attribute that has the name of a variable"
        for name, length in lengths.items():
            f.createDimension(name, None if name == "time" else length)
        for name in ["v0", "v1", "x", "v3", "time"][: d.pick(1, 2, 3, 4, 5)]:
            dtype = d.pick(*dtypes)
            axes = d.pick((), ("x",), ("time",), ("time", "x"), ("time", "y", "x"))
            if name in lengths:
                axes = d.pick((name,), (name,), (name, "y"), ("y",))
            attributes = packing(d, dtype, False)
            v = f.createVariable(
                name, dtype, axes, fill_value=attributes.pop("_FillValue", None), zlib=d.pick(True, False)
            )
            v.set_auto_maskandscale(False)
            v.setncatts(attributes)
            shape = [lengths[axis] - (axis == "time" and d.pick(0, 1)) for axis in axes]
            v[tuple(slice(n) for n in shape) or ...] = d.numbers(dtype, *shape)
        if kind == "NETCDF4":
            f.createVariable("words", str, ("time",))[:1] = np.array(d.words(1), object)


def write_xarray(path: Path, d: Dice) -> None:
    variables = {}
    for name in "a", "b", "c":
        dtype = d.pick("i1", "i2", "u2", "i4", "f4", "f8")
        attributes = {key: v if isinstance(v, str) else v.item() for key, v in packing(d, dtype, True).items()}
        encoding = {"_FillValue": attributes.pop("_FillValue", None), "chunks": (2, 3)}
        variables[name] = xarray.Variable(("y", "x"), d.numbers(dtype, 5, 4), attributes, encoding)
    xarray.Dataset(variables).to_zarr(path, zarr_format=d.pick(2, 3))


def read_xarray(path: Path) -> Leaves:
    if path.suffix == ".zarr":
        with xarray.open_zarr(path, decode_times=False, chunks=None) as dataset:
            return {str(name): plain(v.values) for name, v in dataset.variables.items()}
    with netCDF4.Dataset(path) as f:
        store = xarray.backends.NetCDF4DataStore(f)
        return {
            name: plain(xarray.conventions.decode_cf_variable(name, v).values)
            for name, v in store.get_variables().items()
        }


def column(d: Dice, n: int, categories: bool) -> Any:
    days = pd.date_range("2024-02-28", periods=n, unit=d.pick("s", "us", "ns"))
    kinds = [
        d.numbers(d.pick("?", "i1", "u1", "i4", "i8", "u8", "f2", "f4", "f8", "c16"), n),
        d.numbers("f8", n),
        d.numbers("f8", n),
        pd.array(d.words(n, True), dtype="str"),
        np.array(d.words(n), object),
        days,
        days.tz_localize("Asia/Tokyo"),
        days - pd.Timestamp("2024-01-01"),
    ]
    return d.pick(*kinds, *[pd.Categorical(d.words(n, True), WORDS), pd.Categorical(d.numbers("i8", n))] * categories)


def write_pandas(path: Path, d: Dice) -> None:
    for key in "df", "group/other":
        is_table = d.pick(True, False)
        n, width = d.pick(1, 3, 9, *[0] * (not is_table)), d.pick(1, 2, 6)
        names = [f"c{i}" for i in range(width)]
        labels = d.pick(
            names,
            names,
            range(width),
            np.arange(width, dtype="u1") + 3,
            pd.date_range("2020", periods=width),
            pd.MultiIndex.from_arrays([["a", "b"] * 3, range(6)])[:width],
            *[pd.period_range("2020", periods=width, freq=d.pick("Y", "Q", "M", "D"))] * (not is_table),
        )
        frame = pd.DataFrame({i: column(d, n, is_table) for i in range(width)}).set_axis(labels, axis=1)
        frame.index = d.pick(
            range(n), range(5, 5 + n), [f"é{i}" for i in range(n)], pd.date_range("1999", periods=n), np.arange(n) / 2
        )
        options: dict[str, Any] = {"complevel": 1, "complib": d.pick("zlib", "blosc")} if d.pick(True, False) else {}
        if is_table and labels is names:
            options["data_columns"] = names[:1]
        value = frame.iloc[:, 0].rename(d.pick(None, "name")) if d.pick(False, False, True) else frame
        if value.ndim == 1:
            options.pop("data_columns", None)
        value.to_hdf(path, key=key, format="table" if is_table else "fixed", **options)


def spell(label: Any) -> str:
    return ".".join(map(spell, label)) if isinstance(label, tuple) else str(label).removesuffix(" 00:00:00")


def read_pandas(path: Path) -> Leaves:
    leaves: dict[str, Any] = {}
    for key in "df", "group/other":
        value = pd.read_hdf(path, key)
        columns = {"values": value} if value.ndim == 1 else {spell(label): c for label, c in value.items()}
        if value.index.dtype.kind != "i" or list(value.index) != list(range(len(value))):
            columns["@index"] = value.index
        leaves |= {f"{key.replace('/', '.')}.{name}": plain(c.values) for name, c in columns.items()}
    return leaves


def write_anndata(path: Path, d: Dice) -> None:
    n, genes = d.pick(1, 6), d.pick(1, 4)
    kinds = scipy.sparse.csr_matrix, scipy.sparse.csc_matrix, np.asarray
    x, layer = (d.pick(*kinds)(d.numbers(d.pick("f4", "i4", "f8"), n, genes) // 60) for _ in range(2))
    columns = {
        "kind": pd.Categorical(d.words(n, True), WORDS),
        "batch": pd.Categorical(d.numbers("i8", n)),
        "depth": d.numbers("f4", n),
    }
    data = anndata.AnnData(x, pd.DataFrame(columns, [f"cell{i}" for i in range(n)]), layers={"counts": layer})
    if path.suffix == ".zarr":
        data.write_zarr(path)
    else:
        data.write_h5ad(path, compression=d.pick(None, "gzip"))


def read_anndata(path: Path) -> Leaves:
    data = anndata.read_zarr(path) if path.suffix == ".zarr" else anndata.read_h5ad(path)
    leaves = {
        "X": data.X,
        "layers.counts": data.layers["counts"],
        "obs._index": data.obs_names,
        "var._index": data.var_names,
    }
    return {key: plain(v) for key, v in (leaves | {f"obs.{name}": c for name, c in data.obs.items()}).items()}


KINDS = {
    "netcdf.nc": (write_netcdf, read_xarray),
    "xarray.zarr": (write_xarray, read_xarray),
    "pandas.h5": (write_pandas, read_pandas),
    "anndata.h5ad": (write_anndata, read_anndata),
    "anndata.zarr": (write_anndata, read_anndata),
}


def main(action: str, folder: Path, seeds: int) -> None:
    warnings.simplefilter("ignore")
    for seed in range(seeds):
        for name, (write, read) in KINDS.items():
            path = folder / f"{seed}-{name}"
            if action == "write":
                write(path, Dice(seed))
                Path(f"{path}.pkl").write_bytes(pickle.dumps(read(path)))
            elif path.suffix != ".nc":
                for how in "opened", "loaded":
                    np.testing.assert_equal(read(folder / how / path.name), read(path), f"{how}/{path.name}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
