"""Makes the pickle fixtures. Those of Python 2 and NumPy 1 are spelled out here, and read back by Python."""

import argparse
import array
import collections
import datetime
import decimal
import io
import pickle
import zlib
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch

HERE = Path(__file__).parent


class Outer:
    class Inner:
        """Its name is dotted."""


class Slotted:
    __slots__ = ("x",)

    def __init__(self) -> None:
        self.x = 1


class Keyed:
    """Is allocated with a keyword."""

    def __init__(self, *args: int, **keywords: int) -> None:
        pass

    def __getnewargs_ex__(self) -> tuple[tuple[int], dict[str, int]]:
        return (1,), {"k": 2}


class Settings(dict[str, Any]):
    pass


class Steps(list[int]):
    pass


class Outside(pickle.Pickler):
    def persistent_id(self, obj: Any) -> Any:
        return "elsewhere" if obj is Ellipsis else None


def keep(name: str, data: bytes) -> None:
    if not name.startswith("bad_") and name != "persistent.pkl":
        pickle.loads(data, encoding="latin1")
    (HERE / name).write_bytes(data)


def builtins() -> dict[Any, Any]:
    return {
        "none": None,
        "bools": (True, False),
        "ints": [0, 255, 256, 65536, -1, 2**31, -(2**63), 2**64, -(2**70)],
        "floats": [1.5, -0.0, 1e300, float("inf")],
        "text": "é\\\n\0€😀\ud800",
        "bytes": [b"", b"\0\xff", bytearray(b"\x80")],
        "complex": 1 - 2j,
        "tuples": [(), (1,), (1, 2, 3, 4)],
        "sets": [{1}, frozenset({2}), set()],
        (1, "a"): {None: 1, 2.5: 2, b"k": 3},
    }


def graph() -> dict[str, Any]:
    shared = [1]
    ring: list[Any] = []
    knot = (ring, 2)
    ring.append(knot)
    node = argparse.Namespace()
    node.me = node
    node.array = np.empty(1, object)
    node.array[0] = argparse.Namespace(owner=node.array)
    return {"a": shared, "b": shared, "knot": knot, "node": node}


def library() -> dict[str, Any]:
    return {
        "ordered": collections.OrderedDict(b=1, a=2),
        "default": collections.defaultdict(list, k=[1]),
        "counter": collections.Counter("aab"),
        "deque": collections.deque([1, 2], 5),
        "args": argparse.Namespace(lr=0.5),
        "date": datetime.date(2024, 1, 31),
        "decimal": decimal.Decimal("1.5"),
        "range": range(3),
        "settings": Settings(k=1),
        "steps": Steps([1, 2]),
    }


def arrays() -> dict[str, Any]:
    grid = np.arange(6, dtype=np.int16).reshape(2, 3)
    point = np.dtype([(("Name", "id"), ">i2"), ("xy", "<f4", (2,)), ("tag", "U1")], align=True)
    return {
        "c": grid,
        "fortran": np.asfortranarray(grid),
        "permuted": np.arange(12, dtype=np.uint8).reshape(2, 3, 2).transpose(1, 2, 0),
        "big": grid.astype(">f8"),
        "scalar": np.array(2.5, np.float32),
        "empty": np.empty((0, 2), bool),
        "text": np.array(["a", "é€"]),
        "dates": np.array(["2024-01-31"], "M8[25s]"),
        "records": np.array([(258, (1, 2), "x")], point),
    }


def others() -> dict[str, Any]:
    ragged = np.empty((2, 1), object)
    ragged[:, 0] = [np.arange(2, dtype=np.int8), "x"]
    numbers = [np.bool(True), np.int8(-3), np.uint64(2**64 - 1), np.float16(0.5), np.float32(1.5), np.complex64(1j)]
    return {
        "scalars": [*numbers, np.str_("é"), np.str_(""), np.bytes_(b"ab"), np.datetime64("2024-01-31")],
        "ragged": np.asfortranarray(ragged),
        "item": np.array({"k": 1}, object),
        "strings": np.array(["a", "bc"], np.dtypes.StringDType()),
        "mixed": np.array([(1, "a")], [("n", "i1"), ("o", "O")]),
        "masked": np.ma.masked_array(np.array([1, 2], np.int8), [False, True]),
        "matrix": np.matrix([[1, 2]], np.int8),
        "bfloat16": np.array([1.5], ml_dtypes.bfloat16),
        "int4": np.array([1], ml_dtypes.int4),
    }


def main() -> None:
    for protocol in range(6):
        keep(f"builtins{protocol}.pkl", pickle.dumps(builtins(), protocol))
    for protocol in (0, 2, 5):
        keep(f"graph{protocol}.pkl", pickle.dumps(graph(), protocol))
        keep(f"library{protocol}.pkl", pickle.dumps(library(), protocol))
        keep(f"arrays{protocol}.pkl", pickle.dumps(arrays(), protocol))
    keep("numpy1.pkl", pickle.dumps(arrays(), 2).replace(b"numpy._core", b"numpy.core"))
    keep("others.pkl", pickle.dumps(others(), 4))
    keep("classes.pkl", pickle.dumps([Outer.Inner(), Slotted(), Keyed(), Outer], 4))
    keep("array.pkl", pickle.dumps(array.array("f", [1.5, 2.5]), 4))
    keep("several.pkl", b"".join(pickle.dumps([protocol], protocol) for protocol in range(6)))
    weight = torch.arange(4.0).reshape(2, 2)
    keep("torch.pkl", pickle.dumps({"t": weight.T, "p": torch.nn.Parameter(weight[0].clone())}, 4))
    python2 = [
        b"S'a\\xff\\n\\101\\'\\\\'\nU\x02\xc3\x28L5L\nI01\n",
        b"ccollections\nOrderedDict\n(((S'k'\nI1\nlltRp1\n",
        b"(iargparse\nNamespace\n(dS'x'\nI2\nsb",
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I2\nt",
        b"cnumpy\ndtype\n(S'u1'\nI0\nI1\ntR(I3\nS'|'\nNNNI-1\nI-1\nI0\ntbI00\nS'\\xc3\\xa9'\ntb",
    ]
    keep("python2.pkl", b"(" + b"".join(python2) + b"l.")
    out = io.BytesIO()
    Outside(out, 2).dump([...])
    keep("persistent.pkl", out.getvalue())
    keep("bad_buffers.pkl", pickle.dumps(np.arange(2), 5, buffer_callback=lambda _: None))
    keep("bad_zlib.pkl", zlib.compress(pickle.dumps([1])))


if __name__ == "__main__":
    main()
