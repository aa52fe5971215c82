"""Makes the PyTorch fixtures, and expected.json with what PyTorch holds for each of their tensors.

Layouts that today's PyTorch no longer writes are put together here, and then read back with torch.load.
"""

import argparse
import collections
import hashlib
import io
import json
import pickle
import struct
import tarfile
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

HERE = Path(__file__).parent
EXPECTED: dict[str, dict[str, str]] = {}
MAGIC = 0x1950A86A20F9469CFC6C


class Tagged(torch.Tensor):
    """A subclass with an attribute."""

    tag: str


class Scripted(nn.Module):
    """Tracing turns the tensor that forward makes into a constant."""

    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(2, 1)

    def forward(self, x: torch.Tensor) -> Any:
        return self.fc(x) + torch.tensor([7.0, 8.0])


class Call:
    """Pickles as a call, with a state if one is given."""

    def __init__(self, function: Any, *args: Any, state: Any = None) -> None:
        self.reduced = (function, args, state)

    def __reduce__(self) -> Any:
        return self.reduced


class Id:
    """Pickles as a persistent id."""

    def __init__(self, value: Any) -> None:
        self.value = value


class IdPickler(pickle.Pickler):
    def persistent_id(self, obj: Any) -> Any:
        return obj.value if isinstance(obj, Id) else None


def dumps(*values: Any) -> bytes:
    out = io.BytesIO()
    for value in values:
        IdPickler(out, 2).dump(value)
    return out.getvalue()


def describe(t: torch.Tensor) -> str:
    head = f"{str(t.dtype).removeprefix('torch.')} {list(t.shape)}".replace(",", "")
    if t.is_meta:
        return head
    t = t.detach().to_dense() if t.layout != torch.strided else t.detach()
    if t.dtype in (torch.quint4x2, torch.quint2x4):
        t = (t.dequantize() / t.q_scale() + t.q_zero_point()).round().to(torch.uint8)
    elif t.is_quantized:
        t = t.int_repr()
    flat = t.resolve_conj().resolve_neg().reshape(-1)
    data = flat.clone(memory_format=torch.contiguous_format).view(torch.uint8).numpy().tobytes() if t.numel() else b""
    return f"{head} {hashlib.sha256(data).hexdigest()[:16]}"


def tensors(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if isinstance(value, nn.Module):
        value = value.state_dict()
    elif isinstance(value, np.ndarray):
        value = torch.from_numpy(value)
    elif isinstance(value, torch.storage.TypedStorage):
        value = torch.empty(0, dtype=value.dtype).set_(value)
    elif isinstance(value, torch.Tensor) and value.is_nested:
        value = list(value.unbind())
    if isinstance(value, torch.Tensor):
        yield ".".join(path), describe(value)
    elif isinstance(value, (dict, list, tuple)):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from tensors(child, (*path, str(key)))


def keep(name: str, data: bytes, value: Any = None) -> None:
    """Writes a file that holds value or, by default, whatever torch.load finds there."""
    (HERE / name).write_bytes(data)
    if not name.startswith("bad_"):
        EXPECTED[name] = dict(tensors(torch.load(HERE / name, weights_only=False) if value is None else value))


def saved(value: Any, **options: Any) -> bytes:
    out = io.BytesIO()
    torch.save(value, out, **options)
    return out.getvalue()


def legacy(value: Any, protocol: int = 2) -> bytes:
    return saved(value, pickle_protocol=protocol, _use_new_zipfile_serialization=False)


def members(data: bytes) -> dict[str, bytes]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def zipped(entries: dict[str, bytes], method: int = zipfile.ZIP_STORED) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return out.getvalue()


def by_hand(value: Any, *storages: bytes, order: bytes = b"little") -> bytes:
    entries = {"a/data.pkl": dumps(value), "a/byteorder": order, "a/version": b"3\n"}
    return zipped(entries | {f"a/data/{key}": data for key, data in enumerate(storages)})


def ramp(*shape: int) -> torch.Tensor:
    return torch.arange(1.0, 1 + int(np.prod(shape))).reshape(shape)


def floats(count: int) -> bytes:
    return struct.pack(f"<q{count}f", count, *range(1, count + 1))


def make_dtypes() -> None:
    classic = "float64 float32 float16 bfloat16 int64 int32 int16 int8 uint8 bool complex128 complex64"
    keep("dtypes.pt", saved({name: (ramp(3) - 2).to(getattr(torch, name)) for name in classic.split()}))
    newer = (
        "uint16 uint32 uint64 complex32 bits16 float8_e5m2 float8_e4m3fn float8_e5m2fnuz float8_e4m3fnuz "
        "float8_e8m0fnu float4_e2m1fn_x2 bits8 bits1x8 bits2x4 bits4x2"
    )
    raw = torch.arange(16, dtype=torch.uint8)
    keep("dtypes_untyped.pt", saved({name: raw.view(getattr(torch, name))[1:] for name in newer.split()}))
    value = {"u16": raw.view(torch.uint16)}
    keep("legacy_untyped.pt", legacy(value), value)


def make_views() -> None:
    base, z = ramp(3, 4), torch.tensor([1 + 2j, 3 - 4j])
    views = {"base": base, "tied": base.detach(), "t": base.T, "rows": base[1:], "column": base[:, 2]}
    views |= {"expanded": ramp(2).expand(3, 2), "scalar": base[1, 1], "empty": torch.empty(0, 3)}
    keep("views.pt", saved(views))
    keep("legacy_views.pt", legacy(views))
    keep("flags.pt", saved({"conj": z.conj(), "neg": torch._neg_view(ramp(2)), "both": torch._neg_view(z.conj())}))
    keep("storage.pt", saved({"bare": base._typed_storage(), "row": base[1]}))


def make_kinds() -> None:
    dense = torch.tensor([[0.0, 1, 0, 0], [2, 0, 0, 3]])
    repeated = torch.sparse_coo_tensor(torch.tensor([[1, 0, 1]]), ramp(3, 2), (3, 2))
    keep("sparse_coo.pt", saved({"coalesced": dense.to_sparse(), "repeated": repeated}))
    compressed = {"csr": dense.to_sparse_csr(), "csc": dense.to_sparse_csc()}
    keep(
        "sparse_compressed.pt", saved(compressed | {"bsr": dense.to_sparse_bsr((1, 2)), "bsc": dense.to_sparse_bsc(2)})
    )
    x = ramp(3, 3) / 2
    names = ["qint8", "quint8", "qint32", "quint4x2", "quint2x4"]
    keep("quantized.pt", saved({name: torch.quantize_per_tensor(x, 0.5, 1, getattr(torch, name)) for name in names}))
    scales = torch.tensor([0.5, 0.25, 2.0])
    channels = {
        "ints": torch.quantize_per_channel(x, scales.double(), torch.tensor([0, 1, 2]), 1, torch.qint8),
        "floats": torch.quantize_per_channel(x, scales, torch.tensor([0.5, 1, 2]), 0, torch.quint8),
    }
    keep("quantized_channels.pt", saved(channels))
    keep("meta.pt", saved({"w": nn.Parameter(torch.empty(2, 3, dtype=torch.bfloat16, device="meta"))}))
    parts = [ramp(1, 2), ramp(3, 2)]
    keep("nested.pt", saved({"n": torch.nested.nested_tensor(parts)}))
    keep("jagged.pt", saved({"n": torch.nested.nested_tensor(parts, layout=torch.jagged)}))
    tagged, noted = ramp(2).as_subclass(Tagged), nn.Parameter(ramp(3), requires_grad=False)
    tagged.tag = "mine"
    vars(noted)["scale"] = ramp(1)
    wrapped = {"tagged": tagged, "noted": noted, "buffer": nn.Buffer(ramp(1)), "grad": ramp(2).requires_grad_()}
    keep("subclasses.pt", saved(wrapped))
    device = Call(torch._utils._rebuild_device_tensor_from_numpy, np.arange(3.0), torch.bfloat16, "cpu", False)
    moved = Call(torch._utils._rebuild_device_tensor_from_cpu_tensor, ramp(2), torch.float16, "cpu", True)
    keep("devices.pt", saved([device, moved]))


def make_models() -> None:
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    keep("state_dict.pt", saved(model.state_dict()))
    keep("module.pt", saved(model))
    keep("legacy_module.pt", legacy(nn.Identity()))
    keep("linear.pt", saved(nn.Linear(3, 2).state_dict()))
    extras = {"args": argparse.Namespace(lr=0.5), "dtype": torch.float16, "device": torch.device("cpu")}
    extras |= {"size": torch.Size([2, 3]), "layout": torch.sparse_coo, "mean": np.arange(3.0), "epoch": 7}
    keep("checkpoint.ckpt", saved(extras | {"state": {0: {"step": torch.tensor(3.0)}}}))
    traced, out = torch.jit.trace(Scripted(), ramp(2)), io.BytesIO()
    torch.jit.save(traced, out)
    small = {name: data for name, data in members(out.getvalue()).items() if not name.endswith("debug_pkl")}
    value = traced.state_dict() | {"CONSTANTS.c0": torch.tensor([7.0, 8.0])}
    keep("script.pt", zipped(small, zipfile.ZIP_DEFLATED), value)


def make_containers() -> None:
    value = {"w": ramp(2, 2)}
    for protocol in (1, 4):
        keep(f"legacy_protocol{protocol}.pt", legacy(value, protocol))
    entries = members(saved(value))
    keep("deflated.pt", zipped(entries, zipfile.ZIP_DEFLATED))
    litter = {"__MACOSX/archive/._data.pkl": b"x", "archive/": b"", "archive/data/": b"", ".DS_Store": b"x"}
    keep("macos.pt", zipped(litter | entries, zipfile.ZIP_DEFLATED), value)
    keep("windows.pt", zipped({"outer\\" + name.replace("/", "\\"): data for name, data in entries.items()}), value)
    keep("no_folder.pt", zipped({name.removeprefix("archive/"): data for name, data in entries.items()}), value)
    hooks: Any = collections.OrderedDict()
    typed = Id(("storage", torch.ComplexFloatStorage, "0", "cuda:0", 1))
    untyped = Id(("storage", torch.UntypedStorage, "1", "cpu", 4))
    big = [
        Call(torch._utils._rebuild_tensor_v2, typed, 0, (1,), (1,), False, hooks),
        Call(torch._utils._rebuild_tensor_v3, untyped, 0, (2,), (1,), False, hooks, torch.uint16),
    ]
    holds = [torch.tensor([1 + 2j]), torch.tensor([1, 258], dtype=torch.uint16)]
    keep("big_endian.pt", by_hand(big, struct.pack(">2f", 1, 2), struct.pack(">2H", 1, 258), order=b"big"), holds)
    keep("bad_plain_pickle.pt", pickle.dumps({"w": ramp(2, 2).T, "p": nn.Parameter(ramp(2))}, 2))
    keep("bad_no_storage.pt", by_hand(big))
    keep("bad_short_storage.pt", by_hand(big, b"1234", b"1234"))
    keep("bad_two_checkpoints.pt", zipped(entries | {"other/data.pkl": dumps(1)}))


def make_rare() -> None:
    parts = {"coo": ramp(2, 2).triu().to_sparse(), "csr": ramp(2, 3).triu().to_sparse_csr()}
    module = nn.Identity()
    for name, part in parts.items():
        module.register_buffer(name, part)
    keep("script_sparse.pt", torch.jit.script(module).save_to_buffer(), parts)
    keep("bad_protocol0.pt", saved(ramp(2), pickle_protocol=0))


def make_old() -> None:
    def storage(view: Any = None) -> Id:
        return Id(("storage", torch.FloatStorage, "17", "cpu", 6, view))

    def old(view: Any, *layout: Any) -> Call:
        return Call(torch.FloatTensor, state=(storage(view), *layout))

    rebuild: Callable[..., Any] = torch._utils._rebuild_tensor
    value = {
        "view": Call(rebuild, storage(("18", 2, 4)), 1, (3,), (1,)),
        "built": old(None, 1, (2, 2), (1, 2)),
        "variable": Call(torch.autograd.Variable, state=(old(None, 0, (2,), (1,)), None, None, True, False)),
        "parameter": Call(nn.Parameter, old(None, 4, (2,), (1,)), state=(True, False, None)),
        "class": Id(("module", nn.Identity, None, None)),
    }
    keep("legacy_old.pt", dumps(MAGIC, 1001, {}, value, ["17"]) + floats(6))
    parts = {
        "sys_info": dumps({}),
        "storages": dumps(1, (1, "cpu", torch.FloatStorage)) + floats(6) + dumps([(2, 1, 2, 4)]),
        "tensors": dumps(1, (3, 2, torch.FloatTensor)) + struct.pack("<ii5q", 2, -1, 2, 2, 1, 2, 0),
        "pickle": dumps({"w": Id("3"), "storage": Id(2), "class": Id((nn.Identity, None, None))}),
    }
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.PAX_FORMAT) as tar:
        for name, data in parts.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    keep("earliest.pth.tar", out.getvalue()[: 10 * 512])


def main() -> None:
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    for make in (make_dtypes, make_views, make_kinds, make_models, make_containers, make_old, make_rare):
        make()
    (HERE.parent.parent / "pth" / "testdata" / "expected.json").write_text(json.dumps(EXPECTED, indent=1) + "\n")


if __name__ == "__main__":
    main()
