"""Writes weights that need arithmetic, and Python's result for each, into the folder that is named."""

import copy
import sys
import warnings
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file
from torch import nn
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.integrations.finegrained_fp8 import Fp8Dequantize


def lora(folder: Path) -> None:
    config = LlamaConfig(vocab_size=16, hidden_size=8, intermediate_size=12, num_hidden_layers=2, num_attention_heads=2)
    base = LlamaForCausalLM(config)
    base.save_pretrained(folder / "base")
    for name in ("lora", "rslora", "dora"):
        settings = LoraConfig(r=3, lora_alpha=5, target_modules=["q_proj", "down_proj"], init_lora_weights=False)
        settings.use_rslora = name == "rslora"
        settings.use_dora = name == "dora"
        model = get_peft_model(copy.deepcopy(base), settings)
        model.save_pretrained(str(folder / name), save_embedding_layers=False)  # or it asks the hub
        save_file(model.merge_and_unload().state_dict(), folder / f"{name}.want.safetensors")


def weight_norm(folder: Path) -> None:
    warnings.simplefilter("ignore", FutureWarning)
    old = nn.utils.weight_norm(nn.Conv1d(3, 4, 5))
    new = nn.utils.parametrizations.weight_norm(nn.Conv1d(3, 4, 5), dim=2)  # as in wav2vec 2.0
    middle = nn.utils.parametrizations.weight_norm(nn.Conv1d(3, 4, 5), dim=1)
    whole = nn.utils.parametrizations.weight_norm(nn.Linear(3, 4), dim=-1)  # one norm for all
    model = nn.Sequential(old, new, middle, whole, nn.Linear(2, 2))
    for parameter in model.parameters():  # g starts as the norm of v, which would hide a mistake
        nn.init.normal_(parameter)
    torch.save(model.state_dict(), folder / "normed.pt")
    nn.utils.remove_weight_norm(old)
    for module in (new, middle, whole):
        nn.utils.parametrize.remove_parametrizations(module, "weight")
    save_file(model.state_dict(), folder / "normed.want.safetensors")


def fp8(folder: Path) -> None:
    weight, scales = (torch.randn(256, 384) * 50).to(torch.float8_e4m3fn), torch.rand(2, 3)
    converted = Fp8Dequantize(None).convert({"weight$": [weight], "weight_scale_inv": [scales]})["weight"]
    assert isinstance(converted, torch.Tensor)
    plain = {"norm.weight": torch.rand(4)}
    stored, want = dict(plain), dict(plain)
    for name, (rows, columns) in {"whole": (256, 384), "ragged": (130, 300)}.items():
        stored[f"{name}.weight"] = weight[:rows, :columns].clone()
        stored[f"{name}.weight_scale_inv"] = scales.clone()
        want[f"{name}.weight"] = converted[:rows, :columns].clone()
    save_file(stored, folder / "fp8.safetensors")
    save_file(want, folder / "fp8.want.safetensors")


if __name__ == "__main__":
    torch.manual_seed(0)
    for write in (lora, weight_norm, fp8):
        write(Path(sys.argv[1]))
