"""Writes MATLAB's classdef objects. MATLAB did not write these files: they are built here, byte by byte for
version 7 and with h5py for 7.3, in the layout that the project foreverallama/matio describes."""

import zlib
from typing import Any

import numpy as np
from make import HERE, Builder
from make_v73 import Opaque, write

MARK = 0xDD000000
DAY = 86_400_000.0
NEW_YEAR = 1_704_067_200_000.0  # 2024, in milliseconds
CLASSES = {"f8": (6, 9), "u1": (9, 2), "i4": (12, 5), "u4": (13, 6), "u8": (15, 13), "b1": (9 | 0x200, 2)}


def column(*values: Any, dtype: str = "f8") -> Any:
    return np.array(values, dtype).reshape(-1, 1)


def cell(*items: Any) -> Any:
    cells = np.empty((1, len(items)), object)
    for i, item in enumerate(items):
        cells[0, i] = item
    return cells


def padded(words: list[int]) -> list[int]:
    return words + [0] * (len(words) % 2)


class Subsystem:
    """Collects objects. Each method that adds one returns the reference to it."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.classes: list[str] = []
        self.objects: list[list[int]] = []
        self.lists: dict[bool, list[list[int]]] = {True: [], False: []}  # by whether saveobj made them
        self.dynamic: dict[int, int] = {}
        self.values: list[Any] = []
        self.defaults: dict[str, Any] = {}

    @staticmethod
    def number(table: list[str], name: str) -> int:
        if name not in table:
            table.append(name)
        return table.index(name) + 1

    def reference(self, kind: str, shape: tuple[int, ...], *ids: int) -> Any:
        return column(MARK, len(shape), *shape, *ids, self.number(self.classes, kind), dtype="u4")

    def variable(self, reference: Any) -> Opaque:
        class_id = reference["ClassName"] if isinstance(reference, dict) else reference
        return Opaque(self.classes[class_id[-1, 0] - 1], reference)

    def add(self, kind: str, **properties: Any) -> Any:
        """A property that is bytes is stored as a name, and an int in the list itself."""
        words = [len(properties)]
        for name, value in properties.items():
            words.append(self.number(self.names, name))
            if isinstance(value, bytes):
                words += [0, self.number(self.names, value.decode())]
            elif isinstance(value, int):
                words += [2, value]
            else:
                words += [1, len(self.values)]
                self.values.append(value)
        saved = "any" in properties
        self.lists[saved].append(padded(words))
        lists = [len(self.lists[True]), 0] if saved else [0, len(self.lists[False])]
        self.objects.append([self.number(self.classes, kind), 0, 0, *lists, len(self.objects) + 1])
        return self.reference(kind, (1, 1), len(self.objects))

    def string(self, shape: tuple[int, ...], *texts: str | None) -> Any:
        units = [(text or "").encode("utf-16-le") for text in texts]
        lengths = [2**64 - 1 if text is None else len(u) // 2 for text, u in zip(texts, units, strict=True)]
        packed = b"".join(units)
        words = np.frombuffer(packed + bytes(-len(packed) % 8), "<u8").tolist()
        return self.add("string", any=column(1, len(shape), *shape, *lengths, *words, dtype="u8").T)

    def table(self, columns: dict[str, Any], rows: tuple[str, ...] = (), **props: Any) -> Any:
        props["DimensionNames"] = cell("Row", "Variables")
        return self.add(
            "table", data=cell(*columns.values()), varnames=cell(*columns), rownames=cell(*rows).T, props=props
        )

    def timetable(self, times: Any) -> Any:
        names = {"varNames": cell("v"), "dimNames": cell("Time", "Variables")}
        return self.add(
            "timetable", any={"data": cell(column(1, 2, 3)), "numRows": column(3), "rowTimes": times, **names}
        )

    def map(self, keys: Any, values: Any) -> Any:
        return self.add("containers.Map", serialization={"keys": keys, "values": values})

    def enumeration(self, kind: str, members: list[str], *indexes: int) -> Any:
        return {
            "EnumerationInstanceTag": column(MARK, dtype="u4"),
            "ClassName": column(self.number(self.classes, kind), dtype="u4"),
            "ValueNames": column(*(self.number(self.names, name) for name in members), dtype="u4"),
            "ValueIndices": column(*indexes, dtype="u4").T,
        }

    def wrapper(self, version: int, order: str = "<", newer: bool = False) -> Opaque:
        """The tables of a newer file end with two more empty regions."""
        classes = [0] * 4
        for space, _, name in (kind.rpartition(".") for kind in self.classes):
            classes += [self.number(self.names, space) if space else 0, self.number(self.names, name), 0, 0]
        dynamic = [[1, self.dynamic[i]] if i in self.dynamic else [0, 0] for i in range(len(self.objects) + 1)]
        regions = [
            classes,
            sum(self.lists[True], [0, 0]),
            sum(self.objects, [0] * 6),
            sum(self.lists[False], [0, 0]),
            sum(dynamic, []),
        ]
        names = "".join(name + "\0" for name in self.names).encode()
        names += bytes(-len(names) % 8)
        offsets = np.cumsum([40 + len(names), *(4 * len(region) for region in regions)]).tolist()
        offsets += [0, 0] if version == 2 else offsets[-1:] * 2
        if newer:
            offsets[-1] += 8
            regions.append([0, 0, 1, offsets[-1] + 8, 0, 0])
        pack = Builder(order).pack
        tables = pack("I", version, len(self.names), *offsets) + names + pack("I", *sum(regions, []))
        defaults = cell(*(self.defaults.get(kind, cell()) for kind in ["", *self.classes])).T
        unused = [cell()] * (version - 2)
        return Opaque(
            "FileWrapper__", cell(column(*tables, dtype="u1"), np.zeros((0, 0)), *self.values, *unused, defaults).T
        )


def matrix(b: Builder, name: str, value: Any) -> bytes:
    if isinstance(value, Opaque):
        return b.matrix(
            name, 17, (), b.element(1, b"MCOS"), b.element(1, value.kind.encode()), matrix(b, "", value.contents)
        )
    if isinstance(value, str):
        return b.matrix(name, 4, (min(1, len(value)), len(value)), b.element(16, value.encode()))
    if isinstance(value, dict):
        width = max(map(len, value)) + 1
        names = b.element(5, b.pack("i", width)) + b.element(
            1, b"".join(key.encode().ljust(width, b"\0") for key in value)
        )
        return b.matrix(name, 2, (1, 1), names, *(matrix(b, "", field) for field in value.values()))
    if value.dtype == object:
        return b.matrix(name, 1, value.shape, *(matrix(b, "", item) for item in value.T.flat))
    parts = [value.real, value.imag] if value.dtype.kind == "c" else [value]
    kind, storage = CLASSES[parts[0].dtype.str[1:]]
    data = (b.element(storage, part.astype(part.dtype.newbyteorder(b.order)).tobytes("F")) for part in parts)
    return b.matrix(name, kind | 0x800 * (len(parts) - 1), value.shape, *data)


def write_v7(name: str, variables: dict[str, Any], wrapper: Opaque, order: str = "<", compress: bool = False) -> None:
    b = Builder(order)
    block = b.pack("H", 0x100, 0x4D49, 0, 0) + matrix(b, "", {"MCOS": wrapper})
    elements = [matrix(b, key, value) for key, value in (variables | {"": column(*block, dtype="u1").T}).items()]
    if compress:
        elements = [b.pack("I", 15, len(z)) + z for z in map(zlib.compress, elements)]
    offset = b.pack("Q", 128 + sum(map(len, elements[:-1])))
    (HERE / name).write_bytes(b.header()[:116] + offset + b.header()[124:] + b"".join(elements))


def write_v73(name: str, variables: dict[str, Any], s: Subsystem) -> None:
    write(name, variables | {"#subsystem#": {"MCOS": s.wrapper(4)}})


def write_small() -> None:
    """The safety tests damage each byte of each file here, so the larger ones of version 7.3 are in another folder."""
    s = Subsystem()
    point = s.add("Point", name=s.string((1, 1), "a"), seen=s.add("datetime", data=column(DAY)))
    write_v73("classdef_small_v73.mat", {"v": s.variable(point)}, s)
    variables = {"v": s.variable(point), "w": s.variable(s.string((1, 1), "b"))}
    write_v7("classdef_newer_v7.mat", variables, s.wrapper(4, newer=True))


def values(s: Subsystem) -> dict[str, Any]:
    """What stands for text, times and dicts."""
    millis = column(NEW_YEAR + 0.5 + 0.002j, -0.0015, np.nan, np.inf, dtype="c16").reshape(2, 2)
    s.defaults["duration"] = {"millis": column(0), "fmt": "hh:mm:ss"}
    made = {
        "greeting": s.string((1, 1), "Hello"),
        "words": s.string((2, 2), "a", "é😀", None, ""),
        "missing": s.string((1, 1), None),
        "none": s.string((0, 0)),
        "kinds": s.add("categorical", categoryNames=cell("low", "high").T, codes=column(2, 0, 1, dtype="u1")),
        "dates": s.add("datetime", data=millis, tz="Asia/Tokyo"),
        "spans": s.add("duration", millis=column(1500, 0.0017)),
        "zero": s.add("duration"),
        "byName": s.map(cell("a", "b"), cell(column(1), s.string((1, 1), "two"))),
        "byNumber": s.map(cell(column(1), column(2.5), column(2**64 - 1, dtype="u8")), cell("x", "y", "z")),
    }
    inside = {
        "name": s.variable(s.string((1, 1), "inner")),
        "c": cell("char", s.variable(s.string((1, 1), "in a cell"))),
    }
    return {name: s.variable(reference) for name, reference in made.items()} | {"s": inside, "plain": column(7)}


def tables(s: Subsystem) -> dict[str, Any]:
    def regular(origin: Any, step: Any, rate: float) -> Any:
        return s.timetable({"origin": origin, "stepSize": step, "sampleRate": column(rate)})

    def calendar(months: float, days: float) -> Any:
        return s.add(
            "calendarDuration", components={"months": column(months), "days": column(days), "millis": column(0)}
        )

    people = {
        "Age": column(30, 40),
        "Name": s.string((2, 1), "Ann", None),
        "Born": s.add("datetime", data=column(0, DAY)),
        "Place": np.array([[1.0, 2], [3, 4]]),
    }
    renamed = {"useVariableNamesOriginal": column(True, dtype="?"), "VariableNamesOriginal": cell("first name")}
    made = {
        "people": s.table(people, ("r1", "r2"), VariableUnits=cell("years", "", "", "m")),
        "one": s.table({"firstName": s.string((1, 1), "Bo")}, (), **renamed),
        "sampled": regular(s.add("duration", millis=column(1000)), s.add("duration", millis=column(1000 / 3)), 3),
        "monthly": regular(s.add("datetime", data=column(NEW_YEAR)), calendar(1, 0), np.nan),
        "daily": regular(
            s.add("datetime", data=column(NEW_YEAR + 89.5 * DAY), tz="Europe/Paris"), calendar(0, 1), np.nan
        ),
    }
    return {name: s.variable(reference) for name, reference in made.items()}


def classes(s: Subsystem) -> dict[str, Any]:
    """Objects of a user's own classes."""
    ring = s.add("Node", next=s.reference("Node", (1, 1), 2), label="first")
    s.add("Node", next=ring, gone=s.reference("Node", (1, 1), 0))
    itself = s.map(cell("me"), cell(s.reference("containers.Map", (1, 1), 3)))
    s.defaults["geo.Point"] = {"x": column(0), "unit": s.string((1, 1), "m")}
    point = s.add("geo.Point", x=column(1), mode=b"auto", visible=1, color=s.enumeration("Color", ["Red"], 0))
    s.add("meta.DynamicProperty", DynamicName_="added", DynamicValue_=column(MARK, 9, dtype="u4"))
    s.dynamic[5] = 6
    s.add("geo.Point")
    s.add("geo.Other", any={"kept": column(2)})
    made = {
        "ring": ring,
        "again": ring,
        "itself": itself,
        "point": point,
        "points": s.reference("geo.Point", (1, 2), 7, 8),
        "nobody": s.reference("geo.Point", (0, 0)),
        "colors": s.enumeration("Color", ["Red", "Blue"], 1, 0, 1),
        "odd": s.add("table", legs=column(4)),
    }
    return {name: s.variable(reference) for name, reference in made.items()}


def write_costly() -> None:
    """Many objects that all name one long string, and a long chain of handles."""
    s = Subsystem()
    s.string((1, 1), "x" * 100_000)
    s.objects *= 2000
    everyone = s.variable(s.reference("string", (1, 2000), *range(1, 2001)))
    write_v7("bad_shared_objects.mat", {"v": everyone}, s.wrapper(4), compress=True)
    s = Subsystem()
    link = s.add("Node")
    for _ in range(30):
        link = s.add("Node", next=link)
    write_v7("classdef_chain.mat", {"v": s.variable(link)}, s.wrapper(4), compress=True)


if __name__ == "__main__":
    for group in (values, tables, classes):
        subsystem = Subsystem()
        variables = group(subsystem)
        write_v7(f"classdef_{group.__name__}_v7.mat", variables, subsystem.wrapper(4))
        write_v73(f"../classdef/{group.__name__}_v73.mat", variables, subsystem)
    write_v7("classdef_classes_subsystem2.mat", variables, subsystem.wrapper(2, ">"), ">", compress=True)
    write_v7("classdef_classes_subsystem3.mat", variables, subsystem.wrapper(3), compress=True)
    write_small()
    write_costly()
