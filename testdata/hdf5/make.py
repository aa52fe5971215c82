"""Writes the HDF5 fixtures with h5py."""

import gzip
import io
from pathlib import Path
from typing import Any

import h5py
import numpy as np

HERE = Path(__file__).parent
GRID = np.arange(6).reshape(2, 3)
WIDE = np.arange(35, dtype="f4").reshape(5, 7)


def write_types(f: Any) -> None:
    for dtype in ("?", "i1", ">u2", "f2", ">f8", "c8"):
        f[np.dtype(dtype).name] = GRID.astype(dtype)
    f["scalar"] = 1.5
    f["empty"] = np.zeros((0, 3), "f4")
    f["null"] = h5py.Empty("f4")
    f["text"] = "grüße"
    f["words"] = [["a", "日本"]]
    f["records"] = np.array([(1, (0.5, 2))], [("id", ">i4"), ("at", "f4", 2)])
    f["mixed"] = np.array([(1, "one")], [("id", "i4"), ("name", h5py.string_dtype())])
    f.create_dataset("ragged", (2,), h5py.vlen_dtype("i2"))[0] = [1, 2, 3]
    f.create_dataset("colors", data=[2, 0], dtype=h5py.enum_dtype({"red": 0, "blue": 2}, "u1"))
    dates = np.array(["2024-01-31"], "M8[D]")
    f["dates"] = dates.astype(h5py.opaque_dtype(dates.dtype))
    spaced = h5py.h5t.FORTRAN_S1.copy()
    spaced.set_size(4)
    fortran = h5py.h5d.create(f.id, b"fortran", spaced, h5py.h5s.create_simple((2,)))
    fortran.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([b"a b ", b"c   "]), spaced)
    f.attrs.update(k=10, name="x", large=np.uint64(2**63), sizes=np.array([1, 2], ">i2"), names=np.array([b"p", b"q"]))
    f["scalar"].attrs["unit"] = "m"
    f.attrs["scalar"] = True


def write_links(f: Any) -> None:
    f["group/x"] = [1]
    f["group/x"].attrs["scale"] = 0.5
    f["group/up"] = f
    f.attrs["version"] = 2
    f["hard"] = f["group/x"]
    f["soft"] = h5py.SoftLink("group/up/group/x")
    f["nowhere"] = h5py.SoftLink("/missing")
    f["loop"] = h5py.SoftLink("/loop")
    f["reference"] = f["group/x"].ref


def write_chunks(f: Any) -> None:
    f.create_dataset("plain", data=WIDE, chunks=(2, 4))
    f.create_dataset("one", data=WIDE, chunks=WIDE.shape, compression="lzf")
    f.create_dataset("gzip", data=WIDE, chunks=(3, 4), compression="gzip", shuffle=True, fletcher32=True)
    f.create_dataset("grows", data=WIDE, chunks=(1, 1), maxshape=(5, None))
    f.create_dataset("grows_both_ways", data=WIDE, chunks=(2, 2), maxshape=(None, None), shuffle=True)
    f.create_dataset("partly", (3, 4), "i2", chunks=(1, 2), fillvalue=7)[1, 2] = 1
    f.create_dataset("never", (2,), "i2", fillvalue=7)


def write_dense(f: Any) -> None:
    f["x"] = [1]
    group = f.create_group("many", track_order=True)
    for i in reversed(range(50)):
        group[str(i)] = f["x"]
    for i in reversed(range(10)):
        group.attrs[f"a{i}"] = i


def write_unsupported(f: Any) -> None:
    f["good"] = [1]
    blosc = f.create_dataset("blosc", (4,), "f4", chunks=(4,), compression=32026, allow_unknown_filter=True)
    blosc.id.write_direct_chunk((0,), bytes(24))
    f["link"] = h5py.ExternalLink("earliest_links.h5", "/hard")
    f.create_dataset("storage", (4,), "u1", external=[("make.py", 0, 4)])
    odd = h5py.h5t.STD_I32LE.copy()
    odd.set_size(3)
    h5py.h5a.create(f.id, b"odd", odd, h5py.h5s.create(h5py.h5s.SCALAR)).write(np.array(-5, "i4"))


def write_narrow(f: Any) -> None:
    """Integers whose unused bits are ones, and the logicals of R's hdf5r."""
    signed = h5py.h5t.STD_I16BE.copy()
    signed.set_precision(12)
    signed.set_offset(3)
    signed.set_pad(h5py.h5t.PAD_ONE, h5py.h5t.PAD_ONE)
    f.create_dataset("signed", data=[-2048, -5, 2047], dtype=h5py.Datatype(signed), chunks=(2,))
    h5py.h5a.create(f.id, b"signed", signed, h5py.h5s.create(h5py.h5s.SCALAR)).write(np.array(-5, "i2"))
    two_bits = h5py.h5t.STD_U8LE.copy()
    two_bits.set_precision(2)
    logical = h5py.h5t.enum_create(two_bits)
    for value, name in enumerate((b"FALSE", b"TRUE", b"NA")):
        logical.enum_insert(name, value)
    frame = h5py.h5t.create(h5py.h5t.COMPOUND, 1)
    frame.insert(b"flag", 0, logical)
    for name, datatype in ((b"logical", logical), (b"frame", frame)):
        dataset = h5py.h5d.create(f.id, name, datatype, h5py.h5s.create_simple((3,)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([1, 0xFC, 2], "u1"), datatype)


def write_padded(f: Any) -> None:
    inner = np.dtype([("flag", "u1"), ("x", ">f8")], align=True)
    outer = np.dtype({"names": ["id", "inner"], "formats": [">i2", (inner, 2)], "offsets": [37, 3], "itemsize": 41})
    records = np.full(3 * outer.itemsize, 0xEE, "u1").view(outer)
    records["id"] = [1, 2, 3]
    records["inner"]["flag"] = GRID.T
    records["inner"]["x"] = GRID.T / 2
    f["contiguous"] = records
    f.create_dataset("chunked", data=records, chunks=(2,), compression="gzip", shuffle=True)


def write_vast(f: Any) -> None:
    f.create_dataset("vast", (2**30, 2**20), "u1", chunks=(1, 1), maxshape=(None, None), fillvalue=7)[5, 5] = 1


def write_references(f: Any, rows: slice, dtype: str) -> None:
    """Two such files differ only in where the references and the named datatype lead."""
    f["grid"] = GRID
    region = f["grid"].regionref[rows]
    f.create_dataset("regions", (2,), h5py.regionref_dtype)[0] = region
    f.attrs["region"] = region
    f["type"] = np.dtype(dtype)
    unnamed = f.create_dataset(None, data=[rows.start])
    f["unnamed"] = unnamed.ref


def deep_file(twin_attributes: bool) -> bytes:
    """Returns 900 nested groups with long names, which are also the structs of a MAT-file."""
    name = "k" * 5000
    file = io.BytesIO()
    with h5py.File(file, "w", userblock_size=512) as f:
        group = f
        for _ in range(900):
            inner = f.create_group(None)
            inner.attrs["MATLAB_class"] = np.bytes_("struct")
            if twin_attributes:
                group.attrs[name] = 1
            group[name] = inner
            group = inner
        group["x"] = [1.0]
        group["x"].attrs["MATLAB_class"] = np.bytes_("double")
        f["reference"] = group["x"].ref
    header = b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM"
    return gzip.compress(header + file.getvalue()[len(header) :], mtime=0)


if __name__ == "__main__":
    for version in ("earliest", "latest"):
        for write in (write_types, write_links, write_chunks):
            with h5py.File(HERE / f"{version}_{write.__name__.removeprefix('write_')}.h5", "w", libver=version) as file:
                write(file)
    with h5py.File(HERE / "dense.h5", "w", userblock_size=1024) as file:
        write_dense(file)
    with h5py.File(HERE / "padded.h5", "w", libver="latest") as file:
        write_padded(file)
    with h5py.File(HERE / "narrow.h5", "w") as file:
        write_narrow(file)
    with h5py.File(HERE / "bad_unsupported.h5", "w", libver="latest") as file:
        write_unsupported(file)
    with h5py.File(HERE / "bad_vast.h5", "w", libver="latest") as file:
        write_vast(file)
    with h5py.File(HERE / "bad_vast_text.h5", "w", libver="latest") as file:
        file.create_dataset("text", (2**26,), h5py.string_dtype(), chunks=(1,))
    with h5py.File(HERE / "references_a.h5", "w", libver="latest") as file:
        write_references(file, slice(0, 1), "i4")
    with h5py.File(HERE / "references_b.h5", "w", libver="latest") as file:
        write_references(file, slice(1, 2), "f4")
    (HERE / "bad_deep.mat.gz").write_bytes(deep_file(twin_attributes=False))
    (HERE / "bad_deep_attributes.mat.gz").write_bytes(deep_file(twin_attributes=True))
