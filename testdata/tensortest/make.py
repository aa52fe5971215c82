"""Makes pairs of tensors, with the verdicts of torch.testing.assert_close."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.testing._comparison import default_tolerances

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
DTYPES = [*FLOATS, torch.complex64, torch.complex128, torch.int8, torch.int64]


def case(got: torch.Tensor, want: torch.Tensor, **options: Any) -> dict[str, Any]:
    rtol, atol = default_tolerances(got, want)
    made = {"got": got, "want": want, "rtol": float(rtol), "atol": float(atol)}
    made |= options | {"tolerance": "rtol" in options}
    try:
        torch.testing.assert_close(got, want, **options)
    except AssertionError as error:
        made["fails"] = True
        if count := re.search(r"Mismatched elements: (\d+)", str(error)):
            made["mismatched"] = int(count[1])
        if index := re.search(r"absolute difference: .* index \((.*?)\)", str(error)):
            made["worst"] = [int(i) for i in re.findall(r"\d+", index[1])]
    return made


def cases() -> list[dict[str, Any]]:
    torch.manual_seed(0)
    made = []
    for dtype in DTYPES:
        rtol, atol = default_tolerances(dtype)
        want = torch.randn(4, 6, dtype=torch.float64) * torch.logspace(-6, 1, 6)
        for reach in [0.3, 3]:
            error = (atol + rtol * want.abs() if rtol else 0.2) * torch.randn(4, 6)
            made.append(case((want + reach * error).to(dtype), want.to(dtype)))
    nan, inf, t = float("nan"), float("inf"), torch.tensor
    quantized = torch.quantize_per_tensor(t([1.0, 2]), 0.5, 0, torch.qint8)
    return [
        *made,
        case(t([1, nan]), t([1, nan])),
        case(t([1, nan]), t([1, nan]), equal_nan=True),
        case(t([1, nan]), t([1.0, 2]), equal_nan=True),
        case(t([inf, -inf, 0.0]), t([inf, -inf, -0.0])),
        case(t([1, 1e38]), t([1, inf]), rtol=1.0, atol=1.0),
        case(t([1, inf]), t([1, -inf])),
        case(t([2**62, 2**62 + 1]), t([2**62, 2**62])),
        case(t([10, 20]), t([11, 23]), rtol=0.0, atol=2.0),
        case(t([1.0, 2.0]), t([2.0, 1.0]), rtol=0.5, atol=0.0),
        case(t([True, False]), t([True, True])),
        case(t([1.0]), t([[1.0]])),
        case(t([1.0]), t([1.0]).double()),
        case(t([1.001]).bfloat16(), t([1.001]), check_dtype=False),
        case(t([1, 2]), t([1.0, 2.5]), check_dtype=False),
        case(t([]), t([])),
        case(torch.eye(2).to_sparse(), torch.eye(2).to_sparse()),
        case(torch.eye(2).to_sparse(), (2 * torch.eye(2)).to_sparse()) | {"worst": [0, 0]},
        case(quantized, torch.quantize_per_tensor(t([1.0, 2]), 0.25, 3, torch.qint8)),
    ]


if __name__ == "__main__":
    folder = Path(__file__).parent
    torch.save(cases(), folder / "verdicts.pt")
    x = np.array([[1, 2, 3], [0, 0, -1]], dtype="f4")
    np.savez(folder / "softmax.npz", x=x, y=torch.softmax(torch.tensor(x), 1).numpy())
