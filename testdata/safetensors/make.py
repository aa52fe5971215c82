"""Writes the safetensors fixtures with the official library."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file

HERE = Path(__file__).parent
DTYPES = """bool uint8 int8 float8_e5m2 float8_e4m3fn float8_e8m0fnu float8_e4m3fnuz float8_e5m2fnuz
int16 uint16 float16 bfloat16 int32 uint32 float32 complex64 float64 int64 uint64""".split()


def write_shards() -> None:
    shards = {
        "model-00001-of-00002.safetensors": {"embed.weight": torch.arange(6.0).reshape(3, 2)},
        "model-00002-of-00002.safetensors": {
            "head.bias": torch.ones(3),
            "head.weight": -torch.arange(6.0).reshape(3, 2),
        },
    }
    for name, tensors in shards.items():
        save_file(tensors, HERE / name, {"format": "pt"})
    weight_map = {key: name for name, tensors in shards.items() for key in tensors}
    index = {"metadata": {"total_size": 60}, "weight_map": weight_map}
    (HERE / "model.safetensors.index.json").write_text(json.dumps(index, indent=2) + "\n")


def main() -> None:
    powers = torch.tensor([[1.0, 2.0], [4.0, 8.0]])
    save_file({name: powers.to(getattr(torch, name)) for name in DTYPES}, HERE / "dtypes.safetensors")
    odd = {
        "scalar": torch.tensor(2.5),
        "empty": torch.zeros(2, 0),
        'é <&>\u2028"\\\n': torch.tensor([7], dtype=torch.int16),
        "pairs": torch.tensor([[0x21, 0xF7]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2),
    }
    save_file(odd, HERE / "odd.safetensors", {"note": "für <dich>"})
    save_file({}, HERE / "nothing.safetensors")
    write_shards()


if __name__ == "__main__":
    main()
