"""Makes tiny GPT-2 and Mixtral folders with transformers, and checks the folders that Go saved back."""

import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, GPT2Config, MixtralConfig

CONFIGS = {
    "gpt2": GPT2Config(vocab_size=32, n_positions=16, n_embd=8, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0),
    # With more than ten experts, their order as numbers is not their order as text.
    "mixtral": MixtralConfig(
        vocab_size=32,
        hidden_size=8,
        intermediate_size=12,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        num_local_experts=12,
    ),
}


def build(name: str) -> Any:
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(CONFIGS[name]).eval()
    for parameter in model.parameters():  # biases too, so that mixing them up shows
        torch.nn.init.normal_(parameter, std=0.5)
    return model


def rearranged(model: Any) -> dict[str, torch.Tensor]:
    """Returns c_attn's three parts, or the experts as transformers stacks them in memory."""
    parts = {}
    for name, value in model.state_dict().items():
        if ".c_attn." in name:
            for letter, part in zip("qkv", value.chunk(3, dim=-1), strict=True):
                parts[name.replace("c_attn", letter)] = part.clone(memory_format=torch.contiguous_format)
        elif ".experts." in name:
            parts[name] = value
    return parts


def write(folder: Path) -> None:
    for name in CONFIGS:
        model = build(name)
        model.save_pretrained(folder / name, max_shard_size="8KB")
        model.config.save_pretrained(folder / f"{name}.saved")
        save_file(rearranged(model), folder / f"{name}.safetensors")


def check(folder: Path) -> None:
    tokens = torch.arange(32).reshape(2, 16)
    for name in CONFIGS:
        loaded: Any = AutoModelForCausalLM.from_pretrained(folder / f"{name}.saved", output_loading_info=True)
        saved, info = loaded
        assert not any(info.values()), info
        torch.testing.assert_close(saved(tokens).logits, build(name)(tokens).logits, rtol=0, atol=0)


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
