"""Writes tiny quantized model folders, and beside each NAME the decoded tensors as NAME.safetensors.

Run it in this folder. It needs, from conda-forge: pytorch-cpu, safetensors, transformers, accelerate,
compressed-tensors 0.14 and bitsandbytes 0.49. Their own functions give the expected values. GPTQ and AWQ have no
package there, so their codes are drawn first, and then packed and decoded separately. make_mlx.py writes MLX's folders.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bitsandbytes as bnb
import compressed_tensors.quantization as ct
import torch
from bitsandbytes.backends.utils import CODE
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.compressors.quantized_compressors.fp4_quantized import unpack_fp4_from_uint8
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import BitsAndBytesConfig, GPT2Config, GPT2Model
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

State = dict[str, Tensor]
Json = dict[str, Any]


def write(name: str, config: Json, stored: State, decoded: State) -> None:
    """Adds one plain tensor, as every model has some."""
    plain = {"norm.weight": torch.arange(4, dtype=torch.bfloat16)}
    Path(name).mkdir(exist_ok=True)
    Path(name, "config.json").write_text(json.dumps({"model_type": "llama"} | config) + "\n")
    for path, state in ((f"{name}/model.safetensors", stored), (f"{name}.safetensors", decoded)):
        save_file({key: t.contiguous() for key, t in (state | plain).items()}, path, {"format": "pt"})


def layer(name: str, settings: Json, parts: State, weight: Tensor) -> None:
    """Writes a model with one quantized layer, proj."""
    stored = {f"proj.{part}": t for part, t in parts.items()}
    write(name, {"quantization_config": settings}, stored, {"proj.weight": weight})


def scales(*shape: int, dtype: torch.dtype = torch.float16) -> Tensor:
    return (torch.rand(shape) / 50 + 0.01).to(dtype)


def float8(*shape: int) -> Tensor:
    return (torch.randn(shape) * 50).to(torch.float8_e4m3fn)


def fp8() -> None:
    settings = {"quant_method": "fp8", "weight_block_size": [4, 16]}
    block = ct.QuantizationArgs(num_bits=8, type="float", strategy="block", block_structure=[4, 16])
    codes, scale = float8(10, 40), scales(3, 3, dtype=torch.float32)
    layer("fp8_block", settings, {"weight": codes, "weight_scale_inv": scale}, ct.dequantize(codes, scale, args=block))

    scale = torch.tensor(0.013)
    parts = {"weight": codes, "weight_scale": scale, "input_scale": torch.tensor(0.5)}
    layer("fp8_tensor", {"quant_method": "fp8"}, parts, ct.dequantize(codes, scale))

    # The last block of each expert is short, and the settings are those of a model that also takes images.
    codes, scale = float8(3, 6, 32), scales(3, 2, 2, dtype=torch.bfloat16)
    experts = torch.stack([ct.dequantize(c, s.float(), args=block) for c, s in zip(codes, scale, strict=True)])
    stored = {"experts.up_proj": codes, "experts.up_proj_scale_inv": scale}
    write("fp8_experts", {"text_config": {"quantization_config": settings}}, stored, {"experts.up_proj": experts})


def compressed_layer(layout: str, scale: Tensor, **settings: Any) -> tuple[Json, State, Tensor]:
    """Returns a config group, the parts of a weight, and that weight."""
    args = ct.QuantizationArgs(**settings)
    zero = None if args.symmetric else torch.randint(-3, 4, scale.shape, dtype=torch.int8)
    g_idx = (torch.randperm(48) // 16).int() if args.actorder else None
    overall = torch.tensor([37.3]) if args.strategy == "tensor_group" else None
    compressor = BaseCompressor.load_from_registry(layout)
    parts = {"weight_scale": scale, "weight_zero_point": zero, "weight_g_idx": g_idx, "weight_global_scale": overall}
    present = {part: t for part, t in parts.items() if t is not None}
    present |= compressor.compress_weight(
        weight=torch.randn(10, 48) / 10,
        scale=scale.float(),
        zero_point=zero,
        g_idx=g_idx,
        global_scale=overall,
        quantization_args=args,
    )
    wide = present | {"weight_scale": present["weight_scale"].float()}
    if overall is not None:  # decompress_weight would work in bfloat16
        codes = unpack_fp4_from_uint8(present["weight_packed"], 10, 48, torch.float32)
        weight = ct.dequantize(codes, wide["weight_scale"], global_scale=overall)
    elif args.strategy == "block":  # decompress_weight takes only whole blocks
        weight = ct.dequantize(present["weight"], wide["weight_scale"], args=args)
    else:
        weight = compressor.decompress_weight(wide, args)
    weights = args.model_dump(mode="json", exclude_none=True)
    return {"targets": ["Linear"], "format": layout, "weights": weights}, present, weight


def compressed() -> None:
    group: Json = {"num_bits": 4, "strategy": "group", "group_size": 16}
    nvfp4 = group | {"type": "float", "strategy": "tensor_group", "scale_dtype": torch.float8_e4m3fn}
    block: Json = {"type": "float", "strategy": "block", "block_structure": [4, 32]}
    layers = {
        "int8": compressed_layer("int-quantized", scales(10, 1) / 8, strategy="channel", symmetric=False),
        "fp8": compressed_layer("float-quantized", scales(3, 2, dtype=torch.bfloat16), **block),
        "int4": compressed_layer("pack-quantized", scales(10, 3, dtype=torch.bfloat16), **group),
        "int4_zeros": compressed_layer("pack-quantized", scales(10, 3), symmetric=False, actorder="group", **group),
        "int8_packed": compressed_layer("pack-quantized", scales(1) / 8, strategy="tensor"),
        "nvfp4": compressed_layer("nvfp4-pack-quantized", scales(10, 3) * 100, **nvfp4),
    }
    method = {"quant_method": "compressed-tensors"}
    for name, (scheme, parts, weight) in layers.items():
        settings = method | {"format": scheme["format"], "config_groups": {"group_0": scheme}}
        layer(f"compressed_{name}", settings, parts, weight)

    mixed = {name: layers[name] for name in ("fp8", "int4", "int8_packed")}
    groups = {name: scheme | {"targets": [f"re:{name}$"]} for name, (scheme, _, _) in mixed.items()}
    write(
        "compressed_mixed",
        {"quantization_config": method | {"format": "mixed-precision", "config_groups": groups}},
        {f"{name}.{part}": t for name, (_, parts, _) in mixed.items() for part, t in parts.items()},
        {f"{name}.weight": weight for name, (_, _, weight) in mixed.items()},
    )


def pack(codes: Tensor, bits: int) -> Tensor:
    """Makes each row one run of bits, lowest first, in words of int32."""
    rows = [sum(code << bits * i for i, code in enumerate(row)) for row in codes.tolist()]
    data = b"".join(row.to_bytes(codes.shape[1] * bits // 8, "little") for row in rows)
    return torch.frombuffer(bytearray(data), dtype=torch.int32).reshape(len(rows), -1)


def gptq(name: str, bits: int, outputs: int, inputs: int, **more: Any) -> None:
    settings = {"quant_method": "gptq", "bits": bits, "group_size": 16} | more
    less = 0 if "checkpoint_format" in more else 1
    codes, zeros = torch.randint(2**bits, (outputs, inputs)), torch.randint(less, 2**bits, (inputs // 16, outputs))
    scale = scales(*zeros.shape)
    g_idx = (torch.randperm(inputs) if "desc_act" in more else torch.arange(inputs)) // 16
    parts = {"qweight": pack(codes, bits).T, "qzeros": pack(zeros - less, bits), "scales": scale, "g_idx": g_idx.int()}
    layer(name, settings, parts, scale[g_idx].T.float() * (codes - zeros[g_idx].T))


def awq() -> None:
    codes, zeros, scale = torch.randint(16, (48, 16)), torch.randint(16, (3, 16)), scales(3, 16)
    order = [first + i for first in (0, 8) for i in (0, 2, 4, 6, 1, 3, 5, 7)]
    parts = {"qweight": pack(codes[:, order], 4), "qzeros": pack(zeros[:, order], 4), "scales": scale}
    group = torch.arange(48) // 16
    settings = {"quant_method": "awq", "bits": 4, "group_size": 16, "version": "gemm", "zero_point": True}
    layer("awq", settings, parts, ((codes - zeros[group]) * scale[group].float()).T)


def from_4bit(codes: Tensor, state: Any) -> Tensor:
    state.dtype = torch.float32
    CODE[state.quant_type] = state.code  # the fallback for CPUs has FP4's values to only four digits
    weight: Tensor = bnb.functional.dequantize_4bit(codes, state)
    return weight


def bitsandbytes() -> None:
    method = {"quant_method": "bitsandbytes"}
    cases: dict[str, Json] = {
        "nf4": {"quant_type": "nf4", "quant_storage": torch.bfloat16},
        "nf4_double": {"quant_type": "nf4", "compress_statistics": True},
        "fp4": {"quant_type": "fp4"},
    }
    for name, settings in cases.items():
        # Blocks of 64 cross the rows, and the last is short.
        codes, state = bnb.functional.quantize_4bit(torch.randn(10, 44), blocksize=64, **settings)
        parts = {"weight": codes} | {f"weight.{part}": t.clone() for part, t in state.as_dict(packed=True).items()}
        layer(f"bnb_{name}", method | {"load_in_4bit": True}, parts, from_4bit(codes, state))

    codes, rows, _ = bnb.functional.int8_vectorwise_quant(torch.randn(10, 44).half())
    parts = {"weight": codes, "SCB": rows, "weight_format": torch.tensor(0, dtype=torch.uint8)}
    layer("bnb_int8", method | {"load_in_8bit": True}, parts, bnb.functional.int8_vectorwise_dequant(codes, rows))


def bitsandbytes_gpt2() -> None:
    """Keeps the attention of a model that transformers quantized, and checks which way round its weights are."""
    plain = GPT2Model(GPT2Config(vocab_size=4, n_embd=8, n_layer=1, n_head=2, n_positions=4))
    with TemporaryDirectory() as folder:
        plain.save_pretrained(folder)
        settings = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
        GPT2Model.from_pretrained(folder, quantization_config=settings, device_map="cpu").save_pretrained(folder)
        stored = {key: t.clone() for key, t in load_file(f"{folder}/model.safetensors").items()}
    stored = {key: t for key, t in stored.items() if ".attn." in key and ".weight" in key}
    decoded = {}
    for key in ("h.0.attn.c_attn.weight", "h.0.attn.c_proj.weight"):
        parts = {name: t for name, t in stored.items() if name.startswith(key + ".")}
        decoded[key] = from_4bit(stored[key], bnb.functional.QuantState.from_dict(parts, "cpu")).T
        torch.testing.assert_close(decoded[key], plain.state_dict()[key], atol=0.01, rtol=0)
    write("bnb_gpt2", {"model_type": "gpt2", "quantization_config": settings.to_dict()}, stored, decoded)


def mxfp4() -> None:
    blocks = torch.randint(256, (2, 3, 2, 16), dtype=torch.uint8)
    exponents = torch.randint(118, 130, (2, 3, 2), dtype=torch.uint8)
    write(
        "mxfp4",
        {"quantization_config": {"quant_method": "mxfp4"}},
        {"experts.down_proj_blocks": blocks, "experts.down_proj_scales": exponents},
        {"experts.down_proj": convert_moe_packed_tensors(blocks, exponents, dtype=torch.float32)},
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    fp8()
    compressed()
    gptq("gptq", 4, 16, 48)
    gptq("gptq_act_order", 4, 16, 48, desc_act=True)
    gptq("gptq_2", 2, 16, 32)
    gptq("gptq_3", 3, 32, 32)
    gptq("gptq_8_v2", 8, 8, 32, checkpoint_format="gptq_v2")
    awq()
    bitsandbytes()
    bitsandbytes_gpt2()
    mxfp4()
