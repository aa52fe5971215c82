"""Makes the files whose tensors are inside objects. Run it in this folder.

make.py torch          needs torch, transformers and dill
make.py attributes     needs torch
make.py jax            needs jax
make.py pandas NAME    writes NAME.pkl; NAME says which pandas, and whether it had pyarrow
"""

import collections
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np

Pair = collections.namedtuple("Pair", "w step")


def with_torch() -> None:
    import dill
    import torch
    from torch import nn
    from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
    from transformers.modeling_outputs import BaseModelOutput

    torch.manual_seed(0)
    noted: Any = nn.Parameter(torch.ones(1))
    noted.scale = torch.tensor([2.0])
    output: Any = torch.tensor([[1.0, 2.0]])
    values = {
        "pair": Pair(torch.tensor([1.0, 2.0]), 3),
        "top": torch.tensor([5.0, 7.0, 6.0]).topk(2),
        "output": BaseModelOutput(last_hidden_state=output, hidden_states=(output + 1,)),
        "noted": noted,
    }
    torch.save(values, "values.pt")

    model: Any = nn.Sequential(nn.Linear(1, 2), nn.Identity(), nn.RNN(1, 1, bias=False))
    model.stride = torch.tensor([8.0, 16.0])
    model.names = model[0].names = {i: f"class {i}" for i in range(80)}
    model.register_buffer("grid", torch.zeros(3), persistent=False)
    model[0].owner = [model]
    torch.save(model, "module.pt")

    def net() -> nn.Module:
        return nn.Sequential(nn.Linear(1, 1, bias=False), nn.ReLU())

    modules = {
        "traced": torch.fx.symbolic_trace(net()),
        "compiled": torch.compile(net(), backend="eager"),
        "wrapped": checkpoint_wrapper(net()),
        "conv": torch.ao.nn.quantized.Conv1d(1, 1, 1),
        "linear": torch.ao.nn.quantized.Linear(1, 1),
    }
    torch.save(modules, "modules.pt")
    torch.save(nn.ModuleDict({"module": nn.Sequential(nn.BatchNorm1d(1), nn.ReLU())}).state_dict(), "state.pt")
    image: Any = torch.ones(2)
    image.size_ = torch.tensor([1, 2])
    ours, theirs = b"torch._tensor\n_rebuild_from_type_v2", b"fastai.torch_core\n_rebuild_from_type"
    Path("subclass.pkl").write_bytes(pickle.dumps({"image": image}, 2).replace(ours, theirs))
    Path("dill.pkl").write_bytes(dill.dumps({"a": np.array([1, 2], "f4")}))


def with_attributes() -> None:
    import torch
    from torch import nn

    class Calibrated(nn.Module):
        def get_extra_state(self) -> Any:
            return {"scale": torch.tensor([3.0]), "version": 2}

    tensors: dict[str, Any] = {"weight": nn.Parameter(torch.ones(1)), "image": torch.ones(2)}
    for tensor in tensors.values():
        tensor.scale = torch.tensor([2.0])
        tensor.secret = torch.tensor([7.0])
        tensor.note = "private"
    torch.save(tensors, "attributes.pt")
    module: Any = nn.Module()
    module._extra_state = Calibrated().get_extra_state()
    torch.save({"module": module, "state": Calibrated().state_dict()}, "extra_state.pt")


def with_jax() -> None:
    import jax.numpy as jnp

    Path("jax.pkl").write_bytes(pickle.dumps({"a": jnp.array([1, 2], jnp.bfloat16)}))


def with_pandas(name: str) -> None:
    import pandas as pd

    columns = {
        "int": [1, 2, 3],
        "float": [0.5, 1.5, 2.5],
        "other": [4, 5, 6],
        "bool": [True, False, True],
        "date": np.array(["2020-01-01", "2020-01-02", "2020-01-03"], "M8[ns]"),
        "text": ["x", "é", ""],
        "kind": pd.Categorical(["u", None, "v"]),
        "size": pd.Categorical([20, 10, 20]),
        "full": pd.array([7, 8, 9], dtype="Int64"),
        "gaps": pd.array([1, None, 3], dtype="Int64"),
    }
    levels = pd.MultiIndex.from_tuples([("a", "x"), ("b", "y")])
    values = {
        "frame": pd.DataFrame(columns),
        "matrix": pd.DataFrame(np.arange(4.0).reshape(2, 2), index=[5, 9]),
        "levels": pd.DataFrame([[1, 2]], columns=levels),
        "series": pd.Series([1.0, 2.0], index=["a", "b"]),
    }
    pd.to_pickle(values, f"{name}.pkl")


if __name__ == "__main__":
    if sys.argv[1] == "pandas":
        with_pandas(sys.argv[2])
    else:
        {"torch": with_torch, "attributes": with_attributes, "jax": with_jax}[sys.argv[1]]()
