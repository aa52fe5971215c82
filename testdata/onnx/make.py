"""Writes the ONNX fixtures into this folder. Needs onnx and ml_dtypes."""

import os
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def save(name: str, graph: onnx.GraphProto) -> None:
    model = helper.make_model(graph, producer_name="make.py")
    helper.set_model_props(model, {"labels": "cat,dog"})
    onnx.save(model, name)


def floats(name: str, *values: float) -> TensorProto:
    return numpy_helper.from_array(np.array(values, np.float32), name)


def dtypes() -> None:
    """Each type holds 1, 0, 1, -2, 1, or the nearest that it can."""
    raw, lists = [], []
    for name, code in TensorProto.DataType.items():
        if name in ("UNDEFINED", "STRING"):
            continue
        values = [1, 0, 1, -2, 1]
        if name.startswith("UINT") or name == "BOOL":
            values = [1, 0, 1, 2, 1]
        if name == "FLOAT8E8M0":
            values = [1, 4, 1, 2, 1]
        array = np.array(values).astype(helper.tensor_dtype_to_np_dtype(code)).reshape(5, 1)
        raw.append(numpy_helper.from_array(array, name))
        lists.append(helper.make_tensor(name, code, array.shape, array.flatten()))
    save("raw.onnx", helper.make_graph([], "g", [], [], raw))
    save("lists.onnx", helper.make_graph([], "g", [], [], lists))


def nodes() -> None:
    def branch(value: float) -> onnx.GraphProto:
        constant = helper.make_node("Constant", [], ["c"], value=floats("", value))
        return helper.make_graph([constant], "branch", [], [], [floats("w", value, value)])

    all_nodes = [
        helper.make_node("Constant", [], ["/fc/Constant_output_0"], value=floats("ignored", 1, 2)),
        helper.make_node("Constant", [], ["half"], value_float=0.5),
        helper.make_node("Constant", [], ["axes"], value_ints=[0, -1]),
        helper.make_node("Constant", [], ["word"], value_string="yes"),
        helper.make_node("ConstantOfShape", ["axes"], ["filled"], value=floats("", 7)),
        helper.make_node("Transpose", ["filled"], ["turned"], perm=[1, 0]),
        helper.make_node("If", ["x"], ["y"], then_branch=branch(3), else_branch=branch(4)),
        helper.make_node("LinearRegressor", ["y"], ["z"], domain="ai.onnx.ml", coefficients=[1.5, 2.5], targets=1),
    ]
    words = helper.make_tensor("words", TensorProto.STRING, [2, 2], ["a", "", "é", "dd"])
    save("nodes.onnx", helper.make_graph(all_nodes, "g", [], [], [floats("fc.bias", 5), words]))


def sparse() -> None:
    indices = {"flat": np.array([1, 5]), "pairs": np.array([[0, 1], [1, 2]])}
    tensors = [
        helper.make_sparse_tensor(floats(name, 7, 8), numpy_helper.from_array(array), [2, 3])
        for name, array in indices.items()
    ]
    save("sparse.onnx", helper.make_graph([], "g", [], [], sparse_initializer=tensors))


def external() -> None:
    weight = numpy_helper.from_array(np.arange(6, dtype=np.float32).reshape(2, 3), "fc.weight")
    scale = helper.make_node("Constant", [], ["scale"], value=floats("", 0.5))
    model = helper.make_model(helper.make_graph([scale], "g", [], [], [weight, floats("fc.bias", 1, 2)]))
    helper.set_model_props(model, {"labels": "cat,dog"})
    Path("external.onnx.data").unlink(missing_ok=True)
    onnx.save(model, "external.onnx", save_as_external_data=True, location="external.onnx.data", size_threshold=0)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    dtypes()
    nodes()
    sparse()
    external()
