"""Makes seeded random trees of what a format can hold."""

import math
import random
import struct
from dataclasses import dataclass
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy its bfloat16)
import numpy as np
import scipy.sparse
import torch

FLOATS = [0.0, -0.0, 1.0, 1e-5, 1e16, 1e22, 5e-324, math.inf, -math.inf, math.nan]
RECORD = [("id", "<i2"), ("xy", "<f4", (2,)), ("tag", "S3")]


@dataclass
class Profile:
    """See profile in profiles_test.go."""

    root: str
    values: list[str] | None
    keys: list[str] | None
    words: list[str] | None
    dtypes: list[str] | None
    foreign: list[str] | None
    library: str
    keeps_sharing: bool
    unordered: bool


def raw_view(t: torch.Tensor) -> torch.Tensor:
    """Views t as a dtype that NumPy has, and that PyTorch can copy."""
    return t.view({1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}.get(t.itemsize, t.dtype))


class Generator:
    def __init__(self, profile: Profile, seed: int) -> None:
        self.profile, self.random = profile, random.Random(seed)
        self.dtypes, self.turn = (profile.dtypes or []) + (profile.foreign or []), seed
        self.containers: list[object] = []
        self.tensors: list[Any] = []
        torch.manual_seed(seed)

    def root(self) -> object:
        if self.profile.root != "dict":
            return self.make(self.profile.root, 3)
        root = self.make("dict", 3)
        for i in range(len(self.dtypes)):
            root[f"t{i}"] = self.tensor()
        return root

    def value(self, depth: int) -> object:
        kinds = [kind for kind in self.profile.values or [] if depth > 0 or kind not in ("dict", "list", "tuple")]
        return self.make(self.random.choice(kinds), depth)

    def key(self) -> object:
        return self.make(self.random.choice(self.profile.keys or []), 0)

    def make(self, kind: str, depth: int) -> Any:
        r = self.random
        some = range(r.randint(6, 12) if depth == 3 else r.randint(0, 4))
        match kind:
            case "none":
                return None
            case "bool":
                return r.random() < 0.5
            case "int":
                return r.choice([-1, 1]) * (1 << r.choice([0, 7, 8, 16, 31, 32, 63, 64, 200])) + r.randint(-1, 1)
            case "float":
                return r.choice([r.choice(FLOATS), struct.unpack("d", r.randbytes(8))[0]])
            case "fraction":
                return r.randint(-99, 99) + 0.5
            case "complex":
                return complex(self.make("float", 0), self.make("float", 0))
            case "str":
                return "".join(r.choices(self.profile.words or [], k=r.choice([1, 1, 2, 3])))
            case "name":
                return r.choice("abXY") + "".join(r.choices("az_09", k=r.randint(0, 20)))
            case "bytes":
                return r.randbytes(r.choice([0, 1, 5, 300]))
            case "pair":
                return self.make("int", 0), self.make("str", 0)
            case "set" | "frozenset":
                return {"set": set, "frozenset": frozenset}[kind](self.key() for _ in some)
            case "tuple":
                return tuple(self.value(depth - 1) for _ in some)
            case "list":
                items: list[object] = []
                self.containers.append(items)
                items.extend([self.value(depth - 1) for _ in some])
                return items
            case "dict":
                entries: dict[object, object] = {}
                self.containers.append(entries)
                entries.update((self.key(), self.value(depth - 1)) for _ in some)
                return entries
            case "shared":
                return r.choice(self.containers)
            case "tied":
                return r.choice(self.tensors) if self.tensors else self.tensor()
            case "view":
                return self.view(self.make("tied", 0))
            case _:
                return {"tensor": self.tensor, "sparse": self.sparse, "quantized": self.quantized}[kind]()

    def tensor(self) -> Any:
        r = self.random
        self.turn += 1
        dtype = self.dtypes[self.turn % len(self.dtypes)]
        rank = r.randint(2 if self.profile.library == "scipy" else 0, 4)
        shape = r.choices([0, 1, 2, 3, 5, 40 // max(rank, 1)], [1, 4, 6, 6, 6, 3], k=rank)
        t = self.torch_tensor(dtype, shape) if self.profile.library == "torch" else self.array(dtype, shape)
        self.tensors.append(self.view(t) if r.random() < 0.5 else t)
        return self.tensors[-1]

    def array(self, name: str, shape: list[int]) -> np.ndarray[Any, Any]:
        dtype, r = np.dtype(RECORD if name.startswith("record") else name), self.random
        if dtype.kind in "bU":
            choices: list[Any] = [False, True] if dtype.kind == "b" else self.profile.words or []
            a = np.array(r.choices(choices, k=math.prod(shape)), dtype).reshape(shape)
        elif dtype.kind == "c" and self.profile.library == "scipy":  # which joins the parts by arithmetic
            a = torch.randn(shape, dtype=getattr(torch, name)).numpy()
        else:
            a = np.frombuffer(bytearray(r.randbytes(math.prod(shape) * dtype.itemsize)), dtype).reshape(shape)
        swappable = dtype.kind in "iufcUMm" and dtype.char not in "gG" and dtype.isbuiltin != 2
        return a.astype(dtype.newbyteorder(">")) if swappable and r.random() < 0.3 else a

    def torch_tensor(self, name: str, shape: list[int]) -> torch.Tensor:
        t = torch.empty(shape, dtype=getattr(torch, name))
        raw = raw_view(t).numpy()
        raw[...] = self.array("bool" if name == "bool" else raw.dtype.name, shape)
        return t

    def view(self, t: Any) -> Any:
        r = self.random
        if t.ndim == 0:
            return t
        axes = r.sample(range(t.ndim), t.ndim)
        if isinstance(t, np.ndarray):
            return r.choice([np.asfortranarray(t), t.transpose(axes), t[::-1], t[..., 1::2]])
        conjugate = t if t.dtype == torch.complex32 else t.conj()  # PyTorch changes a half's NaN as it conjugates
        return r.choice([t.permute(axes), t[1:], t[..., ::2], t.expand(2, *t.shape), conjugate, t.detach()])

    def sparse(self) -> Any:
        dense = torch.randint(-9, 9, (4, 6)).double() * (torch.rand(4, 6) < self.random.choice([0, 0.3, 1]))
        dense += 0.0  # no negative zero, which a sparse form drops
        if self.profile.library == "scipy":
            return scipy.sparse.csc_array(dense.numpy())
        layout = self.random.choice(["coo", "csr", "csc", "bsr", "bsc"])
        blocks = (2, 3) if layout[0] == "b" else None
        return dense.float().to_sparse(layout=getattr(torch, f"sparse_{layout}"), blocksize=blocks)

    def quantized(self) -> torch.Tensor:
        # Scales are powers of two, so that dequantizing is exact.
        values, r = torch.randn(3, 4), self.random
        dtype = r.choice([torch.qint8, torch.quint8, torch.qint32, torch.quint4x2, torch.quint2x4])
        if dtype in (torch.quint4x2, torch.quint2x4) or r.random() < 0.5:
            return torch.quantize_per_tensor(values, 2.0 ** -r.randint(0, 4), r.randint(0, 3), dtype)
        axis = r.randint(0, 1)
        scales, zeros = 0.5 ** torch.randint(5, (3 + axis,)).double(), torch.randint(4, (3 + axis,))
        return torch.quantize_per_channel(values, scales, zeros, axis, dtype)
