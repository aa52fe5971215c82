"""Writes the files of this folder: everyday values, as the real tools pickle them."""

import array
import collections
import datetime
import decimal
import enum
import pathlib
import pickle
import uuid
import zoneinfo

import dateutil.tz  # type: ignore[import-untyped]
import numpy as np
import scipy.io
import scipy.sparse
import torch
from omegaconf import OmegaConf

HERE = pathlib.Path(__file__).parent
Point = collections.namedtuple("Point", "x y")


class Color(enum.Enum):
    RED = "red"


class Level(enum.IntEnum):
    HIGH = 3


def values() -> dict[str | bytes, object]:
    paris = zoneinfo.ZoneInfo("Europe/Paris")
    return {
        "path": pathlib.Path("/data/run 1/a.txt"),
        "here": pathlib.Path(),
        "windows": pathlib.PureWindowsPath("C:/data/a.txt"),
        "decimal": decimal.Decimal("1.10"),
        "uuid": uuid.UUID("02345678-1234-5678-9abc-567812345678"),
        "device": torch.device("cuda:1"),
        "cpu": torch.device("cpu"),
        "torch_dtype": torch.bfloat16,
        "numpy_dtype": np.dtype("float32"),
        "numpy_type": np.int16,
        "color": Color.RED,
        "level": Level.HIGH,
        "span": datetime.timedelta(days=-1, seconds=30, microseconds=5),
        "summer": datetime.datetime(2024, 7, 1, 12, tzinfo=paris),
        "floats": array.array("f", [1.5, -2]),
        "longs": array.array("l", [1, -2]),
        "point": Point(1, 2.5),
        b"raw": {b"name": 7},
    }


def dump(name: str, value: object, protocol: int = 4) -> None:
    (HERE / name).write_bytes(pickle.dumps(value, protocol))


def zones() -> None:
    paris = zoneinfo.ZoneInfo("Europe/Paris")
    dates = [
        datetime.datetime(2024, 10, 27, 2, 30, tzinfo=paris),
        datetime.datetime(2024, 10, 27, 2, 30, tzinfo=paris, fold=1),
        datetime.datetime(2024, 3, 31, 2, 30, tzinfo=paris),
        datetime.datetime(2024, 3, 31, 2, 30, tzinfo=paris, fold=1),
        datetime.datetime(2024, 1, 1, tzinfo=zoneinfo.ZoneInfo("America/New_York")),
        datetime.datetime(2024, 1, 1, tzinfo=dateutil.tz.tzutc()),
        datetime.datetime(2024, 1, 1, tzinfo=dateutil.tz.tzoffset("x", 3600)),
    ]
    dump("zones.pkl", {"dates": dates, "texts": [d.isoformat() for d in dates]})


def sparse() -> None:
    dense = np.array([[0, 1, 0, 2], [3, 0, 0, 0]], np.float32)
    csr = scipy.sparse.csr_matrix(dense)
    twice = scipy.sparse.csr_array((np.array([2, 0.5, 0.5, 3], np.float32), [3, 1, 1, 0], [0, 3, 4]), (2, 4))
    matrices = {"csr": csr, "csc": csr.tocsc(), "coo": csr.tocoo(), "bsr": csr.tobsr((2, 2)), "twice": twice}
    dump("sparse.pkl", matrices)
    for name, matrix in matrices.items():
        scipy.sparse.save_npz(HERE / f"{name}.npz", matrix)
    diagonals = scipy.sparse.dia_array((np.arange(1, 17).reshape(4, 4), [2, 0, -1, -7]), (3, 5))
    scipy.sparse.save_npz(HERE / "diagonals.npz", diagonals)


def records() -> None:
    dtype = np.dtype([("id", ">i4"), ("name", "U5"), ("xy", "f4", 2), ("ok", "?"), ("box", [("w", "f8")])], align=True)
    np.save(
        HERE / "records.npy", np.array([(1, "ann", (1, 2), True, (0.5,)), (2, "zoë", (3, 4), False, (1.5,))], dtype)
    )
    plain = [("id", "<i4"), ("name", "<U3"), ("xy", "<f4", 2), ("ok", "?"), ("box", [("w", "<f8")])]
    np.save(HERE / "packed.npy", np.load(HERE / "records.npy").astype(plain))
    scipy.io.savemat(HERE / "struct.mat", {"runs": {"lr": 0.5, "name": "a"}})


if __name__ == "__main__":
    for protocol in (0, 2, 5):
        dump(f"values{protocol}.pkl", values(), protocol)
    torch.save(values(), HERE / "values.pt")
    dump("omegaconf.pkl", {"cfg": OmegaConf.create({"lr": 0.5, "model": {"sizes": [1, 2]}})})
    zones()
    sparse()
    records()
