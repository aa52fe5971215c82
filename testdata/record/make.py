"""Makes the checkpoints that package record is tested with."""

import argparse
from pathlib import Path

import numpy as np
import scipy.io
import torch
from torch import nn

HERE = Path(__file__).parent


def network() -> nn.Module:
    """Returns a small classifier. Its activations leave gaps in the indexes."""
    return nn.ModuleDict(
        {
            "body": nn.Sequential(nn.Linear(4, 3), nn.ReLU(), nn.Linear(3, 3)),
            "norm": nn.BatchNorm1d(3),
            "classifier": nn.Linear(3, 2, bias=False),
        }
    )


def main() -> None:
    torch.manual_seed(0)
    net = network()
    optimizer = torch.optim.Adam(net.parameters())
    torch.stack([p.sum() for p in net.parameters()]).sum().backward()
    optimizer.step()
    with torch.no_grad():
        for p in net.parameters():
            p.copy_(torch.arange(p.numel()).reshape(p.shape) / 2)
    args = argparse.Namespace(lr=0.001, hidden=[3, 3], name="tiny", seed=None)
    torch.save(
        {
            "epoch": 7,
            "args": args,
            "state_dict": nn.DataParallel(net).state_dict(),
            "optimizer": optimizer.state_dict(),
        },
        HERE / "last.ckpt",
    )
    torch.save(net, HERE / "module.pt")

    flat = torch.arange(12.0)
    embed = torch.arange(6.0).reshape(3, 2).bfloat16()
    torch.save(
        {
            "embed": embed,
            "head": embed.detach(),
            "first": flat[:2],
            "middle": flat[1:4],
            "last": flat[10:],
            "wide": torch.ones(1).expand(1000, 1000),
            "sparse": torch.eye(2).to_sparse(),
            "quantized": torch.quantize_per_tensor(flat[:3], 0.5, 1, torch.qint8),
            "meta": torch.empty(2, 3, device="meta"),
            "call": slice(flat[5:7].clone()),
        },
        HERE / "kinds.pt",
    )
    scipy.io.savemat(
        HERE / "fit.mat",
        {
            "steps": 3.0,
            "bias": np.array([1.0, 2.0, 3.0]),
            "w": np.arange(6.0).reshape(2, 3),
            "opts": {"name": "adam", "verbose": True},
            "labels": np.array(["cat", "dog"], dtype=object),
        },
    )


if __name__ == "__main__":
    main()
