"""The columns and rows of an export. Each piece is read in a short transaction of its own."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from varisource.report.score_table import spreadsheet_text
from varisource.scoring.assessment import COLUMNS
from varisource.scoring.statistics import adjusted_name, source_name
from varisource.spc.verdicts import column_of, in_words
from varisource_schemas.charts import ControlLimits
from varisource_schemas.parts import Pose, Spot
from varisource_schemas.verdicts import NO_SCORE, Judgement
from varisource_services.errors import ServiceError
from varisource_services.exports.quantities import Quantities
from varisource_services.exports.turns import giving_way, turn
from varisource_services.scoring import Scorers
from varisource_services.store import models, parts, periods, tags
from varisource_services.store.columns import in_order_of, nth, number_lists
from varisource_services.store.database import Database
from varisource_services.store.parts import PartFilter, Search
from varisource_services.store.periods import Period
from varisource_services.store.queries import pieces
from varisource_services.store.streams import StreamState

PIECE_SCANS = 10_000
_PIECE_CELLS = 500_000  # with many tags, a piece has fewer scans
MAX_TAG_COLUMNS = 1_000
_TYPES_PER_TAG = 4
_LEADING = {"part_id": str, "measured_at": datetime, "sequence": int, "history": bool}
_TRAILING = dict.fromkeys(COLUMNS, float) | {"flag": bool, "reason": str, "model": int}
_APPLIED = {"t2_limit": "t2", "residual_limit": "residual"}
_JUDGED = {"verdict": str, "verdict_reasons": str, "rules": int}
_WHOLES: Mapping[str, type[Pose | Spot]] = {"pose": Pose, "spot": Spot}
_OF_SURFACES = [f"{whole}_{name}" for whole, kind in _WHOLES.items() for name in kind.model_fields]
_ARROW_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    bytes: pa.binary(),
    datetime: pa.timestamp("us", "UTC"),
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
        for span in giving_way(database, pieces(search.span, PIECE_SCANS)):
            with turn, database.read() as connection:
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

    @cached_property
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

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: _ARROW_TYPES[kind] for name, kind in self.columns.items()})

    @cached_property
    def _adjusted_sources(self) -> list[int]:
        used = [each.limits for each in self.periods if each.model_id in self.own_limits]
        adjusting = any(each.adjusted_for for each in (*used, *self.own_limits.values()))
        return self.sources if adjusting else []

    @property
    def _places(self) -> Sequence[str]:
        return _OF_SURFACES if self.stream.settings.kind == "surface" else ()

    def pieces(self, as_sent: bool = False) -> Iterator[pa.RecordBatch]:
        """With `as_sent`, a tag that has fractions comes as bytes, so that 180 stays 180."""
        kinds = {n: bytes if as_sent and k is float else k for n, k in self.tag_types.items()}
        size = min(PIECE_SCANS, _PIECE_CELLS // len(self.columns))
        for span in giving_way(self.database, pieces(self.search.span, size)):
            with turn, self.database.read() as connection:
                if not (found := self.search.within(connection, span, len(span))):
                    continue
                stored = parts.load_columns(connection, self.stream, found, self.model)
                tagged = tags.load_columns(connection, self.stream.id, found)
            if len(stored["sequence"]):  # none, once the stream is deleted
                yield pa.record_batch(self._arrays(stored, tagged, kinds), names=list(self.columns))

    def _arrays(
        self, stored: Mapping[str, pa.Array], tagged: pa.RecordBatch, kinds: Mapping[str, type]
    ) -> list[pa.Array]:
        coordinates = number_lists(stored["coordinates"])
        adjusted = number_lists(pc.coalesce(stored["adjusted"], stored["coordinates"]))
        return [
            *(stored[name].cast(_ARROW_TYPES[kind]) for name, kind in _LEADING.items()),
            *(_tag(tagged, stored["sequence"], *each) for each in kinds.items()),
            *(nth(coordinates, number) for number in self.sources),
            *(stored[name] for name in _TRAILING),
            *(_pose_and_spot(stored) if self._places else ()),
            *self._applied(stored),
            *(nth(adjusted, number) for number in self._adjusted_sources),
            *(stored["verdict"].fill_null("none"), _verdict_reasons(stored), stored["rules"]),
            *self.quantities.of(stored, coordinates),
            *(nth(coordinates, number) for number in self.source_names),
        ]

    def _applied(self, stored: Mapping[str, pa.Array]) -> Iterator[pa.Array]:
        """A score holds only those that differ from the limits as they stand."""
        sequences = stored["sequence"].to_numpy()
        scored_by = pc.if_else(stored["coordinates"].is_valid(), stored["model"], 0).to_numpy()
        begun = np.searchsorted([each.first_sequence for each in self.periods], sequences, "right")
        starts = np.r_[True, (np.diff(scored_by) != 0) | (np.diff(begun) != 0)]
        plain = []  # for each run of scans with one model and one period
        for sequence, model in np.c_[sequences, scored_by][starts].tolist():
            period = periods.judge_of(self.periods, sequence, model)
            plain.append(period.limits if period else self.own_limits.get(model))
        for own, name in _APPLIED.items():
            usual = pa.array([getattr(each, name, None) for each in plain], pa.float64())
            applied = pc.coalesce(stored[own], usual.take(starts.cumsum() - 1))
            yield pc.if_else(scored_by > 0, applied, None)


def _tag(tagged: pa.RecordBatch, sequences: pa.Array, name: str, kind: type) -> pa.Array:
    """One whose type has changed since the first pass stays text, which only CSV can take."""
    own = in_order_of(tagged.filter(pc.equal(tagged["name"], name)), sequences)
    is_truth = pc.is_in(own["value"].drop_null(), pa.array(["true", "false"]))
    if not (pc.any(own["is_text"]).as_py() or (kind is bool and is_truth.false_count)):
        with suppress(pa.ArrowInvalid):
            return own["value"].cast(_ARROW_TYPES[kind])
    return own["value"]


def _pose_and_spot(stored: Mapping[str, pa.Array]) -> Iterator[pa.Array]:
    for whole, kind in _WHOLES.items():
        found = [text and kind.model_validate_json(text) for text in stored[whole].to_pylist()]
        for name in kind.model_fields:
            values = [getattr(each, name, None) for each in found]
            yield pa.array(values, pa.bool_() if name == "hole" else pa.float64())


def _verdict_reasons(stored: Mapping[str, pa.Array]) -> pa.Array:
    distinct = stored["verdict_reasons"].fill_null("null").dictionary_encode()
    words = [
        in_words(Judgement.model_validate_json(f'{{"verdict_reasons":{text}}}').verdict_reasons)
        for text in distinct.dictionary.to_pylist()
    ]
    worded = pa.array(words, pa.string()).take(distinct.indices)
    return pc.if_else(stored["model"].is_valid(), worded, NO_SCORE.message)


def _common_type(types: set[type]) -> type:
    if len(types) == 1:
        return next(iter(types))
    return float if types == {int, float} else str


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
