"""Makes the pipelines and the distributed checkpoints in safetensors. Run it in this folder.

It needs pytorch-cpu, diffusers, sentence-transformers and accelerate, from conda-forge.
expected.json has the sum of each tensor, as the tool that made a folder reads it back.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from diffusers import DDIMScheduler, LDMPipeline, UNet2DModel, VQModel
from sentence_transformers import SentenceTransformer, models
from torch.distributed.checkpoint.filesystem import SerializationFormat
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor
from transformers import BertConfig, BertModel, BertTokenizerFast

RANKS = 3
Sums = dict[str, float]


def randomize(module: torch.nn.Module) -> None:
    """Small integers have exact sums in every dtype."""
    for parameter in module.parameters():
        parameter.data = torch.randint(-9, 10, parameter.shape).to(parameter.dtype)


def sums(parts: dict[str, torch.nn.Module]) -> Sums:
    return {
        prefix + key: t.double().sum().item() for prefix, part in parts.items() for key, t in part.state_dict().items()
    }


def diffusion() -> dict[str, Sums]:
    """Only the unet has the variant. Its shards are saved over an older single file, which diffusers leaves."""
    unet = UNet2DModel(
        sample_size=4,
        block_out_channels=(2,),
        down_block_types=("DownBlock2D",),
        up_block_types=("UpBlock2D",),
        mid_block_type=None,
        layers_per_block=1,
        norm_num_groups=1,
    )
    vqvae = VQModel(block_out_channels=(2,), norm_num_groups=1, num_vq_embeddings=2, mid_block_add_attention=False)
    randomize(vqvae)
    LDMPipeline(vqvae=vqvae, unet=unet, scheduler=DDIMScheduler()).save_pretrained("diffusion")
    randomize(unet)
    unet.save_pretrained("diffusion/unet", max_shard_size=1200)
    randomize(unet)
    unet.half().save_pretrained("diffusion/unet", variant="fp16")
    read = {
        name: LDMPipeline.from_pretrained("diffusion", variant=v)
        for name, v in (("diffusion", None), ("diffusion fp16", "fp16"))
    }
    return {name: sums({"unet.": p.unet, "vqvae.": p.vqvae}) for name, p in read.items()}


def sentences(scratch: Path) -> dict[str, Sums]:
    config = BertConfig(
        vocab_size=5, hidden_size=4, num_hidden_layers=0, num_attention_heads=1, max_position_embeddings=4
    )
    BertModel(config).save_pretrained(scratch)
    (scratch / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n")
    BertTokenizerFast(str(scratch / "vocab.txt")).save_pretrained(scratch)
    router = models.Router.for_query_document([models.Dense(3, 2)], [models.Dense(3, 2)])
    model = SentenceTransformer(
        modules=[models.Transformer(str(scratch)), models.Pooling(4), models.Dense(4, 3), router, models.Normalize()]
    )
    randomize(model)
    model.save("sentences", create_model_card=False)
    read = SentenceTransformer("sentences")
    parts = {"": read[0].auto_model, "2_Dense.": read[2]}
    parts |= {f"3_Router/{route}_0_Dense.": modules[0] for route, modules in read[3].sub_modules.items()}
    return {"sentences": sums(parts)}


def ramp(*shape: int) -> torch.Tensor:
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float32).reshape(shape)


def save_as_rank(rank: int, store: str) -> None:
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=RANKS)
    mesh = init_device_mesh("cpu", (RANKS,))
    model = {
        "rows": distribute_tensor(ramp(5, 2), mesh, [Shard(0)]),
        "columns": distribute_tensor(ramp(2, 4).bfloat16(), mesh, [Shard(1)]),  # the last rank has none
        "scalar": torch.tensor(7),
    }
    writer = dcp.FileSystemWriter("distcp", serialization_format=SerializationFormat.SAFETENSORS)
    dcp.save({"model": model, "step": 3}, storage_writer=writer)
    dcp.save(model, storage_writer=dcp.HuggingFaceStorageWriter("ranks", save_distributed=True))
    split = {"rows": 1, "columns": 2, "scalar": 2}
    dcp.save(model, storage_writer=dcp.HuggingFaceStorageWriter("ranks_split", split, save_distributed=True))
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.manual_seed(0)
    for old in ("diffusion", "sentences", "distcp", "ranks", "ranks_split"):
        shutil.rmtree(old, ignore_errors=True)
    with tempfile.TemporaryDirectory() as temporary:
        expected = diffusion() | sentences(Path(temporary))
        Path("expected.json").write_text(json.dumps(expected, indent=0) + "\n")
        torch.multiprocessing.start_processes(
            save_as_rank, (str(Path(temporary) / "store"),), nprocs=RANKS, start_method="fork"
        )
