"""Writes small models, PEFT adapters for them, and PEFT's merge of each, into this folder."""

import copy
import warnings
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import save_file
from torch import nn
from transformers import GPT2Config, GPT2LMHeadModel, LlamaConfig, LlamaForCausalLM, LlamaForSequenceClassification

HERE = Path(__file__).parent
WORDS = torch.tensor([[0, 3, 5, 1]])


def randomize(model: nn.Module) -> None:
    """Fills what is trained, since B starts as zeros and a magnitude as the norm, which would hide mistakes."""
    for parameter in model.parameters():
        if parameter.requires_grad:
            nn.init.normal_(parameter, std=0.3)


def save(model: nn.Module, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    save_file({key: value.clone() for key, value in model.state_dict().items()}, path)


def save_pretrained(model: Any, name: str) -> None:
    randomize(model)
    model.save_pretrained(HERE / name)
    (HERE / name / "generation_config.json").unlink(missing_ok=True)


def train(base: nn.Module, name: str, embeddings: bool = False, **settings: Any) -> Any:
    """Saves an adapter, and returns it as PEFT reads it back."""
    model = get_peft_model(copy.deepcopy(base), LoraConfig(**{"r": 3, "lora_alpha": 5} | settings))
    randomize(model)
    model.save_pretrained(str(HERE / name), save_embedding_layers=embeddings, safe_serialization=name != "pickled")
    (HERE / name / "README.md").unlink()
    return PeftModel.from_pretrained(copy.deepcopy(base), HERE / name).eval()


def adapt(base: nn.Module, name: str, embeddings: bool = False, **settings: Any) -> Any:
    merged = train(base, name, embeddings, **settings).merge_and_unload()
    vars(merged).pop("peft_config", None)
    save(merged, HERE / "want" / f"{name}.safetensors")
    return merged


def adapt_tied(base: Any, name: str, **settings: Any) -> None:
    """PEFT's merge changes both uses of a tied weight. So this merges an untied copy, and checks that merge."""
    trained = train(base, name, **settings)
    untied = copy.deepcopy(base)
    untied.lm_head.weight = nn.Parameter(untied.lm_head.weight.clone())
    untied.config.tie_word_embeddings = False
    merged = PeftModel.from_pretrained(untied, HERE / name).merge_and_unload().eval()
    torch.testing.assert_close(merged(WORDS).logits, trained(WORDS).logits)
    save(merged, HERE / "want" / f"{name}.safetensors")


def layers() -> None:
    modules = {
        "words": nn.Embedding(7, 5),
        "wide": nn.Linear(70, 3),
        "square": nn.Linear(4, 4),
        "line": nn.Conv1d(2, 3, 2),
        "plane": nn.Conv2d(2, 4, (3, 2)),
        "point": nn.Conv2d(3, 3, 1),
        "norm": nn.BatchNorm1d(4),
    }
    base = nn.ModuleDict(modules)
    randomize(base)
    save(base, HERE / "layers" / "model.safetensors")
    targets = list(modules)[:-1]
    plain = adapt(base, "plain", target_modules=targets)
    adapt(plain, "second", target_modules=["wide", "words"], r=2, use_dora=True)
    adapt(base, "dora", target_modules=targets, use_dora=True)
    adapt(base, "biases", target_modules=["wide", "plane"], lora_bias=True, bias="all", modules_to_save=["norm"])
    adapt(base, "pickled", target_modules=["square"])
    ranks, alphas = {"w.*e": 2, "ide": 9}, {"^(line|plane)": 1.5, "plane": 64}
    adapt(base, "patterns", target_modules=targets, use_rslora=True, rank_pattern=ranks, alpha_pattern=alphas)
    base.to(torch.bfloat16)
    save(base, HERE / "layers_bfloat16" / "model.safetensors")
    adapt(base, "bfloat16", target_modules=["wide", "square"])


def gpt2() -> None:
    base = GPT2LMHeadModel(GPT2Config(vocab_size=6, n_embd=4, n_layer=1, n_head=2, n_positions=4))
    save_pretrained(base, "gpt2")
    adapt(base, "transposed", target_modules=["c_attn", "c_proj"], fan_in_fan_out=True, use_dora=True)
    adapt_tied(base, "tied_head", target_modules=["c_attn", "c_proj", "lm_head"])
    adapt_tied(base, "tied_words", target_modules=["wte"])


def llama() -> None:
    sizes = {
        "vocab_size": 6,
        "hidden_size": 4,
        "intermediate_size": 6,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    base = LlamaForCausalLM(LlamaConfig(**sizes))
    save_pretrained(base, "llama")
    adapt(base.model, "bare", target_modules=["q_proj"])
    classifier = LlamaForSequenceClassification.from_pretrained(HERE / "llama", num_labels=3)
    classifier.name_or_path = ""  # or the config names this checkout
    adapt(classifier, "classifier", target_modules=["q_proj"], task_type="SEQ_CLS")
    base.resize_token_embeddings(9, mean_resizing=False)
    adapt(base, "grown", embeddings=True, target_modules=["embed_tokens", "v_proj"], modules_to_save=["lm_head"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    for write in (layers, gpt2, llama):
        write()
