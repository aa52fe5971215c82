"""Writes the MAT-file fixtures: with SciPy, with GNU Octave, and byte by byte for what only MATLAB writes."""

import struct
import subprocess
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

HERE = Path(__file__).parent
NUMBERS = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128".split()
GRID = np.arange(6).reshape(2, 3)

OCTAVE = """
d = [0 1 2; 3 4 5]; z = single([1+2i 3-4i]); i = int16(reshape(0:7, 2, 2, 2)); b = [true false];
text = 'hello'; accents = 'héé'; wide = '温度😀'; rows = ['ab'; 'cd']; blank = ''; none = [];
c = {1, 'a'; [2 3], {}}; s.name = 'für'; s.rows = ['é'; 'è']; s.inner.x = 5; r = struct('v', {1, 2});
sp = sparse([0 1 0; 2 0 3]); spz = sparse([0 1i]); spb = sparse([false true; true false]); sp0 = sparse(2, 3);
save -v6 octave_v6.mat
save -v7 octave_v7.mat
save -v4 octave_v4.mat d text sp
save -text bad_octave_text.mat d
"""


def write_scipy() -> None:
    cell = np.empty((2, 2), object)
    cell[:] = [[1.0, "a"], [GRID, {"k": 2.0}]]
    fields = np.array([[(1.0,), (2.0,)]], [("v", object)])
    values: dict[str, Any] = {name: GRID.astype(name) for name in NUMBERS} | {
        "text": "héé😀",
        "rows": ["ab", "c"],
        "cell": cell,
        "struct": {"x": 1.0, "inner": {"y": "z"}},
        "structs": fields,
        "object": scipy.io.matlab.MatlabObject(fields[:, :1], "point"),
        "sparse": scipy.sparse.csc_array(GRID.astype(float)),
        "empty": np.zeros((0, 3)),
    }
    scipy.io.savemat(HERE / "scipy_plain.mat", values)
    scipy.io.savemat(HERE / "scipy_compressed.mat", values, do_compression=True)
    old = {"d": GRID.astype(float), "z": GRID * 1j, "rows": ["ab", "cd"], "sparse": values["sparse"] * 1j}
    scipy.io.savemat(HERE / "scipy_v4.mat", old, format="4")
    for name in ("scipy_plain.mat", "scipy_compressed.mat"):
        undate(HERE / name, "SciPy")


def write_octave() -> None:
    subprocess.run(["octave", "--no-gui", "--norc", "--eval", OCTAVE], cwd=HERE, check=True)
    for name in ("octave_v6.mat", "octave_v7.mat"):
        undate(HERE / name, "Octave")
    text = HERE / "bad_octave_text.mat"
    text.write_text("# Created by Octave\n" + text.read_text().split("\n", 1)[1])


def undate(path: Path, writer: str) -> None:
    path.write_bytes(f"MATLAB 5.0 MAT-file, written by {writer}".encode().ljust(116) + path.read_bytes()[116:])


class Builder:
    """Spells elements in one byte order."""

    def __init__(self, order: str) -> None:
        self.order = order

    def pack(self, code: str, *values: float) -> bytes:
        return struct.pack(f"{self.order}{len(values)}{code}", *values)

    def element(self, kind: int, data: bytes) -> bytes:
        if 0 < len(data) <= 4:
            return self.pack("I", len(data) << 16 | kind) + data.ljust(4, b"\0")
        return self.pack("I", kind, len(data)) + data + bytes(-len(data) % 8)

    def matrix(self, name: str, flags: int, dims: tuple[int, ...], *parts: bytes) -> bytes:
        shape = self.element(5, self.pack("i", *dims)) if dims else b""
        start = self.element(6, self.pack("I", flags, 0)) + shape + self.element(1, name.encode())
        return self.element(14, start + b"".join(parts))

    def fields(self, *names: str) -> bytes:
        slots = b"".join(name.encode().ljust(4, b"\0") for name in names)
        return self.element(5, self.pack("i", 4)) + self.element(1, slots)

    def header(self, version: int = 0x100) -> bytes:
        return b"MATLAB 5.0 MAT-file".ljust(124) + self.pack("H", version, 0x4D49)

    def variables(self) -> list[bytes]:
        element, matrix, pack = self.element, self.matrix, self.pack
        one, two = (matrix("", 6, (1, 1), element(2, bytes([n]))) for n in (1, 2))
        reference = matrix("", 13, (6, 1), element(6, pack("I", 0xDD000000, 2, 1, 1, 1, 1)))
        columns = element(5, pack("i", 1, 0)) + element(5, pack("i", 0, 1, 2))
        return [
            matrix("narrow", 6, (2, 3), element(2, bytes([0, 3, 1, 4, 2, 5]))),
            matrix("z", 6 | 0x800, (1, 2), element(3, pack("h", -1, 300)), element(9, pack("d", 0.5, 2))),
            matrix("zi", 10 | 0x800, (1, 1), element(3, pack("h", 1)), element(3, pack("h", -2))),
            matrix("units", 4, (1, 3), element(4, pack("H", 0xE9, 0xD83D, 0xDE00))),
            matrix("spaces", 4, (1, 2), element(4, b"")),
            matrix("unset", 1, (1, 2), element(14, b""), one),
            matrix("twice", 2, (1, 1), self.fields("a", "a"), one, two),
            matrix("nobody", 2, (0, 0), self.fields("a")),
            matrix("mask", 5 | 0x200, (2, 2), columns, element(9, b"\1\1")),
            matrix("handle", 16, (1, 1), matrix("", 2, (1, 1), self.fields("f"), one)),
            matrix("table", 17, (), element(1, b"MCOS"), element(1, b"table"), reference),
            matrix("after", 7, (1, 1), element(7, pack("f", 1.5))),
            matrix("", 9, (1, 8), element(2, bytes(range(8)))),
        ]


def write_by_hand() -> None:
    little, big = Builder("<"), Builder(">")
    (HERE / "little_endian.mat").write_bytes(little.header() + b"".join(little.variables()))
    (HERE / "big_endian.mat").write_bytes(big.header() + b"".join(big.variables()))
    streams = b"".join(big.pack("I", 15, len(z)) + z for z in map(zlib.compress, big.variables()))
    (HERE / "big_endian_compressed.mat").write_bytes(big.header() + streams)
    (HERE / "big_endian_v4.mat").write_bytes(big.pack("i", 1030, 1, 2, 0, 2) + b"x\0" + big.pack("h", -1, 300))
    (HERE / "bad_v73.mat").write_bytes(little.header(0x200).replace(b"5.0", b"7.3").ljust(512, b"\0") + b"\x89HDF")


if __name__ == "__main__":
    write_scipy()
    write_octave()
    write_by_hand()
