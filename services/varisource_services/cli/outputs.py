"""Checks on --out, made before any long work."""

import os
from pathlib import Path

from varisource.errors import VarisourceError


def check_output(out: Path, *inputs: str | Path) -> None:
    if out.is_dir():
        raise VarisourceError(f"{out}: is a folder. Give --out the name of a file.")
    if not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise VarisourceError(f"{out}: can't be written, since {out.parent} is no writable folder.")
    if out.exists() and any(Path(each).exists() and out.samefile(each) for each in inputs):
        raise VarisourceError(f"{out}: is also an input and would be lost. Choose another --out.")
