"""Writes model/ to quantized/ as a GGUF in llama.cpp's layout, and PyTorch's logits for the decoded weights."""

import json
from pathlib import Path

import gguf
import numpy as np
import torch
from gguf import GGMLQuantizationType as Type
from safetensors.torch import load_file
from transformers import LlamaForCausalLM

HERE = Path(__file__).parent

# A mix, as llama-quantize makes. The rows of down_proj are no whole number of blocks.
TYPES = {"embed_tokens": Type.Q8_0, "v_proj": Type.Q5_0, "down_proj": Type.F16}


def interleave_halves(weight: torch.Tensor, head_dim: int) -> torch.Tensor:
    """Reorders each head's rows, since ggml rotates neighbours and transformers rotates halves."""
    return weight.reshape(-1, 2, head_dim // 2, weight.shape[1]).transpose(1, 2).reshape(weight.shape)


def write_gguf(path: Path) -> None:
    config = json.loads((HERE / "model" / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["head_dim"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_eos_token_id(config["eos_token_id"][0])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for shard in sorted((HERE / "model").glob("*.safetensors")):
        for name, weight in load_file(shard).items():
            module = name.split(".")[-2]
            rows = interleave_halves(weight, config["head_dim"]) if module in ("q_proj", "k_proj") else weight
            kind = Type.F32 if weight.ndim == 1 else TYPES.get(module, Type.Q4_0)
            blocks = gguf.quantize(rows.float().numpy(), kind)
            writer.add_tensor(f"{names.get_name(name.removesuffix('.weight'))}.weight", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    folder = HERE / "quantized"
    folder.mkdir(exist_ok=True)
    write_gguf(folder / "model.gguf")

    # transformers decodes the blocks and puts the rows back with code of its own.
    model = LlamaForCausalLM.from_pretrained(folder, gguf_file="model.gguf", dtype=torch.float32)
    tokens = np.load(HERE / "model" / "reference.npz")["tokens"]
    with torch.no_grad():
        np.savez(folder / "reference.npz", tokens=tokens, logits=model(torch.tensor(tokens)[None]).logits[0])


if __name__ == "__main__":
    main()
