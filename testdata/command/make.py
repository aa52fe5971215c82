"""Makes the command's fixtures: python make.py [FOLDER [ROUNDS]].

More rounds make more arrays for the comparison with NumPy's printing.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

Array = NDArray[Any]
SHAPES = [(), (1,), (5,), (30,), (3, 4), (2, 2, 3), (2, 1, 2, 9), (0, 3)]
NUMBERS = "f2 f4 f8 c8 c16 i1 i8 u8 ?".split()
UNITS = "Y M W D h m s ms us ns ps as 10ms".split()


def numbers(rng: np.random.Generator, dtype: str) -> Array:
    shape = SHAPES[rng.integers(len(SHAPES))]

    def part() -> Array:
        scale = 10.0 ** rng.choice([-120, -9, -4, -2, 0, 0, 0, 2, 3, 6, 8, 17])
        x = np.array(rng.uniform(rng.choice([-1, 0.1]), 1, shape) * scale)
        if rng.random() < 0.4:
            x = np.array(x.round(rng.integers(4)))
        if rng.random() < 0.3:
            odd = rng.choice([np.nan, np.inf, -np.inf, 0, -0.0, 1e-4, 1000], shape)
            x = np.where(rng.random(shape) < 0.3, odd, x)
        return x

    x = np.array(part().astype(dtype))
    if x.dtype.kind == "c":
        x.imag = part()
    return x


def arrays(rounds: int) -> Iterator[Array]:
    rng = np.random.default_rng(0)
    for _ in range(rounds):
        for dtype in NUMBERS + NUMBERS[:3]:
            yield numbers(rng, dtype)
    for shape in [(1001,), (40, 40), (3, 400), (7, 2, 80), (8, 8, 4, 7)]:
        yield (np.arange(np.prod(shape)) % 251 / 4).astype("f2").reshape(shape)
    yield 2.0 ** np.arange(-24, 16, dtype="f2")
    for unit in UNITS:
        counts = np.array([0, -1, 20_000, -(2**63), 10**9])
        yield counts.view(f"M8[{unit}]")
    for unit in UNITS[::3]:
        yield np.array([3, -20, -(2**63)]).view(f"m8[{unit}]")
        yield np.array(7, f"m8[{unit}]")
    yield np.array("2024-02-29", "M8[D]")
    yield np.array([["a", "it's"], ["né\n", ""]])
    yield np.array("alone")
    yield np.array([b"a\xff", b""])
    yield np.array([b"\x01\xab"], "V2")
    yield np.array([(1, 2.5, "x"), (-20, 0.125, "yz")], "i4,f4,U2")
    yield np.array([(([[1, 2], [3, 40]],),)], [("a", [("b", "i2", (2, 2))])])


def block(inputs: int, outputs: int) -> nn.Module:
    parts: dict[str, nn.Module] = {
        "conv": nn.Conv2d(inputs, outputs, 1, bias=False),
        "fc": nn.Linear(outputs, outputs),
    }
    if inputs != outputs:
        parts["downsample"] = nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU())
    return nn.ModuleDict(parts)


def checkpoint() -> dict[str, Any]:
    torch.manual_seed(0)
    embed, head = nn.Embedding(5, 2), nn.Linear(2, 5, bias=False)
    head.weight = embed.weight
    model = nn.ModuleDict(
        {
            "embed": embed,
            "layers": nn.ModuleList([block(2, 3), block(3, 3), block(3, 3)]),
            "mlp": nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2)),
            "head": head,
        }
    )
    return {
        "epoch": 7,
        "args": argparse.Namespace(lr=0.001, name="tiny", betas=(0.9, 0.99)),
        "state_dict": model.state_dict(prefix="module."),
    }


def odd_keys() -> dict[Any, Any]:
    keys: list[Any] = ["", "-", "a,b", "'q'", 'say "hi"', "back`tick", "a..b", "重み"]
    keys += ["\x1b[31mred\n", "type", "w", "W", "w_", "w.x", "1st", "007", "x[0]"]
    keys += [None, (1, 2), 1.5, -1]
    tree: dict[Any, Any] = {key: torch.tensor([i]) for i, key in enumerate(keys)}
    tree["mixed"] = [torch.ones(1), None, {"deep": torch.zeros(2)}, "text"]
    return tree


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    with np.errstate(all="ignore"):
        made = list(arrays(int(sys.argv[2]) if len(sys.argv) > 2 else 10))
    np.savez_compressed(folder / "printed.npz", *made)
    texts = {f"arr_{i}": str(array) for i, array in enumerate(made)}
    (folder / "printed.json").write_text(json.dumps(texts, indent=0) + "\n")

    torch.save(checkpoint(), folder / "tiny.ckpt")
    torch.save(odd_keys(), folder / "odd_keys.pt")
    grid = np.arange(24, dtype="f4").reshape(2, 3, 4)
    gaps = np.array([1.5, np.nan, -np.inf, 0, -2])
    np.save(folder / "grid.npy", grid)
    np.savez(folder / "a.npz", grid=grid, gaps=gaps, ids=np.arange(3), old=np.ones(2))
    grid[1, 2, 0] += 0.5
    np.savez(folder / "b.npz", grid=grid, gaps=gaps, ids=np.arange(4), new=np.ones(2))
    # A view of part of a storage, whose checksum no read of the tensor covers.
    torch.save({"part": torch.frombuffer(bytearray(b"seen, HIDDEN"), dtype=torch.uint8)[:4]}, folder / "part.pt")


if __name__ == "__main__":
    main()
