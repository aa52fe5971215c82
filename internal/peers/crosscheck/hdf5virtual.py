"""usage: hdf5virtual.py FOLDER FIRST END

For each seed from FIRST up to END, writes random virtual datasets to SEED.h5, their sources beside it or in it,
and as SEED.pkl what h5py reads.
"""

import math
import pickle
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

Span = tuple[int, int, int, int]  # start, stride, count, block
VERSIONS = ["earliest", "v110", "v112", "latest"]
# The dtype of a virtual dataset, and others that its sources may have.
DTYPES: list[list[Any]] = [
    ["<f4", ">f4", "u1"],
    [">f8", "<f4", "<i2"],
    ["<i8", ">u2"],
    ["u1"],
    ["<c8"],
    ["S3"],
    [[("id", ">i4"), ("x", "<f8")]],
    [("<i2", (2, 3))],
]


def space(shape: tuple[int, ...], spans: list[Span] | None) -> Any:
    selection = h5py.h5s.create_simple(shape)
    if spans:
        start, stride, count, block = zip(*spans, strict=True)
        selection.select_hyperslab(start, count, stride, block)
    return selection


class Writer:
    def __init__(self, seed: int, file: Any) -> None:
        self.seed, self.file = seed, file
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.names = 0

    def shape(self) -> tuple[int, ...]:
        rank = self.random.randint(1, 4)
        most = [0, 200_000, 700, 80, 24] if self.seed % 10 == 3 else [0, 60, 16, 8, 6]
        return tuple(self.random.randint(1, most[rank]) for _ in range(rank))

    def split(self, span: Span) -> list[Span]:
        """Returns spans that share no index: two halves, or two that alternate."""
        start, stride, count, block = span
        if count == 1 and block > 3 and self.random.random() < 0.5:
            stride = self.random.randint(2, min(block // 2, 7))
            count, block = block // stride, stride
        elif count > 1 and self.random.random() < 0.5:
            half = self.random.randint(1, count - 1)
            return [(start, stride, half, block), (start + half * stride, stride, count - half, block)]
        if block == 1:
            return [span]
        half = self.random.randint(1, block - 1)
        return [(start, stride, count, half), (start + half, stride, count, block - half)]

    def places(self, spans: list[Span], cuts: int) -> Iterator[list[Span]]:
        if cuts > 0 and self.random.random() < 0.85:
            axis = self.random.randrange(len(spans))
            for span in self.split(spans[axis]):
                yield from self.places([*spans[:axis], span, *spans[axis + 1 :]], cuts - 1)
        elif self.random.random() < 0.85:
            yield spans

    def span_of(self, length: int) -> Span:
        block = self.random.choice([n for n in (1, 2, 3, length) if length % n == 0])
        return self.random.randint(0, 2), block + self.random.randint(0, 2), length // block, block

    def plain(self, file: Any, name: str, shape: tuple[int, ...], dtype: Any) -> None:
        options: dict[str, Any] = {}
        if self.random.random() < 0.5:
            options = {"chunks": tuple(self.random.randint(n // 4 + 1, n) for n in shape), "compression": "gzip"}
        dtype = np.dtype(dtype)
        values = self.numbers.integers(1, 100, shape + dtype.shape).astype(dtype.base)
        file.create_dataset(name, shape, dtype, **options)[...] = values

    def source(self, lengths: list[int], dtypes: list[Any], depth: int) -> tuple[bytes, bytes, Any]:
        """Makes a source, and returns its file, its name, and a selection of that many elements."""
        lengths = self.random.choice([lengths, lengths, lengths[::-1], [math.prod(lengths)], [1, *lengths]])
        spans = [self.span_of(n) for n in lengths] if self.random.random() < 0.7 else None
        shape = tuple(start + stride * count for start, stride, count, _ in spans) if spans else tuple(lengths)
        self.names += 1
        name, path = f"sources/{self.names}", self.random.choice([".", f"{self.seed}a.h5", f"parts/{self.seed}.h5"])
        if path != ".":
            beside = Path(self.file.filename).parent / path
            with h5py.File(beside, "a") as other:
                self.plain(other, name, shape, self.random.choice(dtypes))
            path = self.random.choice([path, path, str(beside.absolute())])
        elif depth < 2 and self.random.random() < 0.2:
            self.virtual(name, shape, dtypes, depth + 1)
        else:
            self.plain(self.file, name, shape, self.random.choice(dtypes))
        return path.encode(), name.encode(), space(shape, spans)

    def virtual(self, name: str, shape: tuple[int, ...], dtypes: list[Any], depth: int) -> None:
        creation, dtype = h5py.h5p.create(h5py.h5p.DATASET_CREATE), np.dtype(dtypes[0])
        creation.set_layout(h5py.h5d.VIRTUAL)
        if dtype.kind in "fiu" and self.random.random() < 0.7:
            creation.set_fill_value(np.array(111, dtype))
        places = list(self.places([(0, n, 1, n) for n in shape], self.random.randint(0, 5 - depth)))
        self.random.shuffle(places)
        for spans in places:
            lengths = [count * block for _, _, count, block in spans]
            is_all = tuple(lengths) == shape and self.random.random() < 0.5
            creation.set_virtual(space(shape, None if is_all else spans), *self.source(lengths, dtypes, depth))
        h5py.h5d.create(self.file.id, name.encode(), h5py.h5t.py_create(dtype), space(shape, None), creation)


def main() -> None:
    folder = Path(sys.argv[1])
    (folder / "parts").mkdir()
    for seed in range(int(sys.argv[2]), int(sys.argv[3])):
        path, names = folder / f"{seed}.h5", ["a", "b", "c"]
        with h5py.File(path, "w", libver=(VERSIONS[seed % len(VERSIONS)], "latest")) as file:
            file.create_group("sources")
            writer = Writer(seed, file)
            for name in names:
                writer.virtual(name, writer.shape(), writer.random.choice(DTYPES), 0)
        with h5py.File(path) as file:
            path.with_suffix(".pkl").write_bytes(pickle.dumps({name: file[name][...] for name in names}))


if __name__ == "__main__":
    main()
