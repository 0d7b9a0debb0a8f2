"""Damages files at random and reads them, under a cap on memory and processor time.

    python -m tests.unit.readers.fuzzing SCRATCH CASES SEED [FOLDER OF MORE SAMPLES]...

It prints each kind of fault once, and keeps that file in SCRATCH. If the process itself dies,
the file is in SCRATCH/current.
"""

import gzip
import io
import json
import random
import re
import resource
import shutil
import signal
import sys
import traceback
import zipfile
from pathlib import Path

import numpy as np
import psutil

from tests.unit.readers.samples import SAMPLES
from tests.unit.readers.surface_files import CAMERA, by_pillow
from varisource.errors import ReadError
from varisource.readers import ReadOptions, read

MEMORY = 2**30
SECONDS = 20  # a sound read takes milliseconds
LARGEST = 2**18
WORDS = [
    *(b"", b"\n", b"\r", b"\r\n", b" ", b"\t", b",", b";", b"|", b'"', b"#", b"*", b"\0", b"\xff"),
    *(b"0", b"1", b"-1", b"0.5", b"1,5", b"5000", b"2147483648", b"9" * 19, b"9" * 5000),
    *(b"nan", b"inf", b"-nan(ind)", b"1e308", b"-1e308", b"1e999", b"1e-320", b"-999.9999"),
    *(b"x", b"y", b"z", b"id", b"time", b"valid", b"End", b"[mm]", b"[", b"{}", b"null", b"true"),
    *(b"0001-01-01T00:00+23:00", b"9999-12-31 23:59", b"31.02.2024", b"25:61", "²µ٣".encode()),
]
OPTIONS = [
    *({"layout": layout} for layout in ("wide", "long", "xz", "grid", "cloud")),
    *({name: "2"} for name in ("id_column", "time_column", "x_column", "y_column")),
    *({name: ("2:",)} for name in ("tag_columns", "sample_columns", "channels")),
    *({"header": True}, {"header": False}, {"skip_rows": 2}, {"decimal": "comma"}),
    *({"day_first": True}, {"encoding": "cp1252"}, {"builtin_codes": False}),
    *({"x_step": 1.0, "y_step": 2.0}, {"y_step": 2.0}, {"length_unit": "mm"}, CAMERA),
]


class HangError(BaseException):
    """Not an `Exception`, which a reader might take for a damaged file."""


def damaged(content, chance):
    if content.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(content)):
        if chance.random() < 0.8:
            return _damaged_inside(content, chance)
    elif content.startswith(b"\x1f\x8b") and chance.random() < 0.8:
        return gzip.compress(damaged(gzip.decompress(content), chance))
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        pieces = re.findall(chance.choice([rb"[\w.+-]+|.", rb"[^\n]*\n|.", rb"."]), content, re.S)
        if not pieces:
            break
        # Headers decide the most, so the start is hit more often.
        at = int(len(pieces) * chance.random() ** chance.choice([1, 1, 3]))
        run = slice(at, at + chance.choice([1, 1, 1, 2, 8]))
        match chance.randrange(8):
            case 0:
                del pieces[at:]
            case 1:
                del pieces[run]
            case 2:
                pieces[run] *= chance.choice([2, 3, 5000])
            case 3:
                pieces[at] = chance.choice(pieces)
            case 4:
                pieces[at] = chance.randbytes(1)
            case 5:
                old, new = pieces[at], chance.choice(WORDS)[:20]
                pieces = [new if each == old else each for each in pieces]
            case _:
                pieces[run] = [chance.choice(WORDS)]
        content = b"".join(pieces)[:LARGEST]
    return content


def _damaged_inside(content, chance):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    (name,) = chance.choices(list(members), [len(each) + 1 for each in members.values()])
    members[name] = damaged(members[name], chance)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)
    return packed.getvalue()


def is_read(path, options):
    """False if it is refused in one line. Any other end is a fault, and raises."""
    try:
        reading = read(path, ReadOptions(**options))
    except ReadError as error:
        assert "\n" not in str(error), "a message of several lines"
        assert not isinstance(error.__cause__ or error.__context__, MemoryError), "out of memory"
        return False
    assert len(reading), "no scans"
    for scan in reading:
        assert not any(np.isinf(view.points()).any() for view in scan.views), "an infinite point"
        for curve in scan.curves.values():
            assert not np.isinf(curve.z).any(), "an infinite reading"
            assert curve.x is None or len(curve.x) == len(curve.z), "x and z differ in length"
            assert curve.x is None or np.isfinite(curve.x).all(), "a position that is no number"
    return True


def _written(folder, name, content):
    """Return what to read: for a side-car, the frame beside it."""
    shutil.rmtree(folder, ignore_errors=True)
    (path := folder / name).parent.mkdir(parents=True)
    path.write_bytes(content)
    if path.suffix not in (".json", ".xml"):
        return path
    frame = path.with_name(f"{path.stem}{'_depth' * (path.suffix == '.xml')}.png")
    frame.write_bytes(by_pillow())
    return frame


def _hang(*_):
    raise HangError


def main(scratch, cases, seed, *folders):
    samples = SAMPLES | {
        path.name: path.read_bytes()
        for folder in folders
        for path in sorted(Path(folder).iterdir())
        if path.stat().st_size < LARGEST // 8
    }
    current = Path(scratch, "current")
    for name, content in SAMPLES.items():  # which also imports what the readers need
        assert is_read(_written(current, name, content), CAMERA if name[:5] == "depth" else {}), (
            name
        )
    cap = psutil.Process().memory_info().vms + MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    signal.signal(signal.SIGPROF, _hang)
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)  # ends a hang outside Python
    faults, were_read = {}, 0
    for case in range(int(cases)):
        chance = random.Random(f"{seed} {case}")
        name = chance.choice(sorted(samples))
        options = CAMERA if name[:5] == "depth" else {}
        for more in chance.sample(OPTIONS, chance.choice([0, 0, 0, 1, 1, 2])):
            options = options | more
        path = _written(current, name, damaged(samples[name], chance))
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        signal.setitimer(signal.ITIMER_VIRTUAL, 2 * SECONDS)
        try:
            were_read += is_read(path, options)
        except (Exception, HangError) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [each for each in frames if "pipelines" in each.filename] or frames
            kind = f"{type(error).__name__} at {Path(own[-1].filename).name}:{own[-1].lineno}"
            if kind not in faults:
                faults[kind] = f"{case}/{name} {options}: {str(error)[:200]}"
                shutil.copytree(current, Path(scratch, str(case)), dirs_exist_ok=True)
        signal.setitimer(signal.ITIMER_PROF, 0)
    print(json.dumps({"read": were_read, "faults": faults}, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
