"""Writes the Zarr fixtures with zarr-python and TensorStore. Each store is a zip, which tests also unpack."""

import shutil
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import tensorstore
import zarr
from zarr import codecs

HERE = Path(__file__).parent
GRID = np.arange(35, dtype="i2").reshape(5, 7)


def write_common(root: Any) -> None:
    root.attrs.update(title="grüße", layer=7)
    layer = root.create_group("layer", attributes={"depth": 1})
    layer.create_array("w", data=GRID, chunks=(2, 3), attributes={"unit": "m"})
    root.create_array("sparse", shape=(6,), chunks=(2,), dtype="f4", fill_value=np.nan)[2:4] = [1, 2]
    root.create_array("scalar", data=np.array(1.5))
    root.create_array("dates", data=np.array(["2024-01-31"], "M8[D]"))
    words = root.create_array("words", shape=(2, 3), chunks=(1, 2), dtype=str, fill_value="?")
    words[0] = ["a", "", "日本"]
    pairs = np.dtype([("id", "<i4"), ("at", "<f4")])
    root.create_array("records", shape=(2,), chunks=(1,), dtype=pairs, fill_value=np.array((7, 0.5), pairs)[()])


def write_v2(folder: Path) -> None:
    root = zarr.open_group(folder, mode="w", zarr_format=2)
    write_common(root)
    root.create_array(
        "fortran",
        data=GRID.astype(">i2"),
        chunks=(2, 3),
        order="F",
        filters=[numcodecs.Delta(">i2")],
        compressors=numcodecs.Zlib(),
        chunk_key_encoding={"name": "v2", "separator": "/"},
    )
    root.create_array("big_fill", shape=(1,), dtype=">c8", fill_value=1 + 2j)
    zarr.consolidate_metadata(folder)


def write_v3(folder: Path) -> None:
    root = zarr.open_group(folder, mode="w")
    write_common(root)
    root.create_array("sharded", data=GRID, chunks=(1, 2), shards=(4, 4), dimension_names=["y", "x"])
    little = {"name": "bytes", "configuration": {"endian": "little"}}

    def sharding(shape: list[int], inner: Any, location: str) -> Any:
        config = {"chunk_shape": shape, "codecs": [inner], "index_codecs": [little], "index_location": location}
        return {"name": "sharding_indexed", "configuration": config}

    def write(name: str, values: Any, **metadata: Any) -> None:
        spec = {
            "driver": "zarr3",
            "kvstore": f"file://{(folder / name).resolve()}",
            "metadata": {"shape": values.shape, **metadata},
        }
        array = tensorstore.open(spec, create=True).result()
        array[...] = values.astype(array.dtype.numpy_dtype)

    transpose = {"name": "transpose", "configuration": {"order": [1, 0]}}
    write(
        "nested",
        GRID,
        data_type="int16",
        chunk_grid={"name": "regular", "configuration": {"chunk_shape": [6, 6]}},
        codecs=[transpose, sharding([3, 2], sharding([1, 2], little, "end"), "start")],
    )
    root.create_array("checked", data=GRID, chunks=(3, 7), compressors=[codecs.BloscCodec(), codecs.Crc32cCodec()])
    zarr.consolidate_metadata(folder)
    write("../int4.zarr", np.array([-2, 7]), data_type="int4")  # which zarr-python does not know


def pack(folder: Path, method: int) -> None:
    with zipfile.ZipFile(HERE / f"{folder.name}.zip", "w") as archive:
        if (folder / ".zattrs").exists():
            archive.writestr(zipfile.ZipInfo(".zattrs"), "{}")  # a ZipStore keeps each older version of a file
        for file in sorted(path for path in folder.rglob("*") if path.is_file()):
            archive.writestr(zipfile.ZipInfo(str(file.relative_to(folder))), file.read_bytes(), method)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    work = Path(tempfile.mkdtemp())
    write_v2(work / "v2.zarr")
    write_v3(work / "v3.zarr")
    pack(work / "v2.zarr", zipfile.ZIP_DEFLATED)
    pack(work / "v3.zarr", zipfile.ZIP_DEFLATED)
    pack(work / "int4.zarr", zipfile.ZIP_STORED)
    shutil.rmtree(work)
