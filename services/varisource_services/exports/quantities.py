"""Each part's value for the specifications that a stream has now."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

from varisource.spc import features
from varisource_schemas.capability import Specification
from varisource_schemas.parts import StoredScan
from varisource_services.scoring import Scorers
from varisource_services.store import raw, rules, specifications
from varisource_services.store.database import Database
from varisource_services.store.queries import pieces
from varisource_services.store.streams import StreamState

_SCANS_AT_ONCE = 50


class Quantities:
    """A value is the one that the part was judged on. A curve from before its specification is
    measured now, which for a surface would take too long."""

    def __init__(self, database: Database, scorers: Scorers, stream: StreamState) -> None:
        self._database, self._scorers, self._stream = database, scorers, stream
        with database.read() as connection:
            self._kept = specifications.of_stream(connection, stream.id)
        self.names = list(self._kept)
        self._alike = cache(self._alike_in)

    def of(self, stored: Sequence[StoredScan]) -> list[list[float | None]]:
        """For each scan, in the order of `names`."""
        values = {scan.sequence: self._known(scan) for scan in stored}
        if self._stream.settings.kind == "profile":
            for model, version in {(scan.model, scan.rules) for scan in stored}:
                own = [s.sequence for s in stored if (s.model, s.rules) == (model, version)]
                self._measure(model or self._stream.active_model, version, own, values)
        return [list(map(values[scan.sequence].get, self.names)) for scan in stored]

    def _known(self, scan: StoredScan) -> dict[str, float | None]:
        coordinates = dict(enumerate(scan.coordinates or (), 1))
        on_sources = {
            name: coordinates.get(each.definition.source or 0)
            for name, each in self._kept.items()
            if each.model_id and each.model_id == scan.model
        }
        return on_sources | {n: (scan.quantities or {}).get(n) for n in self._alike(scan.rules)}

    def _alike_in(self, version: int | None) -> set[str]:
        """The names that stood for the same quantity in this version of the rules."""
        if version is None:
            return set()
        with self._database.read() as connection:
            then = rules.get(connection, self._stream.id, version).specifications
        return {n for n, k in self._kept.items() if n in then and _is_alike(then[n], k.definition)}

    def _measure(
        self,
        model_id: int | None,
        version: int | None,
        sequences: Sequence[int],
        values: Mapping[int, dict[str, float | None]],
    ) -> None:
        new = {n: k.definition for n, k in self._kept.items() if n not in self._alike(version)}
        if not (model_id and new):
            return
        model = self._scorers(model_id).model
        new = {
            n: each for n, each in new.items() if not (each.source or features.fault(model, each))
        }
        for some in pieces(sequences, _SCANS_AT_ONCE) if new else ():
            with self._database.read() as connection:
                scans = raw.load(self._database, connection, self._stream, some)
            found = features.measure(model, list(new.values()), scans.values())
            for sequence, row in zip(scans, found.tolist(), strict=True):
                pairs = zip(new, row, strict=True)
                values[sequence].update({name: each for name, each in pairs if math.isfinite(each)})


def _is_alike(one: Specification, other: Specification) -> bool:
    """The value of a deviation, a window or an envelope depends on its limits."""
    if one.quantity in ("deviation", "window", "envelope"):
        return one == other
    return one.label == other.label
