"""Reads the objects of a MAT-file with SciPy, and checks that they are numbered as MATLAB numbers them."""

import hashlib
import io
from typing import Any

import numpy as np
import scipy.io
from scipy.io.matlab._mio5 import MatFile5Reader

MARK = 0xDD000000
IN_A_CELL = 1  # the kind of a property


def counted_lists(words: list[int], width: int) -> list[list[int]]:
    lists = []
    while words:
        end = 1 + words[0] * width
        lists.append(words[1:end])
        words = words[end + end % 2 :]
    return lists


class Objects:
    """Replaces each reference by what the object has, and records the order in which the tables' entries are used."""

    def __init__(self, block: bytes) -> None:
        stream = io.BytesIO(block)
        stream.seek(8)
        reader = MatFile5Reader(stream, byte_order="<", struct_as_record=True)
        reader.initialize_read()
        header, _ = reader.read_var_header()
        self.cells = reader.read_var_array(header)[0, 0]["MCOS"][0][-1][:, 0]
        words = np.frombuffer(self.cells[0].tobytes(), "<u4").tolist()
        saved, objects, plain, dynamic = (words[words[i] // 4 : words[i + 1] // 4] for i in range(3, 7))
        self.lists = {"saved": counted_lists(saved, 3), "plain": counted_lists(plain, 3)}
        self.objects = [objects[i : i + 6] for i in range(0, len(objects), 6)]
        self.dynamic = counted_lists(dynamic, 1)
        self.class_cells = words[0] - 1
        self.used: dict[str, list[int]] = {table: [] for table in ("objects", "saved", "plain", "dynamic", "values")}
        self.known: dict[int, Any] = {0: None}

    def expand(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        if value.dtype.names:
            return value.shape, [(name, self.expand(item[name])) for item in value.T.flat for name in value.dtype.names]
        if value.dtype == object:
            return value.shape, [self.expand(item) for item in value.T.flat]
        if value.dtype == np.uint32 and value.size > 4 and value.flat[0] == MARK:
            words = value.ravel().tolist()
            first = 2 + words[1]
            return words[:first], [self.instance(number) for number in words[first:-1]], words[-1]
        return value.dtype.str, value.shape, value.tobytes()

    def instance(self, number: int) -> Any:
        if number in self.known:
            return self.known[number]
        self.known[number] = "itself"
        self.used["objects"].append(number)
        kind, _, _, saved, plain, dynamic = self.objects[number]
        table = "saved" if saved else "plain"
        self.used[table].append(saved or plain)
        words = self.lists[table][saved or plain]
        properties = []
        for name, where, value in zip(words[::3], words[1::3], words[2::3], strict=True):
            properties.append((name, where, self.expand(self.cells[2 + value]) if where == IN_A_CELL else value))
            if where == IN_A_CELL:
                self.used["values"].append(value)
        if dynamic:
            self.used["dynamic"].append(dynamic)
            properties += [self.instance(other) for other in self.dynamic[dynamic]]
        self.known[number] = kind, properties
        return self.known[number]

    def check_numbering(self) -> None:
        """Each entry is used, and they are in the order of their first use."""
        tables = {"objects": self.objects, "dynamic": self.dynamic, **self.lists}
        expected = {name: range(1, len(table)) for name, table in tables.items()}
        expected["values"] = range(len(self.cells) - 2 - self.class_cells)
        for name, numbers in expected.items():
            assert self.used[name] == list(numbers), (name, self.used[name], numbers)


def digest_objects(path: str) -> list[str]:
    """Gives a line for each variable, with its name and a hash of all that it leads to."""
    variables = scipy.io.loadmat(path)
    block = variables.get("__function_workspace__")
    if block is None:
        return []
    objects = Objects(block.tobytes())
    expanded = {name: objects.expand(value) for name, value in variables.items() if not name.startswith("__")}
    objects.check_numbering()
    return [f"{name} {hashlib.sha256(repr(value).encode()).hexdigest()}" for name, value in expanded.items()]
