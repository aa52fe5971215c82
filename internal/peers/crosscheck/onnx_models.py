"""Writes seeded random ONNX models, and says what the onnx package reads from them. Runs in onnx's own environment.

usage: onnx_models.py FOLDER COUNT
"""

import hashlib
import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

TYPES = [code for name, code in TensorProto.DataType.items() if name not in ("UNDEFINED", "STRING")]
# The types that we unpack: their bits, and the dtype that they then have.
NARROW = {
    "int4": (4, "int8"),
    "uint4": (4, "uint8"),
    "int2": (2, "int8"),
    "uint2": (2, "uint8"),
    "float4_e2m1fn": (4, "float4_e2m1fn"),
}


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def array(self, code: int) -> NDArray[Any]:
        shape = self.random.choices([0, 1, 2, 3, 7, 40], [1, 3, 5, 5, 5, 5], k=self.random.randrange(4))
        dtype = helper.tensor_dtype_to_np_dtype(code)
        if dtype.name in NARROW and not shape:  # onnx cannot read such a scalar back
            shape = [1]
        data = np.frombuffer(self.random.randbytes(int(np.prod(shape)) * dtype.itemsize), np.uint8)
        bits = 1 if dtype.name == "bool" else NARROW.get(dtype.name, (8, ""))[0]
        return np.reshape((data >> (8 - bits)).view(dtype), shape)

    def tensor(self, name: str) -> TensorProto:
        code = self.random.choice(TYPES)
        array = self.array(code)
        if self.random.random() < 0.5:
            return numpy_helper.from_array(array, name)
        if array.dtype.kind in "fc":  # Python would change the bits of a signalling NaN
            array = np.nan_to_num(array)
        return helper.make_tensor(name, code, array.shape, array.flatten())

    def sparse(self, name: str) -> onnx.SparseTensorProto:
        shape = [self.random.randint(1, 9) for _ in range(self.random.randint(1, 3))]
        size = int(np.prod(shape))
        indices = np.array(sorted(self.random.sample(range(size), self.random.randint(0, size))), np.int64)
        values = np.array([self.random.uniform(1, 2) for _ in indices], np.float32)
        if self.random.random() < 0.5:
            indices = np.stack(np.unravel_index(indices, shape), axis=1).astype(np.int64)
        return helper.make_sparse_tensor(numpy_helper.from_array(values, name), numpy_helper.from_array(indices), shape)

    def graph(self, depth: int) -> onnx.GraphProto:
        def some(most: int) -> range:
            return range(self.random.randint(0, most))

        nodes = [helper.make_node("Constant", [], [f"/c{i}"], value=self.tensor("")) for i in some(3)]
        for i in some(depth):
            branches = {"then_branch": self.graph(depth - 1), "else_branch": self.graph(depth - 1)}
            nodes.append(helper.make_node("If", ["x"], [f"if{i}"], **branches))
        dense = [self.tensor(f"layers.{i}.weight") for i in some(8)]
        sparse = [self.sparse(f"sparse{i}") for i in some(1)]
        return helper.make_graph(nodes, "g", [], [], dense, sparse_initializer=sparse)

    def save(self, path: Path) -> None:
        onnx.save(
            helper.make_model(self.graph(2)),
            path,
            save_as_external_data=self.random.random() < 0.5,
            all_tensors_to_one_file=self.random.random() < 0.7,
            size_threshold=self.random.choice([0, 100]),
            convert_attribute=self.random.random() < 0.5,
        )


def densify(sparse: onnx.SparseTensorProto) -> NDArray[Any]:
    values, indices = numpy_helper.to_array(sparse.values), numpy_helper.to_array(sparse.indices)
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    if indices.ndim == 1:
        dense.flat[indices] = values
    else:
        dense[tuple(indices.T)] = values
    return dense


def arrays(graph: onnx.GraphProto, prefix: str) -> Iterator[tuple[str, NDArray[Any]]]:
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from arrays(attribute.g, f"{prefix}{node.output[0]}.{attribute.name}.")
            else:
                yield prefix + node.output[0], numpy_helper.to_array(attribute.t)
    for dense in graph.initializer:
        yield prefix + dense.name, numpy_helper.to_array(dense)
    for sparse in graph.sparse_initializer:
        yield prefix + sparse.values.name, densify(sparse)


def describe(array: NDArray[Any], rng: random.Random) -> dict[str, Any]:
    """Gives the hash of an array, and that of a random box of it."""
    if array.dtype.name in NARROW:
        array = array.astype(NARROW[array.dtype.name][1])
    box = [sorted((rng.randint(0, n), rng.randint(0, n))) for n in array.shape]
    sliced = array[tuple(slice(*ends) for ends in box)]
    return {
        "DType": array.dtype.name,
        "Shape": array.shape,
        "Whole": hashlib.sha256(array.tobytes()).hexdigest(),
        "Box": box,
        "Sliced": hashlib.sha256(sliced.tobytes()).hexdigest(),
    }


def main(folder: Path, count: int) -> None:
    described = {}
    for seed in range(count):
        path = folder / str(seed) / "model.onnx"
        path.parent.mkdir()
        with np.errstate(all="ignore"):
            Generator(seed).save(path)
        rng = random.Random(seed)
        described[str(path)] = {name: describe(a, rng) for name, a in arrays(onnx.load(path).graph, "")}
    json.dump(described, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
