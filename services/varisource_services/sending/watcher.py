"""Follows a scanner's folder, and sends each scan once it is whole.

A file is whole once it has settled. From a text file that keeps growing, each scan that is the same
in two readings is sent. With a row per point, the last scan waits for the file to settle, and much
longer if it is shorter than the equally long ones before it. A last line with no ending is held
back, since 1.2 may yet become 1.25. A file that is rewritten has its new or changed scans sent.
"""

import hashlib
import math
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Set
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import NoReturn

import typer

from varisource.errors import ReadError, VarisourceError
from varisource.ordering import time_order
from varisource.readers import ReadOptions
from varisource.readers.reading import listed
from varisource_schemas.client import ClientError
from varisource_schemas.client.errors import Result, retried
from varisource_services.sending.destinations import SCANS_PER_STEP, Destination
from varisource_services.sending.folder import (
    HELD_BACK,
    Folder,
    Snapshot,
    Version,
    has_lines,
    oldest_first,
)
from varisource_services.sending.ledger import Ledger
from varisource_services.sending.zones import zone_notes
from varisource_services.terminal import printable

SHORT_SCAN_SETTLES = 30
USUAL_AFTER_SCANS = 3
LONGEST_PAUSE_SECONDS = 15


@dataclass(frozen=True)
class Patience:
    """`settle` is the seconds that finish a file. `unended` trusts a last line with no ending."""

    settle: float
    unended: bool = False


@dataclass
class _Unfinished:
    """Times are this machine's, since a file server's clock may be far off."""

    version: Version
    changed_at: float
    read_at: float
    next_read: float = -math.inf
    last_seen: Set[bytes] | str = frozenset()  # the last reading's fingerprints, or its error
    said: set[str] = field(default_factory=set)
    too_large: set[bytes] = field(default_factory=set)


@dataclass(frozen=True)
class _Ready:
    """A file as it was just read. `new` holds the fingerprints of its scans that are to be sent."""

    name: Path
    file: _Unfinished
    found: Snapshot
    new: Set[bytes]
    complete: bool  # whether the file has no more to give until it changes

    @property
    def dated(self) -> bool:
        return any(self.found.scans[key].measured_at for key in self.new)


def follow(
    data: str,
    options: ReadOptions,
    destination: Destination,
    patience: Patience,
    state: Path | None,
) -> NoReturn:
    folder = Folder(data)
    folder.refuse_channel_files(options)
    route = hashlib.sha256(
        ascii((str(folder.path), destination.name, options, *options.channels)).encode()
    )
    name = route.hexdigest()[:16]
    state = (state or Path(typer.get_app_dir("varisource"), f"watch-{name}.db")).expanduser()
    if folder.path.is_dir() and state.resolve().is_relative_to(folder.root.resolve()):
        raise VarisourceError(f"{state} is inside the watched folder. Give another with --state.")
    try:
        with closing(Ledger(state, name)) as ledger:
            _say(f"Watching {data} for {destination.name}; state in {state}. Stop with Ctrl-C.")
            options = _persist(partial(destination.check, options))
            watcher = Watcher(folder, options, destination, ledger, patience)
            while True:
                started = time.process_time()
                watcher.look()
                busy = time.process_time() - started  # a huge folder must not take a whole core
                time.sleep(min(max(patience.settle / 4, 2 * busy), LONGEST_PAUSE_SECONDS))
    except (sqlite3.Error, OSError) as error:
        raise VarisourceError(
            f"The state in {state} can't be kept: {error}. Give another file with --state."
        ) from error


class Watcher:
    def __init__(
        self,
        folder: Folder,
        options: ReadOptions,
        destination: Destination,
        ledger: Ledger,
        patience: Patience,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._folder, self._options, self._destination = folder, options, destination
        self._ledger, self._patience, self._clock = ledger, patience, clock
        self._files: dict[Path, _Unfinished] = {}
        self._lengths: deque[int] = deque(maxlen=USUAL_AFTER_SCANS)
        self._folder_away = self._described = False

    def look(self) -> None:
        """Send whatever is ready. It blocks for as long as the destination is away."""
        try:
            versions = self._folder.versions()
        except OSError as error:
            if not self._folder_away:
                _warn(f"{error.filename}: can't be listed: {error.strerror}. Waiting for it.")
            self._folder_away = True
            return
        self._folder_away = False
        if versions:  # a share that isn't mounted looks like an empty folder
            self._ledger.keep_only(versions)
        versions = {n: v for n, v in versions.items() if not self._ledger.is_finished(n, v)}
        now = self._clock()
        self._files = {
            name: self._files.get(name) or _Unfinished(versions[name], now, now)
            for name in oldest_first(versions)
        }
        ready: list[_Ready] = []
        for name, file in self._files.items():
            if file.version != versions[name]:
                file.version, file.changed_at, file.next_read = versions[name], now, -math.inf
            rested, settle = now - file.changed_at, self._patience.settle
            growing = has_lines(name) and self._clock() - file.read_at >= settle
            if now >= file.next_read and (rested >= settle or growing):
                ready += filter(None, [self._take(name, file, rested)])
            # Dated scans wait for the other files, which may hold older ones.
            if ready and not ready[0].dated:
                self._send([ready.pop()])
        self._send(ready)

    def _take(self, name: Path, file: _Unfinished, rested: float) -> _Ready | None:
        settled = rested >= self._patience.settle
        path, earlier = self._folder.root / name, file.last_seen
        found: Snapshot | ReadError
        try:
            try:
                found = self._folder.read(name, self._options, settled and self._patience.unended)
            except ReadError as error:
                found = error
            if settled and self._folder.version(name) != file.version:
                return None
        except FileNotFoundError:
            return None
        except OSError as error:  # such as the scanner's lock, which ends with no change to see
            _warn_once(file, f"{path}: can't be read: {error.strerror}. Trying again.")
            file.next_read = self._clock() + self._patience.settle
            return None
        file.read_at = self._clock()
        if settled:
            file.next_read = math.inf

        if isinstance(found, ReadError):
            file.last_seen = str(found)
            if settled or file.last_seen == earlier:
                _warn_once(file, f"{found} It is read again when it changes.")
            return None
        file.last_seen = set(found.scans)
        whole = list(found.scans)
        if found.layout != "wide" and (found.cut or not settled or self._is_short(found, rested)):
            del whole[-1:]  # a row is a point, and the last scan may get more
        if not settled:  # its rows may come in any order, or be overwritten in place
            whole = [key for key in whole if not isinstance(earlier, str) and key in earlier]
        done = self._ledger.sent(name) | file.too_large
        new = [key for key in whole if key not in done]
        self._lengths.extend(found.scans[key].points for key in new)

        if settled and found.cut:
            _warn_once(file, f"{path}: {HELD_BACK}")
        elif settled and len(whole) < len(found.scans):
            file.next_read = file.changed_at + SHORT_SCAN_SETTLES * self._patience.settle
        complete = settled and not found.cut and len(whole) == len(found.scans)
        return _Ready(name, file, found, set(new), complete)

    def _is_short(self, found: Snapshot, rested: float) -> bool:
        """Where all scans have one length, a shorter one is more likely a scanner that stalls."""
        *before, last = [*self._lengths, *(scan.points for scan in found.scans.values())]
        usual = before[-USUAL_AFTER_SCANS:]
        steady = len(usual) == USUAL_AFTER_SCANS and len(set(usual)) == 1
        return steady and last < usual[0] and rested < SHORT_SCAN_SETTLES * self._patience.settle

    def _send(self, ready: list[_Ready]) -> None:
        # Scans that were sent before still show which way their file runs.
        rows = [(each, key) for each in ready for key in each.found.scans]
        order = time_order([each.found.scans[key] for each, key in rows], self._destination.zone)
        new = [(each, key) for each, key in (rows[row] for row in order) if key in each.new]
        if new and not self._described:
            self._described, first = True, new[0][0]
            zones = zone_notes(first.found.scans.values(), self._destination.zone)
            notes = [f"Read {first.name}", *first.found.notes, *zones]
            typer.echo("\n  ".join(map(printable, notes)), err=True)
        for start in range(0, len(new), SCANS_PER_STEP):
            self._send_step(new[start : start + SCANS_PER_STEP])
        for each in ready:
            if each.complete and each.file.too_large.isdisjoint(each.found.scans):
                self._ledger.finish(each.name, each.file.version, each.found.scans)

    def _send_step(self, step: list[tuple[_Ready, bytes]]) -> None:
        scans = [each.found.scans[key] for each, key in step]
        receipt = _persist(partial(self._destination.send, scans))
        left = {scan.part_id for scan in receipt.undelivered}
        sent: dict[Path, set[bytes]] = {each.name: set() for each, _ in step}
        for (each, key), scan in zip(step, scans, strict=True):
            (each.file.too_large if scan.part_id in left else sent[each.name]).add(key)
        for name, keys in sent.items():
            self._ledger.add(name, keys)
        names = listed([*map(str, sent)])
        _say(f"{names}: {receipt.summary()}")
        for problem in receipt.problems():
            _warn(f"{names}: {problem}")


def _persist(request: Callable[[], Result]) -> Result:
    """Repeat it through an outage. An error that waiting won't cure is raised."""
    warned = False

    def may_pass(error: ClientError) -> bool:
        nonlocal warned
        if error.temporary and not warned:
            warned = True
            _warn(f"{error} Waiting to send again.")
        return error.temporary

    result = retried(request, chain((1, 2, 4, 8), repeat(LONGEST_PAUSE_SECONDS)), may_pass)
    if warned:
        _say("Connected again.")
    return result


def _say(line: str) -> None:
    typer.echo(printable(line))


def _warn(line: str) -> None:
    typer.echo(printable(f"warning: {line}"), err=True)


def _warn_once(file: _Unfinished, line: str) -> None:
    if line not in file.said:
        file.said.add(line)
        _warn(line)
