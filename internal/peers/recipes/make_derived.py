"""Writes weights that need arithmetic, and Python's result for each, into the folder that is named."""

import sys
import warnings
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn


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


if __name__ == "__main__":
    torch.manual_seed(0)
    weight_norm(Path(sys.argv[1]))
