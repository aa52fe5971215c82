"""Writes the .npz fixtures with NumPy, and zips them again as other tools would."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).parent


def rezip(name: str, members: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED, system: int = 3) -> None:
    with zipfile.ZipFile(HERE / name, "w") as archive:
        for member, data in members.items():
            info = zipfile.ZipInfo(member)
            info.create_system = system
            archive.writestr(info, data, method)


def main() -> None:
    arrays: dict[str, Any] = {
        "w": np.arange(6, dtype="f4").reshape(2, 3),
        "layer/größe": np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3)),
        "step": 7,
        "empty": np.zeros((0, 2)),
    }
    np.savez(HERE / "stored.npz", np.array(["a", "bc"]), **arrays)
    np.savez_compressed(HERE / "deflated.npz", np.array(["a", "bc"]), **arrays)
    np.savez(HERE / "nothing.npz")
    config: Any = {"lr": 0.5, "mean": np.ones(2)}
    np.savez_compressed(HERE / "objects.npz", config=config, w=arrays["w"])

    with zipfile.ZipFile(HERE / "stored.npz") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    litter = {"layer/": b"", "__MACOSX/": b"", "__MACOSX/._w.npy": b"\0\5\26\7", ".DS_Store": b"\0\0\0\1Bud1"}
    rezip("macos.npz", litter | members)
    rezip("windows.npz", {name.replace("/", "\\"): data for name, data in members.items()}, system=0)
    rezip("mixed.npz", {"notes.txt": b"hello", "bare": members["w.npy"], "fake.npy": b"no"})
    rezip("bad_bzip2.npz", members, zipfile.ZIP_BZIP2)
    rezip("bad_one_key.npz", {"w": members["w.npy"], "w.npy": members["w.npy"]})


if __name__ == "__main__":
    main()
