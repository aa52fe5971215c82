"""Makes the distributed checkpoints and PyTorch's other archives. Run it in this folder."""

import io
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import torch.package
from torch.distributed.checkpoint._extension import ZStandard
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

RANKS = 3


def ramp(*shape: int) -> torch.Tensor:
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float32).reshape(shape)


def save_as_rank(rank: int, store: str) -> None:
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=RANKS)
    mesh = init_device_mesh("cpu", (RANKS,))
    state = {
        "model": {
            "rows": distribute_tensor(ramp(5, 2), mesh, [Shard(0)]),
            "columns": distribute_tensor(ramp(2, 4).bfloat16(), mesh, [Shard(1)]),  # the last rank has none
            "scalar": torch.tensor(7),
        },
        "groups": [{"lr": 0.5}],
    }
    dcp.save(state, checkpoint_id="ranks")
    dcp.save(state, checkpoint_id="uncoordinated", use_collectives=False)
    dist.destroy_process_group()


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(ramp(2, 3))
        self.tied = self.weight
        self.transposed = torch.nn.Parameter(ramp(3, 2).half().T)
        self.mask = torch.nn.Buffer(ramp(3), persistent=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.weight + self.tied + self.transposed + self.mask


def export() -> None:
    program = torch.export.export(Net(), (torch.ones(2, 3),))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # it has the paths of this machine
    torch.export.save(program, "net.pt2")


def steps() -> None:
    """Two versions of one checkpoint, with a file for each tensor."""
    for step in (1, 2):
        writer = dcp.FileSystemWriter(f"step{step}", single_file_per_rank=False)
        dcp.save({name: torch.tensor([float(step)]) for name in "ab"}, storage_writer=writer, no_dist=True)


def tars() -> None:
    """Each format spells a long name in its own way."""
    weights = io.BytesIO()
    torch.save({"w": ramp(2)}, weights)
    for name, kind in (("ustar", tarfile.USTAR_FORMAT), ("gnu", tarfile.GNU_FORMAT), ("pax", tarfile.PAX_FORMAT)):
        with tarfile.open(f"{name}.tar.gz", "w:gz", format=kind) as tar:
            folder = "./" + "long" * 24
            blob = tarfile.TarInfo(f"{folder}/blobs/1")
            blob.size = len(weights.getvalue())
            tar.addfile(blob, io.BytesIO(weights.getvalue()))
            link = tarfile.TarInfo(f"{folder}/pytorch_model.bin")
            link.type = tarfile.SYMTYPE
            link.linkname = "blobs/1"
            tar.addfile(link)


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    for old in ("ranks", "uncoordinated", "zstd", "step1", "step2"):
        shutil.rmtree(old, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(save_as_rank, (str(Path(scratch) / "store"),), nprocs=RANKS)
    dcp.save({"w": ramp(2, 3).T}, storage_writer=dcp.FileSystemWriter("zstd", _extensions=[ZStandard()]), no_dist=True)
    steps()
    export()
    with torch.package.PackageExporter("package.pt") as package:
        package.extern("**")
        package.save_pickle("model", "data.pkl", ramp(2))
    tars()
