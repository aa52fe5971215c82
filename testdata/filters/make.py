"""Makes the fixtures of the chunk codecs. Needs numcodecs, h5py and hdf5plugin."""

import lzma
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numcodecs
import numpy as np

hdf5plugin.register(force=True)  # or else NetCDF's own plug-ins of the same filters are used

HERE = Path(__file__).parent
RAMP = (np.arange(603) // 3 * 5 - 400).astype("<i4")
NOISE = np.random.default_rng(0).integers(0, 256, 300, "u1")


def chunks() -> Iterator[tuple[str, Any, Any]]:
    """Yields a case's name, its codec and its array."""
    for name in ["blosclz", "lz4", "lz4hc", "zlib", "zstd"]:
        for shuffle in range(3):
            yield f"{name} {shuffle}", numcodecs.Blosc(name, 5, shuffle), RAMP[:600]
    for size in [1, 2, 3, 8, 20]:
        for shuffle in [1, 2]:
            elements = np.frombuffer(RAMP.tobytes(), f"V{size}", RAMP.nbytes // size)
            yield f"blocks {size} {shuffle}", numcodecs.Blosc("zstd", 5, shuffle, blocksize=960), elements
    yield "stored", numcodecs.Blosc(), NOISE
    yield "far", numcodecs.Blosc("blosclz", 9, 0), np.concatenate([NOISE, np.zeros(9000, "u1"), NOISE])
    yield "checksum", numcodecs.Zstd(checksum=True), RAMP
    yield "strongest", numcodecs.LZMA(preset=9), RAMP
    yield "sha256", numcodecs.LZMA(check=lzma.CHECK_SHA256), RAMP
    for name in ["zstd", "lz4", "zlib", "gzip", "bz2", "lzma"]:
        yield "ramp", numcodecs.get_codec({"id": name}), RAMP
        yield "zeros", numcodecs.get_codec({"id": name}), np.zeros(20_000, "u1")
    for name in ["crc32", "crc32c", "adler32", "fletcher32"]:
        yield "odd", numcodecs.get_codec({"id": name}), NOISE[:37]
    yield "odd", numcodecs.PackBits(), NOISE[:37] > 99
    for pair in ["<i4 <i4", ">i8 i1", "u1 u1", "i1 >i8", "<f4 <f4", "<f8 <f4", ">f4 <f8", "<f8 <i2", "<f4 <i4"]:
        decoded, stored = map(np.dtype, pair.split())
        name = " ".join(f"{t.name} {'big' if t.byteorder == '>' else 'little'}" for t in (decoded, stored))
        yield name, numcodecs.Delta(decoded, stored), (NOISE[:40] / 2.3).astype(decoded)


def write_chunks() -> None:
    """Writes each chunk as CODEC/CASE, and then what numcodecs decodes it to."""
    with zipfile.ZipFile(HERE / "numcodecs.zip", "w") as archive:
        for case, codec, array in chunks():
            name, encoded = f"{codec.codec_id}/{case}", bytes(codec.encode(array))
            archive.writestr(zipfile.ZipInfo(name), encoded)
            archive.writestr(zipfile.ZipInfo(name + " decoded"), bytes(codec.decode(encoded)), zipfile.ZIP_DEFLATED)


def pipeline(*filters: tuple[int, tuple[int, ...]]) -> dict[str, Any]:
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for number, parameters in filters:
        properties.set_filter(number, h5py.h5z.FLAG_OPTIONAL, parameters)
    return {"dcpl": properties}


def write_hdf5() -> None:
    """Writes the same integers through each filter, and quarters of them as floats."""
    values = RAMP[:299]
    cases = {
        "blosc": hdf5plugin.Blosc(),
        "blosc_snappy": hdf5plugin.Blosc("snappy"),
        "zstd": {**hdf5plugin.Zstd(), "shuffle": True, "fletcher32": True},
        "bzip2": hdf5plugin.BZip2(),
        "lz4": hdf5plugin.LZ4(nbytes=500),
        "lz4_stored": hdf5plugin.LZ4(nbytes=8),
        "bitshuffle": hdf5plugin.Bitshuffle(cname="none"),
        "bitshuffle_lz4": hdf5plugin.Bitshuffle(nelems=136),
        "bitshuffle_zstd": hdf5plugin.Bitshuffle(cname="zstd"),
        "twice": pipeline((hdf5plugin.LZ4_ID, (4,)), (h5py.h5z.FILTER_DEFLATE, (4,))),
        "skipped": pipeline((40000, ())),
        "scaleoffset": {"scaleoffset": 0, "dtype": ">i2", "fillvalue": -395},
        "scaleoffset_full": {"scaleoffset": 32},
        "float32": {"scaleoffset": 2, "data": values / 4, "dtype": "<f4"},
        "float64": {"scaleoffset": 2, "data": values / 4, "dtype": ">f8", "fillvalue": -100},
    }
    narrow = h5py.h5t.STD_I32BE.copy()
    narrow.set_precision(11)
    narrow.set_offset(3)
    cases["nbit"] = {**pipeline((h5py.h5z.FILTER_NBIT, ())), "dtype": h5py.Datatype(narrow)}
    with h5py.File(HERE / "plugins.h5", "w", libver="latest") as file:
        for name, options in cases.items():
            file.create_dataset(name, **{"data": values, "chunks": values.shape, **options})
    with h5py.File(HERE / "bad_refused.h5", "w", libver="latest") as file:
        file.create_dataset("szip", data=values, compression="szip")
        file.create_dataset("blosc2", data=values, **hdf5plugin.Blosc2())


write_chunks()
write_hdf5()
