"""Serves the Go tests: each line of input names a function and its arguments, and gets one line in reply."""

import json
import sys
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import conformance
import matlab
import models
import torch
from describe import describe
from formats import FORMATS
from trees import Generator, Profile


def read(reader: str, path: str, profile: dict[str, Any]) -> list[str]:
    """Describes what Python reads from a file."""
    return describe(FORMATS[reader].load(Path(path)), Profile(**profile))


def write(writer: str, path: str, profile: dict[str, Any], seed: int) -> list[str]:
    """Saves a random tree, and describes it."""
    tree = Generator(Profile(**profile), seed).root()
    FORMATS[writer].save(tree, Path(path))
    return describe(tree, Profile(**profile))


def rewrite(tool: str, source: str, target: str) -> None:
    """Loads a file and saves it again."""
    FORMATS[tool].save(FORMATS[tool].load(Path(source)), Path(target))


FUNCTIONS: list[Callable[..., object]] = [
    read,
    write,
    rewrite,
    conformance.compare_files,
    matlab.digest_objects,
    models.save_module,
    models.check_module,
    models.resume_digits,
    models.check_digits,
    models.save_llama,
    models.check_llama,
]


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    functions = {function.__name__: function for function in FUNCTIONS}
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        name, *args = json.loads(line)
        try:
            reply = {"result": functions[name](*args)}
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
