"""Writes the checkpoint that the recipes load."""

from pathlib import Path

import torch

layer = torch.nn.Linear(3, 2)
layer.load_state_dict({"weight": torch.arange(1.0, 7.0).reshape(2, 3), "bias": torch.tensor([0.5, -0.5])})
torch.save(layer.state_dict(), Path(__file__).parent / "model" / "linear.pt")
