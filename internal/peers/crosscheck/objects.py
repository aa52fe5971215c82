"""Saves random Python objects with tensors at random places, or checks copies of them.

objects.py write FOLDER COUNT    prints how many tensors each file has; tensor i holds i
objects.py check FOLDER COUNT    compares what Python loads from each file and from its copy
"""

import collections
import dataclasses
import functools
import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    first: Any
    second: Any


@dataclasses.dataclass
class Plain:
    first: Any
    second: Any


class Stateful(Plain):
    def __getstate__(self) -> tuple[int, Any, Any]:
        return 1, self.first, self.second

    def __setstate__(self, state: tuple[int, Any, Any]) -> None:
        _, self.first, self.second = state


class Reduced(Plain):
    def __reduce__(self) -> tuple[Any, ...]:
        return Reduced, (self.first, None), {"second": self.second}


class Mirror(dict[str, Any]):
    def __init__(self, first: Any, second: Any) -> None:
        super().__init__(first=first, second=second)
        self.__dict__.update(self)


def module(first: Any, second: Any) -> Any:
    made: Any = torch.nn.Module()
    made.first, made.others = first, [second, made]
    return made


def with_attribute(first: Any, second: Any) -> Any:
    made: Any = collections.OrderedDict(first=first)
    made.second = second
    return made


HOLDERS: list[Callable[[Any, Any], Any]] = [
    Pair,
    Frozen,
    Plain,
    Stateful,
    Reduced,
    Mirror,
    module,
    with_attribute,
    lambda a, b: [a, b],
    lambda a, b: {"a": a, 2: b},
    lambda a, b: collections.deque([a, b]),
    lambda a, b: torch.return_types.max((a, b)),
    lambda a, b: functools.partial(max, a, key=b),
]


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.count = 0

    def tensor(self) -> Any:
        self.count += 1
        makers: list[Any] = [torch.tensor, np.array]
        return self.random.choice(makers)([self.count - 1])

    def value(self, depth: int) -> Any:
        if depth > 0 and self.random.random() < 0.85:
            return self.random.choice(HOLDERS)(self.value(depth - 1), self.value(depth - 1))
        if self.random.random() < 0.1:
            noted: Any = torch.as_tensor(self.tensor())
            noted.note = self.tensor()
            return noted
        return self.tensor() if self.random.random() < 0.6 else self.random.choice([None, 1.5, "text", ()])


def spell(value: Any, ancestors: tuple[int, ...] = ()) -> str:
    if id(value) in ancestors:
        return "..."
    if isinstance(value, (np.ndarray, str, int, float, type(None))):
        return repr(value)
    parts: list[Any] = list(getattr(value, "__dict__", {}).items())
    if isinstance(value, torch.Tensor):
        parts.append(value.tolist())
    elif isinstance(value, dict):
        parts += value.items()
    elif isinstance(value, (list, tuple, collections.deque)):
        parts += value
    elif isinstance(value, Frozen):
        parts += [value.first, value.second]
    elif isinstance(value, functools.partial):
        parts += [value.args, value.keywords]
    return f"{type(value).__name__}({', '.join(spell(part, (*ancestors, id(value))) for part in parts)})"


def main() -> None:
    folder, counts = Path(sys.argv[2]), []
    for seed in range(int(sys.argv[3])):
        if sys.argv[1] == "write":
            generator = Generator(seed)
            torch.save(generator.value(1 + seed % 5), folder / f"{seed}.pt")
            counts.append(generator.count)
        else:
            want, got = (spell(torch.load(folder / f"{seed}{end}", weights_only=False)) for end in (".pt", ".copy.pt"))
            if got != want:
                sys.exit(f"{seed}: {got} is not {want}")
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
