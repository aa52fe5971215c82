"""Writes the .npy fixtures with NumPy. Those named same_* are what a save must reproduce."""

from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).parent
NUMBERS = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64
float16 float32 float64 complex64 complex128""".split()


def save(name: str, value: Any) -> None:
    np.save(HERE / name, value, allow_pickle=True)


def records(dtype: Any, rows: list[Any]) -> Any:
    array = np.zeros(len(rows), dtype)  # so that the padding is zero
    array[:] = rows
    return array


def write_records() -> None:
    point = [("id", "<i2"), (("Position", "xy"), "<f4", (2,)), ("tag", [("name", "S3"), ("ok", "?")])]
    save("same_record", records(point, [(1, (0.5, 1.5), (b"ab", True)), (2, (2.5, 3.5), (b"c", False))]))
    save("same_aligned", records(np.dtype([("a", "u1"), ("b", "<f8"), ("c", "<i2")], align=True), [(1, 2.0, 3)]))
    save("same_latin1", records([("é", "u1"), ("it's", "u1"), ("\t\xa0\\\"'", "u1")], [(1, 2, 3)]))
    save("same_version3", records([("温度", "<f4")], [(21.5,)]))
    save("same_no_fields", np.zeros(3, []))
    save("mixed_order", records([("a", ">i4"), ("b", "<i4")], [(1, 2), (3, 4)]))


def write_objects() -> None:
    save("dict", {"lr": 0.5, "w": np.arange(3, dtype="f4")})
    ragged = np.empty(2, object)
    ragged[:] = [np.arange(2), np.arange(3)]
    save("ragged", ragged)
    save("object_grid", np.array([[1, "a"], [None, 2.5]], object))
    save("object_record", records([("n", "<i4"), ("name", "O")], [(1, "a")]))


def main() -> None:
    grid = np.arange(6).reshape(2, 3)
    for name in NUMBERS:
        save(f"same_{name}", grid.astype(name))
    save("same_scalar", 2.5)
    save("same_empty", np.zeros((0, 3), "f4"))
    save("same_text", ["a", "héé", "😀"])
    save("same_bytes", [b"a", b"b\0c"])
    save("same_dates", np.array(["2024-02-29T12:00:00", "NaT"], "M8[s]"))
    save("same_spans", np.array([1, -2], "m8[25ms]"))
    save("big_endian", grid.astype(">f8"))
    save("fortran", np.asfortranarray(grid.astype("<i2")))
    save("fortran_big_endian", np.asfortranarray(grid.astype(">c8")))
    with (HERE / "version2.npy").open("wb") as file:
        np.lib.format.write_array(file, grid.astype("<u2"), (2, 0))
    with (HERE / "concatenated.npy").open("wb") as file:
        for value in (np.arange(3, dtype="u1"), {"k": 1}, grid.astype(">f4")):
            np.save(file, value, allow_pickle=True)  # type: ignore[arg-type]
    write_records()
    write_objects()


if __name__ == "__main__":
    main()
