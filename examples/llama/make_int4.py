"""Writes model/ to int4/ as llm-compressor would, and PyTorch's logits for the decoded weights.

It needs transformers and compressed-tensors 0.14, from conda-forge.
"""

import json
from pathlib import Path

import compressed_tensors.quantization as ct
import numpy as np
import torch
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization.utils import calculate_qparams
from safetensors.torch import save_file
from transformers import LlamaForCausalLM

HERE = Path(__file__).parent
WEIGHTS = ct.QuantizationArgs(num_bits=4, strategy="group", group_size=16, symmetric=True)


def main() -> None:
    folder = HERE / "int4"
    folder.mkdir(exist_ok=True)
    model = LlamaForCausalLM.from_pretrained(HERE / "model", dtype=torch.bfloat16)
    scheme = ct.QuantizationScheme(targets=["Linear"], weights=WEIGHTS)
    ct.apply_quantization_config(model, ct.QuantizationConfig(config_groups={"group_0": scheme}, ignore=["lm_head"]))

    reference = LlamaForCausalLM.from_pretrained(HERE / "model", dtype=torch.float32)
    for name, layer in model.named_modules():
        if hasattr(layer, "weight_scale"):
            groups = layer.weight.unflatten(1, (-1, WEIGHTS.group_size))
            scale, zero = calculate_qparams(groups.amin(2), groups.amax(2), WEIGHTS)
            layer.weight_scale.copy_(scale)
            codes = ct.quantize(layer.weight, layer.weight_scale, zero, WEIGHTS, dtype=torch.int8)
            decoded = ct.dequantize(codes, layer.weight_scale.float(), args=WEIGHTS)
            reference.get_submodule(name).weight.copy_(decoded)

    compressor = ModelCompressor.from_pretrained_model(model, quantization_format="pack-quantized")
    compressor.compress_model(model)
    stored = {name: t.contiguous() for name, t in model.state_dict().items() if name != "lm_head.weight"}
    save_file(stored, folder / "model.safetensors", {"format": "pt"})
    config = folder / "config.json"
    config.write_text((HERE / "model" / "config.json").read_text())
    compressor.update_config(folder)
    config.write_text(json.dumps(json.loads(config.read_text()), indent=2, sort_keys=True) + "\n")

    tokens = np.load(HERE / "model" / "reference.npz")["tokens"]
    np.savez(folder / "reference.npz", tokens=tokens, logits=reference(torch.tensor(tokens)[None]).logits[0])


if __name__ == "__main__":
    with torch.no_grad():
        main()
