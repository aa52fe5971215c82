"""Makes the command's fixtures with objects in them: python make_pairs.py.

Each key of left.pkl differs from that of right.pkl in one way, which it names.
"""

import argparse
import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

Point = collections.namedtuple("Point", "x y")


class Left:
    def __init__(self) -> None:
        self.x = 1


class Right(Left):
    pass


class Packed:
    def __init__(self, *state: Any) -> None:
        self.state = list(state)

    def __getstate__(self) -> list[Any]:
        return self.state


class Sized:
    def __init__(self, size: int) -> None:
        self.size = size

    def __reduce__(self) -> tuple[Any, ...]:
        return Sized, (self.size,), {"name": "same"}


def versioned(version: int) -> Any:
    state: Any = collections.OrderedDict(w=1)
    state._metadata = {"": {"version": version}}
    return state


def records(weight: float) -> Any:
    return np.array([(1, 2.0), (2, weight)], [("id", "i4"), ("weight", "f4")])


def pairs() -> dict[str, tuple[Any, Any]]:
    return {
        "class": (Left(), Right()),
        "argument": (Sized(1), Sized(2)),
        "state": (Packed(1, "a"), Packed(1, "b")),
        "longer_state": (Packed(0.5), Packed(0.5, 2)),
        "sequence": ([1], (1,)),
        "namespace": (argparse.Namespace(x=1), {"x": 1}),
        "maxlen": (collections.deque([1], 2), collections.deque([1], 3)),
        "key": ({0: "a"}, {"0": "a"}),
        "nesting": ({"a.b": 1}, {"a": {"b": 1}}),
        "number": (1, True),
        "version": (versioned(1), versioned(2)),
        "ordered": (collections.OrderedDict(x=1), {"x": 1}),
        "near_point": (Point(0.5, 1.0), Point(0.5, 1.001)),
        "near_array": (Packed(np.ones(2)), Packed(np.ones(2) + 0.001)),
        "near_record": (records(3.0), records(3.001)),
        "same": (Packed(float("nan"), Left()), Packed(float("nan"), Left())),
    }


def module(slope: float, mask: float) -> nn.Module:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 2), nn.LeakyReLU(slope))
    model.register_buffer("mask", torch.full([2], mask), persistent=False)
    return model


def main() -> None:
    folder = Path(__file__).parent
    for side, name in enumerate(["left", "right"]):
        tree = {key: pair[side] for key, pair in pairs().items()}
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(tree))
        torch.save(module(0.1 + side / 10, side), folder / f"{name}.pt")
        noted: Any = torch.ones(2)
        noted.unit = ["m", "km"][side]
        torch.save({"x": noted}, folder / f"{name}_noted.pt")
        values = [{"w": np.arange(2), "step": step} for step in (0, 1, 2 + side)]
        (folder / f"{name}_log.pkl").write_bytes(b"".join(map(pickle.dumps, values)))
    torch.save(module(0.1, 0).state_dict(), folder / "left_state.pt")
    torch.save({"x": torch.ones(2)}, folder / "unnoted.pt")
    blocks = {f"stage.{i}.block.{j}.w": np.zeros(1 + (i + j) % 2) for i in range(2) for j in range(4)}
    (folder / "checkered.pkl").write_bytes(pickle.dumps(blocks))


if __name__ == "__main__":
    main()
