"""Writes this folder's fixtures with Python's json module and PyYAML."""

import datetime
import gzip
import json
import math
from pathlib import Path

import yaml

HERE = Path(__file__).parent

VALUES = {
    "name": "r\u00e9seau \U0001f600 <b>",
    "floats": [1.0, -0.0, 1e-05, 0.0001, 1e16, 0.1, math.inf, -math.inf, math.nan],
    "ints": [0, -7, 2**63 - 1, 2**63, -(10**30)],
    "flags": {"on": True, "off": False, "unset": None},
    "lookalikes": ["yes", "1:30", "017", "0o17", "08", "-.5", "2001-1-2", "=", "<<"],
    "texts": ["", "two\nlines", "tab\t\x7f", "a: b", "back\\/slash", "lone \ud800"],
    "empty": [[], {}],
}
RECORDS = [{"step": step, "loss": 1 / step} for step in (1, 2, 4)]


def write(name: str, text: str, encoding: str = "utf-8") -> None:
    (HERE / name).write_bytes(text.encode(encoding))


def main() -> None:
    write("values.json", json.dumps(VALUES))
    write("sorted.json", json.dumps(VALUES, indent=2, sort_keys=True))
    write("values.yaml", yaml.safe_dump(VALUES, sort_keys=False))
    write("flow.yml", yaml.safe_dump(VALUES, sort_keys=False, default_flow_style=True))
    write("canonical.yaml", yaml.safe_dump(VALUES, sort_keys=False, canonical=True))

    shared = [1, 2]
    zone = datetime.timezone(datetime.timedelta(hours=-5))
    types = {
        "day": datetime.date(2024, 1, 31),
        "moment": datetime.datetime(2024, 1, 31, 3, 4, 5, 600, zone),
        "bytes": b"\x00\xff",
        "set": {3},
        "tied": [shared, shared],
        7: "a number as a key",
    }
    write("types.yaml", yaml.safe_dump(types, sort_keys=False))

    lines = "".join(json.dumps(record) + "\n" for record in RECORDS)
    write("log.jsonl", lines)
    (HERE / "log.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
    write("notes.txt", "caf\u00e9\r\nth\u00e9\r\n", "utf-16")

    write("bad_legacy.txt", "tea\ncaf\u00e9 noir\n", "cp1252")
    write("bad_documents.yaml", yaml.safe_dump_all(RECORDS))
    write("bad_object.yaml", yaml.dump({"path": Path("runs")}))


if __name__ == "__main__":
    main()
