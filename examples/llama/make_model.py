"""Writes a tiny Llama with random weights to model/, as Hugging Face lays it out, and PyTorch's logits for a prompt."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

HERE = Path(__file__).parent


@dataclass
class Config:
    vocab_size: int = 96
    hidden_size: int = 32
    intermediate_size: int = 80
    num_hidden_layers: int = 3
    num_attention_heads: int = 4
    num_key_value_heads: int = 2
    head_dim: int = 8
    max_position_embeddings: int = 64
    rms_norm_eps: float = 1e-5
    rope_theta: float = 10000.0
    rope_scaling: None = None
    tie_word_embeddings: bool = True
    bos_token_id: int = 1
    eos_token_id: int | tuple[int, ...] = (2, 95)


def rotate(x: torch.Tensor, theta: float) -> torch.Tensor:
    length, width = x.shape[-2:]
    angles = torch.outer(torch.arange(length), theta ** (-torch.arange(0, width, 2) / width))
    low, high = x.chunk(2, dim=-1)
    return torch.cat([low * angles.cos() - high * angles.sin(), high * angles.cos() + low * angles.sin()], dim=-1)


class Attention(nn.Module):
    def __init__(self, c: Config) -> None:
        super().__init__()
        self.config = c
        self.q_proj = nn.Linear(c.hidden_size, c.num_attention_heads * c.head_dim, bias=False)
        self.k_proj = nn.Linear(c.hidden_size, c.num_key_value_heads * c.head_dim, bias=False)
        self.v_proj = nn.Linear(c.hidden_size, c.num_key_value_heads * c.head_dim, bias=False)
        self.o_proj = nn.Linear(c.num_attention_heads * c.head_dim, c.hidden_size, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        width, theta = self.config.head_dim, self.config.rope_theta
        q, k, v = (p(x).view(len(x), -1, width).transpose(0, 1) for p in (self.q_proj, self.k_proj, self.v_proj))
        heads = nn.functional.scaled_dot_product_attention(
            rotate(q, theta), rotate(k, theta), v, is_causal=True, enable_gqa=True
        )
        out: torch.Tensor = self.o_proj(heads.transpose(0, 1).flatten(1))
        return out


class MLP(nn.Module):
    def __init__(self, c: Config) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(c.hidden_size, c.intermediate_size, bias=False)
        self.up_proj = nn.Linear(c.hidden_size, c.intermediate_size, bias=False)
        self.down_proj = nn.Linear(c.intermediate_size, c.hidden_size, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        out: torch.Tensor = self.down_proj(nn.functional.silu(self.gate_proj(x)) * self.up_proj(x))
        return out


class Layer(nn.Module):
    def __init__(self, c: Config) -> None:
        super().__init__()
        self.self_attn = Attention(c)
        self.mlp = MLP(c)
        self.input_layernorm = nn.RMSNorm(c.hidden_size, c.rms_norm_eps)
        self.post_attention_layernorm = nn.RMSNorm(c.hidden_size, c.rms_norm_eps)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.self_attn(self.input_layernorm(x))
        out: torch.Tensor = x + self.mlp(self.post_attention_layernorm(x))
        return out


class Decoder(nn.Module):
    def __init__(self, c: Config) -> None:
        super().__init__()
        self.embed_tokens = nn.Embedding(c.vocab_size, c.hidden_size)
        self.layers = nn.Sequential(*(Layer(c) for _ in range(c.num_hidden_layers)))
        self.norm = nn.RMSNorm(c.hidden_size, c.rms_norm_eps)


class Llama(nn.Module):
    def __init__(self, c: Config) -> None:
        super().__init__()
        self.model = Decoder(c)
        self.lm_head = nn.Linear(c.hidden_size, c.vocab_size, bias=False)
        if c.tie_word_embeddings:
            self.lm_head.weight = self.model.embed_tokens.weight
        for weight in self.parameters():  # no norm is all ones, so that mixing two up shows
            nn.init.normal_(weight, mean=1.0 if weight.ndim == 1 else 0.0, std=0.25)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.lm_head(self.model.norm(self.model.layers(self.model.embed_tokens(tokens))))
        return logits


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2, sort_keys=True) + "\n")


def write_shards(folder: Path, weights: dict[str, torch.Tensor]) -> None:
    names = list(weights)
    weight_map: dict[str, str] = {}
    for number, part in enumerate((names[: len(names) // 2], names[len(names) // 2 :]), start=1):
        shard = f"model-{number:05}-of-00002.safetensors"
        save_file({name: weights[name] for name in part}, folder / shard, {"format": "pt"})
        weight_map |= dict.fromkeys(part, shard)
    metadata = {"total_size": sum(weight.nbytes for weight in weights.values())}
    write_json(folder / "model.safetensors.index.json", {"metadata": metadata, "weight_map": weight_map})


def main() -> None:
    torch.manual_seed(0)
    config, folder = Config(), HERE / "model"
    folder.mkdir(exist_ok=True)
    about = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "hidden_act": "silu", "dtype": "bfloat16"}
    write_json(folder / "config.json", asdict(config) | about)

    model = Llama(config).bfloat16()
    write_shards(folder, {name: weight for name, weight in model.state_dict().items() if name != "lm_head.weight"})

    tokens = torch.cat([torch.tensor([config.bos_token_id]), torch.randint(3, 95, (11,))])
    with torch.no_grad():
        np.savez(folder / "reference.npz", tokens=tokens, logits=model.float()(tokens))


if __name__ == "__main__":
    main()
