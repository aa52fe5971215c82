"""Describes a tree in the words of describe_test.go."""

import hashlib
import math
import struct
from collections.abc import Hashable, Iterator
from typing import Any
from urllib.parse import quote_plus

import numpy as np
import scipy.sparse
import torch
from trees import Profile, raw_view


def describe(tree: object, profile: Profile) -> list[str]:
    first_paths: dict[Hashable, str] = {}

    def lines(value: object, path: str) -> Iterator[str]:
        identity = identify(value) if profile.keeps_sharing else None
        if identity is not None and first_paths.setdefault(identity, path) != path:
            yield f"{path}: same as {first_paths[identity]}"
        elif isinstance(value, dict):
            yield f"{path}: dict"
            for key, child in value.items():
                yield from lines(child, f"{path}/{leaf(key)}")
        elif isinstance(value, list | tuple):
            yield f"{path}: {type(value).__name__}"
            for index, child in enumerate(value):
                yield from lines(child, f"{path}/{index}")
        else:
            yield f"{path}: {leaf(value)}"

    return sorted(lines(tree, "")) if profile.unordered else list(lines(tree, ""))


def identify(value: object) -> Hashable:
    """Returns what two references to one container or dense tensor have in common, or None."""
    if isinstance(value, dict | list) or (isinstance(value, np.ndarray) and value.size):
        return id(value)
    if isinstance(value, torch.Tensor) and value.layout == torch.strided and value.numel() and not value.is_quantized:
        strides = tuple(stride for stride, size in zip(value.stride(), value.shape, strict=True) if size > 1)
        return value.data_ptr(), value.dtype, value.shape, strides, value.is_conj()
    return None


def leaf(value: object) -> str:
    match value:
        case torch.Tensor():
            return torch_tensor(value)
        case np.ndarray():
            little = value.astype(value.dtype.newbyteorder("<")) if not value.dtype.isnative else value
            return dense(numpy_dtype(value.dtype), value.shape, little.tobytes())
        case None | bool() | int():
            return str(value)
        case float():
            return "float(nan)" if math.isnan(value) else f"float({struct.pack('>d', value).hex()})"
        case complex():
            return f"complex({leaf(value.real)},{leaf(value.imag)})"
        case str():
            return f"str({quote_plus(value)})"
        case bytes():
            return f"bytes({value.hex()})"
        case tuple():
            return f"tuple({','.join(map(leaf, value))})"
        case set() | frozenset():
            return f"{type(value).__name__}({','.join(sorted(map(leaf, value)))})"
        case scipy.sparse.spmatrix() | scipy.sparse.sparray():
            return f"{value.format} {leaf(value.toarray())}"
    raise TypeError(f"unexpected {type(value)}: {value!r}")


def dense(dtype: str, shape: tuple[int, ...], data: bytes) -> str:
    return f"{dtype}[{' '.join(map(str, shape))}] {hashlib.sha256(data).hexdigest()[:16]}"


def numpy_dtype(dtype: np.dtype[Any]) -> str:
    if dtype.names:
        return f"record({','.join(f'{name}:{numpy_dtype(dtype[name].base)}' for name in dtype.names)})"
    return dtype.str[1:] if dtype.type in (np.str_, np.bytes_, np.void) else dtype.name


def torch_tensor(t: torch.Tensor) -> str:
    dtype = str(t.dtype).removeprefix("torch.")
    if t.layout != torch.strided:
        return f"{str(t.layout).removeprefix('torch.sparse_')} {torch_tensor(t.to_dense())}"
    if not t.is_quantized:
        return dense(dtype, tuple(t.shape), raw_view(t.detach().resolve_conj()).numpy().tobytes())
    if t.qscheme() == torch.per_tensor_affine:
        axis, scales, zeros = -1, [t.q_scale()], [t.q_zero_point()]
    else:
        axis, scales, zeros = (
            t.q_per_channel_axis(),
            t.q_per_channel_scales().tolist(),
            t.q_per_channel_zero_points().tolist(),
        )
    return f"{dtype} {axis} {leaf(tuple(scales))} {leaf(tuple(zeros))} {torch_tensor(t.dequantize())}"
