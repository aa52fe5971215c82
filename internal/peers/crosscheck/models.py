"""Runs real modules on what tensorio saved."""

import argparse
import importlib
import sys
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import nn

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
sys.path += [str(EXAMPLES / "digits"), str(EXAMPLES / "llama")]
digits, llama = importlib.import_module("train"), importlib.import_module("make_model")


class Medley(nn.Module):
    """Has buffers, tied and frozen parameters, and layers with a __setstate__ of their own."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(10, 8)
        self.conv = nn.Sequential(nn.Conv1d(5, 5, 3, padding=1), nn.BatchNorm1d(5), nn.ReLU())
        self.lstm = nn.LSTM(8, 8, batch_first=True)
        self.attention = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)
        self.head = nn.Linear(8, 10)
        self.head.weight = self.embed.weight
        self.head.bias.requires_grad_(False)
        self.scale = nn.Buffer(torch.rand(8), persistent=False)

    def forward(self, tokens: torch.Tensor) -> Any:
        return self.head(self.attention(self.lstm(self.conv(self.embed(tokens) * self.scale))[0]))


def medley() -> Medley:
    torch.manual_seed(0)
    return Medley()


def save_module(path: str, legacy: bool) -> None:
    torch.save(medley(), path, _use_new_zipfile_serialization=not legacy)


def check_module(path: str) -> None:
    """Fails unless the module at path has the output, gradients and buffers of the one that save_module wrote."""

    def step(module: nn.Module) -> list[object]:
        out = module(torch.arange(10).reshape(2, 5))
        out.square().sum().backward()
        return [out, {name: p.grad for name, p in module.named_parameters()}, module.state_dict()]

    torch.testing.assert_close(step(torch.load(path, weights_only=False)), step(medley()), rtol=0, atol=0)


def resume_digits(path: str) -> None:
    """Fails unless a step of training from the checkpoint at path is the same as from the example's own."""

    def step(file: Path) -> tuple[object, object]:
        with torch.serialization.safe_globals([argparse.Namespace]):
            checkpoint = torch.load(file, weights_only=True)
        model = nn.DataParallel(digits.Net(checkpoint["args"].norm_eps))
        model.load_state_dict(checkpoint["state_dict"], strict=True)
        optimizer = torch.optim.Adam(model.parameters())
        optimizer.load_state_dict(checkpoint["optimizer"])
        model(torch.linspace(0, 1, 256).reshape(4, 1, 8, 8)).square().sum().backward()
        optimizer.step()
        return model.state_dict(), (checkpoint["epoch"], checkpoint["args"], checkpoint["state_dict"]._metadata)

    (got, got_notes), (want, want_notes) = step(Path(path)), step(EXAMPLES / "digits" / "checkpoint.pt")
    torch.testing.assert_close(got, want, rtol=0, atol=0)
    assert got_notes == want_notes


def load_weights(path: str) -> Any:
    return safetensors.torch.load_file(path) if path.endswith(".safetensors") else torch.load(path, weights_only=True)


def check_digits(path: str) -> None:
    """Fails unless the weights at path give the logits of the trained network."""
    model = digits.Net(eps=1e-5).eval()
    model.load_state_dict(load_weights(path), strict=True)
    with np.load(EXAMPLES / "digits" / "test.npz") as test:
        logits = model(torch.tensor(test["images"]) / 16)
        torch.testing.assert_close(logits, torch.tensor(test["logits"]), rtol=0, atol=1e-4)


def llama_weights() -> dict[str, torch.Tensor]:
    """Returns the state dict of the example's model, in float32."""
    model = llama.Llama(llama.Config())
    for shard in (EXAMPLES / "llama" / "model").glob("*.safetensors"):
        model.load_state_dict(safetensors.torch.load_file(shard), strict=False)
    return dict(model.state_dict())


def save_llama(path: str) -> None:
    torch.save(llama_weights(), path)


def check_llama(path: str) -> None:
    """Fails unless the file at path has exactly the weights of the example's model."""
    weights = load_weights(path)
    llama.Llama(llama.Config()).load_state_dict(weights, strict=True)
    torch.testing.assert_close(dict(weights), llama_weights(), rtol=0, atol=0)
