"""Write minifloats.txt: what PyTorch makes of every one-byte float.

Each line is a dtype, "decode" and the float32 bits of every code in order; or a dtype, "encode" and pairs of
float32 bits and their code. PyTorch cannot convert float4_e2m1fn, so ml_dtypes stands in for it.
"""

from pathlib import Path

import ml_dtypes
import numpy as np
import numpy.typing as npt
import torch

FLOAT4 = "float4_e2m1fn"
NAMES = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu", FLOAT4]


def decode(name: str) -> npt.NDArray[np.float32]:
    if name == FLOAT4:
        return np.asarray(np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn), dtype=np.float32)
    return np.asarray(torch.arange(256, dtype=torch.uint8).view(getattr(torch, name)).float())


def encode(name: str, values: npt.NDArray[np.float32]) -> npt.NDArray[np.uint8]:
    if name == FLOAT4:
        return values.astype(ml_dtypes.float4_e2m1fn).view(np.uint8)
    return np.asarray(torch.from_numpy(values).to(getattr(torch, name)).view(torch.uint8))


def main() -> None:
    lines = []
    for name in NAMES:
        values = decode(name)
        lines.append(f"{name} decode " + " ".join(f"{bits:x}" for bits in values.view(np.uint32)))
        finite = np.unique(values[np.isfinite(values)])
        ties = (finite[:-1] + np.diff(finite) / 2).astype(np.float32)
        pairs = zip(ties.view(np.uint32), encode(name, ties), strict=True)
        lines.append(f"{name} encode " + " ".join(f"{bits:x} {code:x}" for bits, code in pairs))
    Path(__file__).with_name("minifloats.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
