"""Writes the same variables in each of NetCDF's classic formats, with netCDF4. NetCDF-4 goes to ../datafile."""

from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

HERE = Path(__file__).parent


def add(f: Any, name: str, axes: str, values: Any, dtype: str, **attributes: Any) -> None:
    v = f.createVariable(name, dtype, axes.split(), fill_value=attributes.pop("_FillValue", None))
    v.set_auto_maskandscale(False)
    v.setncatts(attributes)
    v[tuple(slice(n) for n in np.shape(values)) or ...] = np.array(values, dtype)


def create(path: Path, kind: str) -> Any:
    f = netCDF4.Dataset(path, "w", format=kind)
    f.createDimension("time", None)
    f.createDimension("x", 3)
    return f


def write(path: Path, kind: str) -> None:
    with create(path, kind) as f:
        f.setncatts({"title": "grüße", "wind": "an attribute with a variable's name", "range": np.array([1, 2], "i2")})
        packing = {"scale_factor": np.float32(0.5), "add_offset": np.float32(270), "_FillValue": -99}
        add(f, "kelvin", "time x", [[1, 2, -99], [4, 5, 6]], "i2", units="K", **packing)
        add(f, "wind", "time", [-1, 2], "i1", scale_factor=0.25, _Unsigned="true")
        add(f, "rain", "x", [1, 1e20, -1], "f4", missing_value=np.array([1e20, -1], "f4"))
        add(f, "level", "x", [1, -1, -56], "i1", _FillValue=-1, _Unsigned="true")
        add(f, "count", "time", [7], "i4", _FillValue=-1)
        add(f, "height", "", 2.5, "f8")
        add(f, "code", "x", [b"a", b"b", b""], "S1")


for number, kind in (1, "NETCDF3_CLASSIC"), (2, "NETCDF3_64BIT_OFFSET"), (5, "NETCDF3_64BIT_DATA"):
    write(HERE / f"format{number}.nc", kind)
write(HERE / "../datafile/netcdf4.nc", "NETCDF4")
with create(HERE / "lone.nc", "NETCDF3_CLASSIC") as lone:
    add(lone, "level", "time x", [[1, 2, 3], [4, 5, 6]], "i2")
