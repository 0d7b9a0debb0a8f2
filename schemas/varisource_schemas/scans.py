"""Scans on their way in, and what became of each."""

import math
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from varisource_schemas.base import Reply, StrictRequest, Time, known_time, storable
from varisource_schemas.parts import Score
from varisource_schemas.rejections import Refusal
from varisource_schemas.sizes import (
    MAX_CHANNEL_NAME_LENGTH,
    MAX_CHANNELS,
    MAX_PART_ID_LENGTH,
    MAX_POINTS,
)
from varisource_schemas.streams import StreamName, Unit
from varisource_schemas.tags import Tags
from varisource_schemas.verdicts import Verdict

VERSION = 1

Status = Literal["scored", "waiting", "duplicate", "rejected"]
Position = Annotated[float, Field(allow_inf_nan=False)]
PartId = Annotated[
    str,
    Field(min_length=1, max_length=MAX_PART_ID_LENGTH),
    AfterValidator(storable),
    BeforeValidator(lambda part_id: str(part_id) if type(part_id) is int else part_id),
]


def _readable(version: object) -> int:
    """1.0 will do, since some languages write every number so."""
    if type(version) not in (int, float):
        raise ValueError(f"must be the number {VERSION}")
    if version != VERSION:
        raise ValueError(
            f"this varisource reads only version {VERSION}. Upgrade it, or send that version"
        )
    return VERSION


class MessageFields(StrictRequest):
    version: Annotated[int, BeforeValidator(_readable)] = Field(
        default=VERSION, json_schema_extra={"const": VERSION}
    )
    stream: StreamName | None = Field(
        default=None, description="On Kafka, the record's key names the stream unless this does."
    )
    part_id: PartId = Field(examples=["A17/0042"])


class PartFields(MessageFields):
    """What profiles and surfaces share."""

    measured_at: Annotated[Time | None, AfterValidator(known_time)] = Field(
        description="ISO 8601. With no zone, it is read in the stream's. Null if it isn't known."
    )
    tags: Tags = Field(default_factory=dict)
    history: bool = Field(
        default=False, description="An old scan: stored and scored, but kept off the charts."
    )


class Spacing(StrictRequest):
    """Positions in even steps."""

    x0: Position | None = Field(default=None, description="The first position; 0 by default.")
    dx: Position | None = Field(default=None, description="The step between positions.")

    def _check_positions(self, heights: int, positions: int | None) -> None:
        if positions is not None and (self.x0, self.dx) != (None, None):
            raise ValueError("give either x, or x0 and dx")
        if positions is not None and positions != heights:
            raise ValueError(f"x has {positions} values but z has {heights}")
        if self.dx == 0 or (self.x0 is not None and self.dx is None):
            raise ValueError("dx must be given, and not 0")
        if self.dx and not math.isfinite((self.x0 or 0) + self.dx * heights):
            raise ValueError("dx is too large")


class ArrayLayout(StrictRequest):
    name: Literal["z", "x"]
    type: Literal["float32", "float64"] = Field(description="IEEE 754, little-endian.")
    shape: tuple[Annotated[int, Field(ge=1, le=MAX_POINTS)]] = Field(examples=[[200]], strict=False)


Heights = Annotated[list[float | None], Field(max_length=MAX_POINTS, fail_fast=True)]
Positions = Annotated[list[Position], Field(max_length=MAX_POINTS, fail_fast=True)]
Arrays = Annotated[list[ArrayLayout], Field(max_length=2, fail_fast=True)]


def _lengths(arrays: list[ArrayLayout]) -> tuple[int, int | None]:
    """Of z and of x."""
    points = {array.name: array.shape[0] for array in arrays}
    if "z" not in points or len(points) != len(arrays):
        raise ValueError("arrays must name z once, and x at most once")
    return points["z"], points.get("x")


class ChannelFields(Spacing):
    unit: Unit = Field(default="", description="Of z, such as kN.")
    x_unit: Unit = ""


class ChannelMessage(ChannelFields):
    """Without `x` or `dx`, it has the scan's `x0` and `dx`, or else the sample numbers."""

    z: Heights = Field(description="Null is a dropout. With no values, the channel is missing.")
    x: Positions | None = None

    @model_validator(mode="after")
    def _positions_match_heights(self) -> Self:
        self._check_positions(len(self.z), None if self.x is None else len(self.x))
        return self


class ChannelHeader(ChannelFields):
    arrays: Arrays = Field(description="In the order of their bytes.")

    @model_validator(mode="after")
    def _positions_match_heights(self) -> Self:
        self._check_positions(*_lengths(self.arrays))
        return self


def _plain_name(name: str) -> str:
    if name != name.strip() or any(unicodedata.category(char) == "Cc" for char in name):
        raise ValueError("must not start or end with a space, or hold a control character")
    return storable(name)


def _present(channels: object) -> object:
    """A null channel is missing. Pydantic would count the others only after it has checked each."""
    if isinstance(channels, dict):
        channels = {name: each for name, each in channels.items() if each is not None}
        if len(channels) > MAX_CHANNELS:
            raise ValueError(f"must be at most {MAX_CHANNELS}")
    return channels


ChannelName = Annotated[
    str, Field(min_length=1, max_length=MAX_CHANNEL_NAME_LENGTH), AfterValidator(_plain_name)
]


class ScanFields(Spacing, PartFields):
    """What a profile's JSON message and the header of its binary one share."""

    def _check_channels(self, points: dict[str, int], own: list[str]) -> None:
        """`own` names the fields that hold readings outside the channels."""
        if own:
            raise ValueError(f"give either {own[0]} or channels. Each channel has its own {own[0]}")
        first: dict[str, str] = {}
        for name in points:
            if (other := first.setdefault(name.casefold(), name)) != name:
                raise ValueError(
                    f"channels: {other!r} and {name!r} differ only in case. Rename one"
                )
        if not (total := sum(points.values())):
            raise ValueError("channels: at least one must have readings")
        if total > MAX_POINTS:
            raise ValueError(
                f"channels: have {total:,} points together, and the limit is {MAX_POINTS:,}. "
                "Crop or thin them"
            )
        self._check_positions(max(points.values()), None)


def _either(*fields: str) -> ConfigDict:
    return ConfigDict(json_schema_extra={"anyOf": [{"required": [name]} for name in fields]})


class ScanMessage(ScanFields):
    """One profile, or several channels. Without `x` or `dx`, positions are the sample numbers."""

    model_config = _either("z", "channels")

    z: Annotated[Heights, Field(min_length=1)] | None = Field(
        default=None, description="Heights. Null is a dropout, and a short list is a short curve."
    )
    x: Positions | None = None
    channels: Annotated[dict[ChannelName, ChannelMessage], BeforeValidator(_present)] | None = (
        Field(default=None, description="Curves by name, in place of `z` and `x`.")
    )

    @model_validator(mode="after")
    def _positions_match_heights(self) -> Self:
        if self.channels is not None:
            own = [name for name in ("z", "x") if getattr(self, name) is not None]
            self._check_channels({name: len(each.z) for name, each in self.channels.items()}, own)
        elif self.z is None:
            raise ValueError("z: Field required, unless the scan has channels")
        else:
            self._check_positions(len(self.z), None if self.x is None else len(self.x))
        return self


class BinaryHeader(ScanFields):
    """The JSON at the start of a binary message. The arrays follow it, with no gaps."""

    model_config = _either("arrays", "channels")

    arrays: Arrays = Field(default=[], description="In the order of their bytes.")
    channels: Annotated[dict[ChannelName, ChannelHeader], BeforeValidator(_present)] | None = Field(
        default=None, description="In place of `arrays`. Their bytes follow in this order."
    )
    compression: Literal["gzip"] | None = Field(default=None, description="Of the arrays, as one.")

    @model_validator(mode="after")
    def _positions_match_heights(self) -> Self:
        if self.channels is None:
            self._check_positions(*_lengths(self.arrays))
        else:
            points = {name: _lengths(each.arrays)[0] for name, each in self.channels.items()}
            self._check_channels(points, ["arrays"] if self.arrays else [])
        return self


class Outcome(Reply):
    """What became of one scan. It is on disk by the time this is sent."""

    status: Status = Field(
        description="waiting: stored, and scored when the stream gets its model. duplicate: this "
        "measurement was stored before. rejected: kept as a rejection."
    )
    verdict: Verdict = Field(
        default="none",
        description="Its score's, or none if it waits or is rejected. Let only `pass` through.",
    )
    part_id: str | None = Field(description="Null where a malformed scan has no readable id.")
    stream: str | None = Field(
        default=None, description="From a station: the stream that has the scan, or that scored it."
    )
    sequence: int | None = Field(default=None, description="The stored scan's place in order.")
    score: Score | None = Field(default=None, description="A duplicate has the first one's.")
    rejection: Refusal | None = None
    retagged: bool = Field(default=False, description="A duplicate's new tags were taken.")

    @classmethod
    def of(cls, status: Status, part_id: str | None, score: Score | None, **more: Any) -> Self:
        verdict = score.verdict if score else "none"
        return cls(status=status, verdict=verdict, part_id=part_id, score=score, **more)
