"""Trains the network of this example, and writes checkpoint.pt and test.npz beside this file.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (1998), from the UCI Machine
Learning Repository, https://doi.org/10.24432/C50P49, under CC BY 4.0, in the copy that scikit-learn ships.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

HERE = Path(__file__).parent
TEST_IMAGES = 360


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, eps: float) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel_size=3, padding=1)
        self.norm = nn.BatchNorm2d(outputs, eps=eps)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.max_pool2d(torch.relu(self.norm(self.conv(x))), 2)


class Net(nn.Module):
    def __init__(self, eps: float) -> None:
        super().__init__()
        self.blocks = nn.Sequential(Block(1, 16, eps), Block(16, 32, eps))
        self.head = nn.Linear(32 * 2 * 2, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.blocks(x).flatten(1))
        return logits


def main() -> None:
    # Imported here so that Net can be used without scikit-learn.
    from sklearn.datasets import load_digits

    args = argparse.Namespace(epochs=20, batch_size=64, lr=3e-3, norm_eps=1e-5, pixel_max=16.0, seed=0)
    torch.manual_seed(args.seed)
    digits = load_digits()
    pixels, labels = torch.tensor(digits.images, dtype=torch.uint8).unsqueeze(1), torch.tensor(digits.target)
    order = torch.randperm(len(labels))
    test, train = order[:TEST_IMAGES], order[TEST_IMAGES:]

    model = nn.DataParallel(Net(args.norm_eps))  # which puts "module." before every key
    optimizer = torch.optim.Adam(model.parameters(), lr=args.lr)
    for _ in range(args.epochs):
        for batch in torch.split(train[torch.randperm(len(train))], args.batch_size):
            optimizer.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(model(pixels[batch] / args.pixel_max), labels[batch]))
            optimizer.step()

    checkpoint = {"epoch": args.epochs, "args": args, "state_dict": model.state_dict()}
    torch.save(checkpoint | {"optimizer": optimizer.state_dict()}, HERE / "checkpoint.pt")
    with torch.no_grad():
        logits = model.eval()(pixels[test] / args.pixel_max)
    np.savez_compressed(HERE / "test.npz", images=pixels[test], labels=labels[test], logits=logits)
    print(f"accuracy: {(logits.argmax(1) == labels[test]).float().mean():.1%}")


if __name__ == "__main__":
    main()
