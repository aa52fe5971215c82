"""The quantized folders and the adapter of the benchmark, and the same decoding and merging in PyTorch.

The decoders are written for speed: they transpose the codes while those are small, and then work in place.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

GROUP = 128
RANK, ALPHA = 16, 32
MODEL = {f"layers.{i}.{part}": (1024, 2048) for i in range(32) for part in ("up", "down")}
LARGE = {"layers.0.up": (14336, 4096), "layers.0.down": (4096, 14336)}

Parts = dict[str, torch.Tensor]


def words(*shape: int) -> torch.Tensor:
    return torch.randint(-(2**31), 2**31, shape, dtype=torch.int32)


def group_scales(rows: int, columns: int) -> torch.Tensor:
    return (torch.rand(columns // GROUP, rows) / 100 + 0.001).half()


def fp8_parts(rows: int, columns: int) -> Parts:
    return {
        "weight": (torch.randn(rows, columns) * 64).clamp(-448, 448).to(torch.float8_e4m3fn),
        "weight_scale_inv": torch.rand(rows // GROUP, columns // GROUP) / 1000,
    }


def gptq_parts(rows: int, columns: int, act_order: bool) -> Parts:
    order = torch.randperm(columns) if act_order else torch.arange(columns)
    return {
        "qweight": words(columns // 8, rows),
        "qzeros": words(columns // GROUP, rows // 8) & 0x77777777,  # the tools disagree on a field of all ones
        "scales": group_scales(rows, columns),
        "g_idx": (order // GROUP).int(),
    }


def awq_parts(rows: int, columns: int) -> Parts:
    return {
        "qweight": words(columns, rows // 8),
        "qzeros": words(columns // GROUP, rows // 8),
        "scales": group_scales(rows, columns),
    }


def nibbles(packed: torch.Tensor) -> torch.Tensor:
    """Splits each row of words, lowest first."""
    pairs = packed.contiguous().view(torch.uint8)
    return torch.stack([pairs & 15, pairs >> 4], -1).flatten(1)


def decode_fp8(part: Callable[[str], torch.Tensor]) -> torch.Tensor:
    weight, scales = part("weight").float(), part("weight_scale_inv")
    weight.view(len(scales), GROUP, -1, GROUP).mul_(scales[:, None, :, None])
    return weight


def scale_groups(weight: torch.Tensor, zeros: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    weight.view(len(weight), -1, GROUP).sub_(zeros[..., None]).mul_(scales[..., None])
    return weight


def by_rows(numbers: torch.Tensor) -> torch.Tensor:
    return numbers.T.contiguous().float()


def decode_gptq(part: Callable[[str], torch.Tensor]) -> torch.Tensor:
    weight, index = nibbles(part("qweight").T).float(), part("g_idx").long()
    zeros, scales = by_rows(nibbles(part("qzeros")) + 1), by_rows(part("scales"))
    if torch.equal(index, torch.arange(len(index)) // GROUP):
        return scale_groups(weight, zeros, scales)
    index = index.expand_as(weight)
    each = zeros.gather(1, index)
    return weight.sub_(each).mul_(torch.gather(scales, 1, index, out=each))


def decode_awq(part: Callable[[str], torch.Tensor]) -> torch.Tensor:
    def unpack(packed: torch.Tensor) -> torch.Tensor:
        transposed = packed.T.contiguous()
        result = torch.empty(len(transposed), 8, len(packed))
        for nibble, row in enumerate((0, 2, 4, 6, 1, 3, 5, 7)):
            result[:, row] = (transposed >> 4 * nibble).bitwise_and_(15)
        return result.flatten(0, 1)

    return scale_groups(unpack(part("qweight")), unpack(part("qzeros")), by_rows(part("scales")))


FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [GROUP, GROUP]}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": GROUP, "sym": False, "desc_act": False}
ACT_ORDER = {**GPTQ, "desc_act": True}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": GROUP, "zero_point": True, "version": "gemm"}

# By folder: the shapes, the config, what makes a weight's parts, and what decodes them.
FOLDERS: dict[str, tuple[dict[str, tuple[int, int]], dict[str, Any], Callable[..., Parts], Callable[..., Any]]] = {
    "fp8": (MODEL, FP8, fp8_parts, decode_fp8),
    "gptq": (MODEL, GPTQ, partial(gptq_parts, act_order=False), decode_gptq),
    "gptq-order": (MODEL, ACT_ORDER, partial(gptq_parts, act_order=True), decode_gptq),
    "awq": (MODEL, AWQ, awq_parts, decode_awq),
    "gptq-large": (LARGE, ACT_ORDER, partial(gptq_parts, act_order=True), decode_gptq),
    "awq-large": (LARGE, AWQ, awq_parts, decode_awq),
}


def make_folder(path: Path) -> None:
    shapes, config, parts, _ = FOLDERS[path.parent.name]
    torch.manual_seed(0)
    tensors = {f"{module}.{name}": t for module, shape in shapes.items() for name, t in parts(*shape).items()}
    safetensors.torch.save_file(tensors, path, {"format": "pt"})
    path.with_name("config.json").write_text(json.dumps({"quantization_config": config}))


def load_folder(path: Path) -> Parts:
    shapes, _, _, decode = FOLDERS[path.parent.name]
    stored = safetensors.torch.load_file(path)
    return {f"{module}.weight": decode(lambda name, m=module: stored[f"{m}.{name}"]) for module in shapes}


def make_adapter(path: Path) -> None:
    """The factors are small multiples of 1/64, so their product is the same in any order of summing."""
    torch.manual_seed(0)
    tensors = {}
    for module, (rows, columns) in MODEL.items():
        for name, shape in (("lora_A", (RANK, columns)), ("lora_B", (rows, RANK))):
            tensors[f"base_model.model.{module}.{name}.weight"] = torch.randint(-8, 9, shape) / 64
    safetensors.torch.save_file(tensors, path)
    config = {"peft_type": "LORA", "r": RANK, "lora_alpha": ALPHA, "target_modules": ["up", "down"]}
    path.with_name("adapter_config.json").write_text(json.dumps(config))


ADAPTER = "adapter/adapter_model.safetensors"


def merge_and_save(path: Path) -> None:
    weights, adapter = safetensors.torch.load_file(path), safetensors.torch.load_file(path.parent / ADAPTER)
    for module in MODEL:
        a, b = (adapter[f"base_model.model.{module}.lora_{name}.weight"] for name in "AB")
        weights[f"{module}.weight"] = torch.addmm(weights[f"{module}.weight"], b, a, alpha=ALPHA / RANK)
    safetensors.torch.save_file(weights, path.with_stem("saved"))


MAKERS: dict[str, Callable[[Path], Any]] = {
    **{f"{name}/model.safetensors": make_folder for name in FOLDERS},
    ADAPTER: make_adapter,
}
READS: dict[str, Callable[[Path], Any]] = {**dict.fromkeys(FOLDERS, load_folder), "save-lora": merge_and_save}
