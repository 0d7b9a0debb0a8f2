"""A file for each channel, joined by part id.

A scan has the tags of all its files, and two values for one tag are an error. Files of one name in
several sub-folders are one channel.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from varisource.errors import ReadError
from varisource.ordering import epoch_seconds, in_time_order
from varisource.readers.labels import name_and_unit
from varisource.readers.reading import Reading, channel_notes, counted, listed
from varisource.scans import Array, Scan, TagValue
from varisource_schemas.channels import Channel
from varisource_schemas.sizes import MAX_CHANNEL_NAME_LENGTH, MAX_CHANNELS

_FEWEST_SHARED_PARTS = 3  # with fewer, a bad part and its retest could pass for two sensors
_UNLIKE_SHARE = 0.5  # of the flatter curve's variance
_CHANCE = 5  # times the variance of a mean: a median has π/2 times that, and luck adds more
_TYPICAL_OF_SCANS, _TYPICAL_POINTS = 25, 64


@dataclass(frozen=True)
class ChannelFile:
    """`step` is the step of the file's path that names the channel, such as "force [kN]"."""

    step: str
    reading: Reading

    @property
    def name(self) -> str:
        return name_and_unit(self.step)[0]


def files_named(data: Path, asked: Sequence[str], files: Iterable[str]) -> dict[str, str]:
    """The step of each file's path that `--channels` names. Empty if it names columns.

    `files` are paths below DATA, without their endings.
    """
    steps_of = {file: PurePosixPath(file).parts for file in files}
    known = defaultdict(set)
    for step in {step for steps in steps_of.values() for step in steps}:
        for spelling in (step, name_and_unit(step)[0]):
            known[spelling.casefold()].add(step)
    said = [n.strip() for t in asked for n in ([t] if t.casefold() in known else t.split(","))]
    if not any(name.casefold() in known and not name.isdecimal() for name in said):
        return {}
    if unknown := [name for name in said if name and name.casefold() not in known]:
        raise ReadError(
            f"{data}: has no file for the channel {unknown[0]!r}. Its files are "
            f"{listed([*steps_of])}."
        )
    wanted = [step for name in said if name for step in sorted(known[name.casefold()])]
    return {file: step for step in wanted for file, steps in steps_of.items() if step in steps}


def files_found(data: Path, readings: Sequence[Reading]) -> tuple[list[ChannelFile], list[str]]:
    """The files as channels, if they surely are: the same parts at the same times, with curves of
    another kind. Otherwise none, and a note if they may be."""
    pairs = _sharing_parts(readings)
    doubtful = [pair for pair in pairs if _are_simultaneous(*pair) or _are_unlike(*pair)]
    if not doubtful:
        return [], []
    certain = (pair for pair in doubtful if _are_simultaneous(*pair) and _are_unlike(*pair))
    sure = [pair for pair in certain if not _are_row_numbers(pair[0])]
    first, second = (reading[0].file for reading in (sure or doubtful)[0])
    if not sure:
        return [], [
            f"{first} and {second} hold the same part ids, and are read as separate scans; if "
            "each file is a channel, name the files with --channels"
        ]
    files = [ChannelFile(PurePosixPath(each[0].file).name, each) for each in readings]
    parts_of: dict[str, list[str | None]] = defaultdict(list)
    for file in files:
        parts_of[file.name.casefold()] += {scan.part_id for scan in file.reading}
    most = max(map(set, parts_of.values()), key=len)
    if not all(
        len(parts) == len(set(parts)) < 2 * len(most.intersection(parts))
        for parts in parts_of.values()
    ):
        raise ReadError(
            f"{data}: {first} and {second} hold the same parts with curves of another kind, but "
            "not every file here is one channel of the same parts. Name the channels' files or "
            "folders with --channels, or choose files with a glob."
        )
    return files, []


def _sharing_parts(readings: Sequence[Reading]) -> list[tuple[Reading, Reading]]:
    """Pairs of an earlier and a later file, most of whose parts are in both."""
    pairs, sizes = [], []
    first_in: dict[str | None, int] = {}
    for number, reading in enumerate(readings):
        plain = reading.has_ids and reading.kind == "profile" and not reading[0].channels
        ids = dict.fromkeys(scan.part_id for scan in reading if plain)
        sizes.append(len(ids))
        homes = Counter(first_in.setdefault(part, number) for part in ids)
        del homes[number]
        for other, shared in homes.most_common(1):
            if shared >= _FEWEST_SHARED_PARTS and 2 * shared > max(len(ids), sizes[other]):
                pairs.append((readings[other], reading))
    return pairs


def _are_simultaneous(one: Reading, other: Reading) -> bool:
    """Whether no times say that the parts were scanned again."""
    times = [{(s.part_id, s.measured_at) for s in each if s.measured_at} for each in (one, other)]
    return 2 * len(times[0] & times[1]) >= min(map(len, times))


def _are_row_numbers(reading: Reading) -> bool:
    ids = {scan.part_id or "" for scan in reading}
    return all(part.isdecimal() and int(part[-18:]) <= len(ids) for part in ids)


def _are_unlike(one: Reading, other: Reading) -> bool:
    """Whether the typical curves differ in shape or size, far more than chance would make them.

    Level and shift don't count, since a part that is put in again may lie elsewhere.
    """
    curves = [_resampled(reading) for reading in (one, other)]
    if not all(map(len, curves)):
        return False
    first, second = (np.median(each, axis=0) for each in curves)
    apart = min(np.var(first - np.roll(second, shift)) for shift in range(len(first)))
    by_chance = _CHANCE * sum(each.var(axis=0).mean() / len(each) for each in curves)
    return bool(apart > _UNLIKE_SHARE * min(map(np.var, curves)) + by_chance)


def _resampled(reading: Reading) -> Array:
    """A few of the file's curves, (scans, points), each about its own mean."""
    at = np.linspace(0, 1, _TYPICAL_POINTS)
    valid = [s.z[np.isfinite(s.z)] for s in reading[:: max(1, len(reading) // _TYPICAL_OF_SCANS)]]
    return np.array(
        [np.interp(at, np.linspace(0, 1, len(z)), z) - z.mean() for z in valid if len(z)]
    )


def joined(data: Path, files: Sequence[ChannelFile]) -> tuple[list[Scan], list[str]]:
    """A scan for each part, in the order of the fullest channel, and notes."""
    scans_of: dict[str, list[Scan]] = {}
    for file in files:
        name = next((n for n in scans_of if n.casefold() == file.name.casefold()), file.name)
        scans_of.setdefault(name, []).extend(_as_channel(data, file, name))
    if len(scans_of) > MAX_CHANNELS or max(map(len, scans_of)) > MAX_CHANNEL_NAME_LENGTH:
        raise ReadError(
            f"{data}: a scan may hold {MAX_CHANNELS} channels, with names of up to "
            f"{MAX_CHANNEL_NAME_LENGTH} characters. Choose some with --channels, or rename them."
        )
    parts: dict[str | None, dict[str, list[Scan]]] = defaultdict(lambda: defaultdict(list))
    for name, scans in scans_of.items():
        for scan in scans:
            parts[scan.part_id][name].append(scan)
    groups = [group for part in parts.values() for group in _measurements(data, part)]
    merged = [_merged(data, group) for group in _in_order(groups, scans_of.values())]
    return merged, channel_notes(merged, [*scans_of])


def _as_channel(data: Path, file: ChannelFile, name: str) -> list[Scan]:
    """A file of one part with no id takes the rest of its path for one: A17/force is part A17."""
    reading, path = file.reading, file.reading[0].file
    if reading.kind != "profile":
        raise ReadError(f"{data}: {path} holds a surface, and a channel is a curve. Leave it out.")
    rest = "/".join(step for step in PurePosixPath(path).parts if step != file.step)
    if not reading.has_ids and (len(reading) > 1 or not rest):
        raise ReadError(
            f"{data}: {path} has no part ids to join the channels by. Name their column with "
            "--id-column, or give each part a folder."
        )
    unit = name_and_unit(file.step)[1] or reading.unit
    return [
        replace(
            scan,
            part_id=scan.part_id if reading.has_ids else rest,
            channels={name: Channel(scan.z, scan.x, unit, reading.x_unit)},
        )
        for scan in reading
    ]


def _measurements(data: Path, part: Mapping[str, list[Scan]]) -> list[list[Scan]]:
    """A part's rows, grouped by scan: by time if the channels share times, or else in order."""
    rows = [scan for scans in part.values() for scan in scans]
    if len(rows) == len(part):
        return [rows]
    by_time = defaultdict(list)
    for scan in rows:
        by_time[scan.measured_at].append(scan)
    distinct = all(len({s.measured_at for s in own}) == len(own) for own in part.values())
    if distinct and None not in by_time and len(by_time) < len(rows):
        return [*by_time.values()]
    fewest, *_, most = sorted([*part] * 2, key=lambda name: len(part[name]))
    if len(part[fewest]) < len(part[most]):
        raise ReadError(
            f"{data}: part {rows[0].part_id!r} has {counted(len(part[most]), 'scan')} of {most} "
            f"but {len(part[fewest])} of {fewest}, and no times say which go together. Give each "
            "scan the same time in every file, or remove a row."
        )
    return [list(group) for group in zip(*map(in_time_order, part.values()), strict=True)]


def _in_order(groups: list[list[Scan]], channels: Iterable[list[Scan]]) -> list[list[Scan]]:
    """A scan that the fullest channel lacks follows the one before it in its own file."""
    group_of = {scan: number for number, group in enumerate(groups) for scan in group}
    fullest, *others = sorted(channels, key=len, reverse=True)
    places = {group_of[scan]: (row, 0) for row, scan in enumerate(fullest)}
    for scans in others:
        after = -1
        for scan in scans:
            after = places.setdefault(group_of[scan], (after, len(places)))[0]
    return [groups[number] for number in sorted(places, key=places.__getitem__)]


def _merged(data: Path, rows: list[Scan]) -> Scan:
    """Its time is the first that any channel has."""
    tags: dict[str, TagValue] = {}
    for row in rows:
        for tag, value in row.tags.items():
            if tags.setdefault(tag, value) != value:
                other = next(each.file for each in rows if tag in each.tags)
                raise ReadError(
                    f"{data}: part {row.part_id!r} has the tag {tag} = {tags[tag]!r} in {other}, "
                    f"but {value!r} in {row.file}. Files that are channels of the same parts must "
                    "agree: correct one, or give the column another name in each."
                )
    channels = {name: each for row in rows for name, each in row.channels.items()}
    read = {name: each for name, each in channels.items() if not np.isnan(each.z).all()}
    time = min((r.measured_at for r in rows if r.measured_at), key=epoch_seconds, default=None)
    return Scan(part_id=rows[0].part_id, measured_at=time, tags=tags, channels=read or channels)
