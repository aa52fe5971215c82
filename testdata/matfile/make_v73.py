"""Writes the same variables as version 7 with SciPy, and with h5py in MATLAB's layout of version 7.3."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
import scipy.sparse

HERE = Path(__file__).parent
GRID = np.arange(6.0).reshape(2, 3)
SERIAL = itertools.count()
CLASSES = {"float64": "double", "float32": "single", "bool": "logical"}


@dataclass
class Opaque:
    """A classdef object, as a variable refers to it."""

    kind: str
    contents: Any


def variables() -> dict[str, Any]:
    cell = np.empty((2, 2), object)
    cell[0, 0], cell[0, 1], cell[1, 0], cell[1, 1] = GRID, "a", np.zeros((0, 0)), {"k": GRID}
    return {
        "b": GRID > 0,
        "cell": cell,
        "chunked": np.arange(60, dtype="i2").reshape(3, 4, 5),
        "empty": np.zeros((0, 3), "f4"),
        "nothing": np.empty((0, 0), object),
        "rows": np.array(["ab", "cd"]),
        "s": {"z": GRID, "inner": {"y": "héé😀"}, "blank": ""},
        "sparse": scipy.sparse.csc_array(GRID),
        "structs": np.array([[(GRID, "p"), (-GRID, "q")]], [("v", object), ("a", object)]),
        "z": (GRID + 1j).astype("c8"),
        "zeros": scipy.sparse.csc_array((2, 3)),
    }


def label(node: Any, kind: str, **numbers: int) -> Any:
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    node.attrs.update({"MATLAB_" + name: np.uint8(n) for name, n in numbers.items()})
    return node


def references(group: Any, items: Any) -> Any:
    hidden = group.file.require_group("#refs#")
    found = [put(hidden, str(next(SERIAL)), item).ref for item in items.T.flat]
    return np.array(found, h5py.ref_dtype).reshape(items.T.shape)


def put_struct(group: Any, value: Any) -> Any:
    names = list(value if isinstance(value, dict) else value.dtype.names)
    fields = np.empty(len(names), h5py.vlen_dtype("S1"))
    for i, name in enumerate(names):
        fields[i] = np.frombuffer(name.encode(), "S1")
        if isinstance(value, dict):
            put(group, name, value[name])
        else:
            group[name] = references(group, value[name])
    group.attrs["MATLAB_fields"] = fields
    return label(group, "struct")


def put_array(group: Any, name: str, value: Any, kind: str) -> Any:
    if not value.size:
        return label(group.create_dataset(name, data=value.shape, dtype="u8"), kind, empty=1)
    data = references(group, value) if kind == "cell" else value.T
    if value.dtype.kind == "c":
        data = np.rec.fromarrays([data.real, data.imag], names="real,imag")
    options = {"chunks": (2, 3, 2), "compression": "gzip"} if name == "chunked" else {}
    return label(group.create_dataset(name, data=data.astype("u1") if kind == "logical" else data, **options), kind)


def put(group: Any, name: str, value: Any) -> Any:
    if isinstance(value, Opaque):
        return label(put(group, name, value.contents), value.kind, object_decode=3)
    if isinstance(value, str) or getattr(value, "dtype", np.dtype("f8")).kind == "U":
        rows = [np.frombuffer(row.encode("utf-16-le"), "u2") for row in np.atleast_1d(value)]
        return put_array(group, name, np.array(rows), "char")
    if isinstance(value, dict) or value.dtype.names:
        return put_struct(group.create_group(name), value)
    if scipy.sparse.issparse(value):
        parts = group.create_group(name)
        parts["jc"] = value.indptr.astype("u8")
        if value.nnz:
            parts["ir"], parts["data"] = value.indices.astype("u8"), value.data
        return label(parts, "double", sparse=value.shape[0])
    kind = "cell" if value.dtype == object else value.real.dtype.name
    return put_array(group, name, value, CLASSES.get(kind, kind))


def write(name: str, values: dict[str, Any], odd: bool = False) -> None:
    with h5py.File(HERE / name, "w", userblock_size=512) as f:
        for key, value in values.items():
            put(f, key, value)
        if odd:
            label(f["table"], "table", object_decode=3)
            label(f["handle"], "function_handle", object_decode=1)
            label(f["old"], "Point", object_decode=2)
            label(f.create_dataset("zi", data=np.array([[(1, -2)]], [("real", "i2"), ("imag", "i2")])), "int16")
    with (HERE / name).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(116) + bytes(8) + b"\x00\x02IM")


if __name__ == "__main__":
    scipy.io.savemat(HERE / "twin_v7.mat", variables())
    write("twin_v73.mat", variables())
    write("objects_v73.mat", {"table": np.array([[7]], "u4"), "handle": {"f": "sin"}, "old": {"x": GRID}}, odd=True)
