"""The columns and rows of an export. Each piece is read in a short transaction of its own."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self, TypeAlias

from varisource.report.score_table import spreadsheet_text
from varisource.scoring.assessment import COLUMNS
from varisource.scoring.statistics import adjusted_name, source_name
from varisource.spc.verdicts import column_of, in_words
from varisource_schemas.charts import ControlLimits
from varisource_schemas.parts import Pose, Spot, StoredScan
from varisource_schemas.tags import TagValue
from varisource_services.errors import ServiceError
from varisource_services.exports.quantities import Quantities
from varisource_services.scoring import Scorers
from varisource_services.store import models, parts, periods, tags
from varisource_services.store.database import Database
from varisource_services.store.parts import PartFilter, Search
from varisource_services.store.periods import Period
from varisource_services.store.queries import pieces
from varisource_services.store.streams import StreamState

Row: TypeAlias = list[TagValue | datetime | None]

PIECE_SCANS = 2_000
MAX_TAG_COLUMNS = 1_000
_TYPES_PER_TAG = 4
_LEADING = {"part_id": str, "measured_at": datetime, "sequence": int, "history": bool}
_TRAILING = dict.fromkeys(COLUMNS, float) | {"flag": bool, "reason": str, "model": int}
_APPLIED = {"t2_limit": "t2", "residual_limit": "residual"}
_JUDGED = {"verdict": str, "verdict_reasons": str, "rules": int}
_OF_SURFACES = {
    f"{whole}_{name}": (whole, name)
    for whole, kind in (("pose", Pose), ("spot", Spot))
    for name in kind.model_fields
}


@dataclass(frozen=True)
class PartTable:
    """One row per scan that was stored when the export began."""

    database: Database
    stream: StreamState
    model: int | None
    search: Search
    tag_types: Mapping[str, type]
    sources: list[int]
    periods: Sequence[Period]
    own_limits: Mapping[int, ControlLimits]  # by model
    quantities: Quantities
    source_names: Mapping[int, str]  # those that a person has given

    @classmethod
    def plan(
        cls, database: Database, scorers: Scorers, stream: StreamState, only: PartFilter
    ) -> Self:
        """A first pass finds the columns, since both formats name them before any row."""
        with database.read() as connection:
            search = Search.plan(connection, stream, only)
        seen: dict[str, set[type]] = defaultdict(set)
        model_ids = {only.model or stream.active_model}
        for span in pieces(search.span, PIECE_SCANS):
            with database.read() as connection:
                if not (found := search.within(connection, span, len(span))):
                    continue
                enough = _TYPES_PER_TAG * MAX_TAG_COLUMNS + 1
                for name, kind in tags.types_among(connection, stream.id, found, enough):
                    seen[name].add(kind)
                if not only.model:
                    model_ids |= parts.shown_models(connection, stream, found)
            if len(seen) > MAX_TAG_COLUMNS:
                raise ServiceError(
                    f"These parts have more than {MAX_TAG_COLUMNS:,} different tag names, and "
                    "each needs a column. Export fewer at a time."
                )
        with database.read() as connection:
            versions = [models.get(connection, stream.id, each) for each in model_ids if each]
            every = periods.of_stream(connection, stream.id)
            given = models.given_names(connection, stream.id)
        sources = sorted({source.number for version in versions for source in version.sources})
        tag_types = {name: _common_type(seen[name]) for name in sorted(seen)}
        own_limits = {version.id: version.limits for version in versions}
        added = Quantities(database, scorers, stream), {n: given[n] for n in sources if n in given}
        return cls(
            database, stream, only.model, search, tag_types, sources, every, own_limits, *added
        )

    @property
    def columns(self) -> dict[str, type]:
        specified = dict.fromkeys(map(column_of, self.quantities.names), float)
        headings = _headings(self.tag_types, [*self._places, *specified])
        tagged = dict(zip(headings, self.tag_types.values(), strict=True))
        sources = dict.fromkeys(map(source_name, self.sources), float)
        last = [*self._places, *_APPLIED, *map(adjusted_name, self._adjusted_sources)]
        types = {name: bool if name == "spot_hole" else float for name in last}
        columns = _LEADING | tagged | sources | _TRAILING | types | _JUDGED | specified
        for number, name in self.source_names.items():
            taken = set(map(_as_read, columns))
            while _is_taken(name, taken):
                name = f"{name} ({source_name(number)})"
            columns[name] = float
        return columns

    @cached_property
    def _adjusted_sources(self) -> list[int]:
        used = [each.limits for each in self.periods if each.model_id in self.own_limits]
        adjusting = any(each.adjusted_for for each in (*used, *self.own_limits.values()))
        return self.sources if adjusting else []

    @property
    def _places(self) -> Mapping[str, tuple[str, str]]:
        return _OF_SURFACES if self.stream.settings.kind == "surface" else {}

    def pieces(self) -> Iterator[list[Row]]:
        for span in pieces(self.search.span, PIECE_SCANS):
            with self.database.read() as connection:
                found = self.search.within(connection, span, len(span))
                stored = parts.load(connection, self.stream, found, self.model)
            if stored:
                yield list(map(self._row, stored, self.quantities.of(stored)))

    def _row(self, scan: StoredScan, quantities: Sequence[float | None]) -> Row:
        coordinates = dict(enumerate(scan.coordinates or (), 1))
        adjusted = dict(enumerate(scan.adjusted or scan.coordinates or (), 1))
        return [
            *(getattr(scan, name) for name in _LEADING),
            *(_cell(scan.tags.get(name), kind) for name, kind in self.tag_types.items()),
            *map(coordinates.get, self.sources),
            *(getattr(scan, name) for name in _TRAILING),
            *(getattr(getattr(scan, whole), name, None) for whole, name in self._places.values()),
            *self._applied(scan),
            *map(adjusted.get, self._adjusted_sources),
            *(scan.verdict, in_words(scan.verdict_reasons), scan.rules, *quantities),
            *map(coordinates.get, self.source_names),
        ]

    def _applied(self, scan: StoredScan) -> list[float | None]:
        """A score holds only those that differ from the limits as they stand."""
        if not (scan.model and scan.coordinates):
            return [None] * len(_APPLIED)
        period = periods.judge_of(self.periods, scan.sequence, scan.model)
        plain = period.limits if period else self.own_limits.get(scan.model)
        return [getattr(scan, own) or getattr(plain, name, None) for own, name in _APPLIED.items()]


def _common_type(types: set[type]) -> type:
    if len(types) == 1:
        return next(iter(types))
    return float if types == {int, float} else str


def _cell(value: TagValue | None, kind: type) -> TagValue | None:
    return json.dumps(value) if kind is str and not isinstance(value, str | None) else value


def _as_read(name: str) -> str:
    return str(spreadsheet_text(name)).casefold()


def _is_taken(name: str, taken: Collection[str]) -> bool:
    return _as_read(name) in taken or bool(re.fullmatch(r"(source|adjusted)_\d+", _as_read(name)))


def _headings(names: Collection[str], others: Collection[str]) -> list[str]:
    """A tag keeps its name unless a reader could take it for another column's."""
    taken, headings = {*_LEADING, *_TRAILING, *_APPLIED, *_JUDGED, *map(_as_read, others)}, {}
    # Those that already start with tag_ choose first, so that none has to make way.
    for name in sorted(names, key=lambda name: not name.startswith("tag_")):
        heading = name
        while _is_taken(heading, taken):
            heading = f"tag_{heading}"
        taken.add(_as_read(heading))
        headings[name] = heading
    return [headings[name] for name in names]
