"""Makes model folders with transformers and PEFT, and checks that those which Go saved give the reference's logits."""

import copy
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file

LLAMA = Path(__file__).parents[3] / "examples" / "llama"
TOKENS = torch.tensor(np.load(LLAMA / "model" / "reference.npz")["tokens"])[None]


def load(folder: Path, dtype: torch.dtype, maker: Any = hf.AutoModelForCausalLM) -> Any:
    """Opens a folder in the dtype that its config names, which must be the given one."""
    model, info = maker.from_pretrained(folder, dtype="auto", output_loading_info=True)
    assert not any(info.values()), (folder, info)
    assert {p.dtype for p in model.parameters()} == {dtype}, folder
    return model


def llava() -> Any:
    """Returns a model whose config has two others inside."""
    torch.manual_seed(0)
    sizes: dict[str, Any] = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = hf.LlamaConfig(vocab_size=100, dtype="float32", **sizes)
    vision = hf.CLIPVisionConfig(image_size=4, patch_size=2, dtype="float32", **sizes)
    return hf.LlavaForConditionalGeneration(hf.LlavaConfig(text_config=text, vision_config=vision)).eval()


def write(folder: Path) -> None:
    torch.manual_seed(0)
    model = load(LLAMA / "model", torch.bfloat16).float()
    model.generation_config.max_new_tokens = 7
    model.save_pretrained(folder / "base")
    model.config.save_pretrained(folder / "pickled")
    torch.save(model.state_dict(), folder / "pickled" / "pytorch_model.bin")  # has both tied weights
    adapter = LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False)
    get_peft_model(copy.deepcopy(model), adapter).save_pretrained(folder / "adapter")
    llava().save_pretrained(folder / "llava")


def same(got: Any, want: Any, tolerance: float = 0) -> None:
    logits = want if isinstance(want, torch.Tensor) else want(TOKENS).logits
    torch.testing.assert_close(got(TOKENS).logits, logits, rtol=0, atol=tolerance)


def check(folder: Path) -> None:
    out, auto = folder / "out", hf.AutoModelForCausalLM
    base = load(folder / "base", torch.float32)
    for name in ("resharded", "pickled"):
        model = load(out / name, torch.float32)
        same(model, base)
        assert model.lm_head.weight is model.model.embed_tokens.weight, name
    assert load(out / "resharded", torch.float32).generation_config.max_new_tokens == 7
    assert (out / "resharded" / "config.json").read_bytes() == (folder / "base" / "config.json").read_bytes()

    same(load(out / "cast", torch.float16), auto.from_pretrained(folder / "base", dtype=torch.float16))
    nested = hf.LlavaForConditionalGeneration
    same(load(out / "llava", torch.bfloat16, nested), nested.from_pretrained(folder / "llava", dtype=torch.bfloat16))

    decoded = load(out / "decoded", torch.float32)
    same(decoded, torch.tensor(np.load(LLAMA / "int4" / "reference.npz")["logits"])[None], 1e-4)
    for name, plain in (("merged", base), ("decoded_and_merged", decoded)):
        adapted = PeftModel.from_pretrained(copy.deepcopy(plain), folder / "adapter")
        same(load(out / name, torch.float32), adapted, 1e-3)
    again = PeftModel.from_pretrained(copy.deepcopy(base), out / "adapter")
    same(again, load(out / "merged", torch.float32), 1e-3)

    untied = load(out / "untied", torch.float32)
    assert not untied.config.tie_word_embeddings
    base.lm_head.weight = torch.nn.Parameter(load_file(out / "untied" / "model.safetensors")["lm_head.weight"])
    same(untied, base)


if __name__ == "__main__":
    with torch.no_grad():
        {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
