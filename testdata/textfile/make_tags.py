"""Writes one value with yaml.dump, which gives it Python's tags, and with pickle."""

import argparse
import collections
import enum
import pathlib
import pickle
from typing import Any, NamedTuple

import numpy as np
import yaml

HERE = pathlib.Path(__file__).parent


class Mode(enum.Enum):
    FAST = 1


class Pair(NamedTuple):
    left: int
    right: str


class Settings(dict[str, Any]):
    pass


class Layers(list[int]):
    pass


shared = argparse.Namespace(depth=3, sizes=(1, 2))
value = {
    "args": shared,
    "again": shared,
    "best": np.float64(0.5),
    "weights": np.arange(4, dtype=">i2").reshape(2, 2),
    "objects": np.array([1, "a"], dtype=object),
    "path": pathlib.PurePosixPath("data/train"),
    "kind": collections.OrderedDict,
    "ordered": collections.OrderedDict(b=1, a=2),
    "counts": collections.defaultdict(list, a=[1]),
    "queue": collections.deque([1, 2]),
    "mode": Mode.FAST,
    "pair": Pair(1, "r"),
    "settings": Settings(lr=0.5),
    "layers": Layers([4, 8]),
    "complex": [1 + 2j, complex(0, -1.5), 3 + 0j],
    "frozen": frozenset([1]),
    "keys": {(1, 2): "tuple", Mode.FAST: "enum"},
}
(HERE / "tags.yaml").write_text(yaml.dump(value, sort_keys=False))
(HERE / "tags.pkl").write_bytes(pickle.dumps(value, 4))
