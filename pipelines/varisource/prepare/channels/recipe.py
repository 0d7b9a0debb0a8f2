"""The recipe for scans of several channels: a profile's recipe for each, and one vector for all."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import JsonValue, TypeAdapter

from varisource.errors import ScanMismatchError
from varisource.numerics.batching import WIDE_FEATURES, Rows
from varisource.prepare.channels.paths import unfolded
from varisource.prepare.inputs import Parts, as_scans
from varisource.prepare.profiles.recipe import ProfileRecipe
from varisource.prepare.recipe import Prepared, PreparedBaseline, RecipeKind
from varisource.progress import Progress
from varisource.scans import Array, Scan
from varisource.units import Units, is_same_unit, unit_of_x
from varisource_schemas.channels import Channel
from varisource_schemas.recipe import RecipeOptions


def spelt_as(names: Collection[str], name: str) -> str:
    """In whichever letter case `names` has it, if it has."""
    if name in names:
        return name
    return next((each for each in names if each.casefold() == name.casefold()), name)


_SCALES = ("levels", "noises", "roundings")


def channel_of(scan: Scan, name: str) -> Channel | None:
    return scan.channels.get(spelt_as(scan.channels, name))


def curves_of(scans: list[Scan], name: str) -> tuple[list[int], list[Scan]]:
    """The rows of the scans that have this channel, and its curves as scans of their own."""
    found = {row: own for row, scan in enumerate(scans) if (own := channel_of(scan, name))}
    return list(found), [Scan(own.z, own.x, scans[row].part_id) for row, own in found.items()]


@dataclass(frozen=True, eq=False)
class ChannelRecipe:
    """A vector holds each channel's heights, and then the lengths of those whose lengths vary.
    Each is counted from its channel's level, in multiples of its channel's noise.

    A shape holds the channels' grids end to end, each in its own unit.
    """

    kind: ClassVar[RecipeKind] = "channels"
    share_of_fit: ClassVar[float] = 0.05

    options: RecipeOptions
    channels: Mapping[str, ProfileRecipe]
    stated: Mapping[str, Units]  # as the baseline's scans gave them
    levels: Array  # (channels,)
    noises: Array  # (channels,)
    roundings: Array  # (channels,): the least of that noise, which is what rounding adds
    paths: Sequence[str] = ()  # the curves that double back, as `find_paths` names them

    def unfolded(self, scan: Scan) -> Scan:
        """The scan with the model's channels, where some of those are made of a path."""
        return unfolded(scan, self.paths) if self.paths else scan

    def is_derived(self, name: str) -> bool:
        """Whether the channel is made of a path, and so is none that a scan names."""
        return "" in self.paths or (bool(self.paths) and name == "x")

    @cached_property
    def columns(self) -> dict[str, Array]:
        """Where each channel stands in a vector."""
        heights = [np.full(len(own.x), n) for n, own in enumerate(self.channels.values())]
        ragged = [n for n, own in enumerate(self.channels.values()) if own.lengths_vary]
        owners = np.concatenate([*heights, ragged])
        return {name: np.flatnonzero(owners == n) for n, name in enumerate(self.channels)}

    @cached_property
    def points(self) -> Array:
        """(points, 2): x, and the channel's place among the channels."""
        grids = [own.grid for own in self.channels.values()]
        owners = np.repeat(np.arange(len(grids)), list(map(len, grids)))
        return np.column_stack([np.concatenate(grids), owners])

    @property
    def x(self) -> Array:
        return np.concatenate([own.x for own in self.channels.values()])

    @property
    def n_readings(self) -> int:
        return sum(own.n_readings for own in self.channels.values())

    @property
    def is_wide(self) -> bool:
        return len(self.points) > WIDE_FEATURES

    @property
    def lengths_vary(self) -> bool:
        return any(own.lengths_vary for own in self.channels.values())

    @property
    def timed(self) -> str:
        """The channel whose length is the scan's. Only that length has limits of its own."""
        return max(self.channels, key=lambda name: self.channels[name].lengths_vary)

    def units(self, unit: str, x_unit: str | None) -> Units:
        """Those given stand in for any that a channel doesn't state."""
        channels = {
            name: own.units(self.stated[name].z or unit, self.stated[name].x or x_unit)
            for name, own in self.channels.items()
        }
        if self.is_derived("x") and "x" in channels and not self.stated["x"].z:
            channels["x"] = Units(channels["x"].x, unit_of_x(unit, x_unit))
        return Units("", "", channels=channels)

    def describe(self, x_unit: str) -> str:
        alike: dict[str, list[str]] = {}
        for name, own in self.channels.items():
            words = own.describe(self.stated[name].x or x_unit).removeprefix("Scans are ")
            alike.setdefault(words, []).append(name)
        sentences = [
            f"{', '.join(names)} {'are' if names[1:] else 'is'} {words}"
            for words, names in alike.items()
        ]
        if self.paths:
            sentences.insert(0, "The curves double back or hold, so x is a channel of its own.")
        return " ".join(["Each channel is weighted by its own noise.", *sentences])

    def mismatch(self, scan: Scan) -> str | None:
        scan = self.unfolded(scan)
        found = {name: own for name in self.channels if (own := channel_of(scan, name))}
        if not found and "" in self.paths:
            return "is not a curve with positions, but the model follows x and z along a path"
        if not found:
            return f"has none of the model's channels, which are {', '.join(self.channels)}"
        for name, own in found.items():
            stated = self.stated[name]
            for given, usual in ((own.unit, stated.z), (own.x_unit, stated.x)):
                if given and usual and not is_same_unit(given, usual):
                    return f"has its channel {name} in {given}, but the model has it in {usual}"
            if cause := self.channels[name].mismatch(Scan(own.z, own.x)):
                return f"has a channel, {name}, that {cause}"
        return None

    def check_layout(self, scans: list[Scan]) -> None:
        scans = [*map(self.unfolded, scans)]
        for name, own in self.channels.items():
            try:
                own.check_layout(curves_of(scans, name)[1])
            except ScanMismatchError as error:
                raise ScanMismatchError(f"Channel {name}: {error}") from error

    def prepare(self, parts: Parts) -> Prepared:
        scans = as_scans(parts)
        for row, scan in enumerate(scans):
            if cause := self.mismatch(scan):
                raise ScanMismatchError(f"Part {scan.part_id or row + 1} {cause}.")
        scans = [*map(self.unfolded, scans)]
        vectors = np.full((len(scans), sum(map(len, self.columns.values()))), np.nan)
        outside, spiked = {name: np.zeros(len(scans)) for name in self.channels}, []
        for name, level, noise in zip(self.channels, self.levels, self.noises, strict=True):
            (rows, curves), columns = curves_of(scans, name), self.columns[name]
            own = self.channels[name].prepare(curves)
            vectors[np.ix_(np.array(rows, int), columns)] = (own.vectors - level) / noise
            outside[name][rows] = own.outside
            spiked += [(rows[n], columns, (z - level) / noise) for n, z in own.unmasked.items()]
        unmasked = {row: vectors[row].copy() for row, _, _ in spiked}
        for row, columns, values in spiked:
            unmasked[row][columns] = values
        shares = np.array([*outside.values()])
        return Prepared(vectors, shares.max(axis=0), unmasked=unmasked, outside_by_channel=shares)

    def prepare_baseline(self, parts: Parts, progress: Progress) -> PreparedBaseline:
        return PreparedBaseline(Rows(self.prepare(parts).vectors, np.arange(len(parts))))

    def only(self, name: str, vectors: Array) -> Array:
        """(parts, features) to the vectors of one channel's own recipe."""
        place = list(self.channels).index(name)
        return np.asarray(vectors[:, self.columns[name]] * self.noises[place] + self.levels[place])

    def split(self, shapes: Array) -> dict[str, Array]:
        """(..., points) to each channel's values on its grid."""
        return {name: shapes[..., self.points[:, 1] == n] for n, name in enumerate(self.channels)}

    def heights(self, vectors: Array) -> Array:
        return np.hstack([own.heights(self.only(n, vectors)) for n, own in self.channels.items()])

    def curves(self, vectors: Array) -> Array:
        return np.hstack([own.curves(self.only(n, vectors)) for n, own in self.channels.items()])

    def lengths(self, vectors: Array) -> Array:
        return self.channels[self.timed].lengths(self.only(self.timed, vectors))

    def hidden_share(self, vectors: Array, weights: Array) -> Array:
        return np.asarray(self.hidden_shares(vectors, weights).max(axis=0))

    def hidden_shares(self, vectors: Array, weights: Array) -> Array:
        """(channels, parts): each as a share of its own channel, so that a missing one has 1."""
        shares = []
        for name, columns in self.columns.items():
            own = weights[columns] + 1e-300
            shares.append(self.channels[name].hidden_share(vectors[:, columns], own / own.sum()))
        return np.array(shares)

    def place(self, vector: Array, point: int) -> list[float]:
        return [float(each) for each in self.points[point]]

    def extent(self, marked: Array, point: int) -> float:
        owners = self.points[:, 1]
        inside, own = owners == owners[point], list(self.channels.values())[int(owners[point])]
        return own.extent(marked[inside], int(inside[:point].sum()))

    def state(self) -> tuple[dict[str, JsonValue], dict[str, Array]]:
        described: list[JsonValue] = []
        arrays = {name: getattr(self, name) for name in _SCALES}
        for n, (name, own) in enumerate(self.channels.items()):
            (recipe, its_arrays), stated = own.state(), self.stated[name]
            described.append({"name": name, "unit": stated.z, "x_unit": stated.x, "recipe": recipe})
            arrays |= {f"{n}.{key}": values for key, values in its_arrays.items()}
        options = self.options.model_dump(mode="json")
        return {"options": options, "channels": described, "paths": list(self.paths)}, arrays

    @classmethod
    def from_state(cls, plain: dict[str, Any], arrays: dict[str, Array]) -> Self:
        channels, stated = {}, {}
        for n, each in enumerate(plain["channels"]):
            own = {key.partition(".")[2]: v for key, v in arrays.items() if key.startswith(f"{n}.")}
            channels[each["name"]] = ProfileRecipe.from_state(each["recipe"], own)
            stated[each["name"]] = Units(each["x_unit"], each["unit"])
        options = RecipeOptions.model_validate(plain["options"])
        levels, noises, roundings = (arrays[name] for name in _SCALES)
        paths = TypeAdapter(list[str]).validate_python(plain.get("paths", []))
        return cls(options, channels, stated, levels, noises, roundings, paths)
