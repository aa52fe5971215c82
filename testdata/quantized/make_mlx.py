"""Writes MLX's folders, as make.py does the others. Run it in this folder. It needs mlx 0.31 from conda-forge."""

import json
from pathlib import Path
from typing import Any

import mlx.core as mx

Json = dict[str, Any]


def write(name: str, settings: Json, shapes: dict[str, tuple[int, ...]]) -> None:
    stored = {"norm.weight": mx.arange(4).astype(mx.bfloat16)}
    decoded = dict(stored)
    for module, shape in shapes.items():
        own = settings.get(module, settings)
        how = {key: own[key] for key in ("bits", "group_size", "mode") if key in own}
        codes, *rest = mx.quantize(mx.random.normal(shape).astype(mx.bfloat16), **how)
        parts = zip(("weight", "scales", "biases"), (codes, *rest), strict=False)
        stored |= {f"{module}.{part}": t for part, t in parts}
        wide = [t if t.dtype == mx.uint8 else t.astype(mx.float32) for t in rest]
        decoded[f"{module}.weight"] = mx.dequantize(codes, *wide, dtype=mx.float32, **how)
    Path(name).mkdir(exist_ok=True)
    Path(name, "config.json").write_text(json.dumps({"model_type": "llama", "quantization": settings}) + "\n")
    mx.save_safetensors(f"{name}/model.safetensors", stored, {"format": "mlx"})
    mx.save_safetensors(f"{name}.safetensors", decoded)


if __name__ == "__main__":
    mx.random.seed(0)
    write("mlx", {"bits": 4, "group_size": 32}, {"proj": (6, 64)})
    # The shapes of wide fit the model's settings too.
    mixed = {"bits": 4, "group_size": 64, "wide": {"bits": 8, "group_size": 32}}
    write("mlx_mixed", mixed | {"odd": {"bits": 5, "group_size": 32}}, {"wide": (3, 64), "odd": (3, 64)})
    write("mlx_experts", {"bits": 3, "group_size": 32, "mode": "affine"}, {"experts": (2, 3, 64)})
    modes = {
        "bits": 4,
        "group_size": 32,
        "mode": "mxfp4",
        "affine": {"bits": 6, "group_size": 32},
        "nv": {"bits": 4, "group_size": 16, "mode": "nvfp4"},
        "eight": {"bits": 8, "group_size": 32, "mode": "mxfp8"},
    }
    write("mlx_modes", modes, dict.fromkeys(("proj", "affine", "nv", "eight"), (3, 64)))
