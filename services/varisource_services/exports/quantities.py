"""Each part's value for the specifications that a stream has now."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic_core import from_json

from varisource.scans import Array
from varisource.spc import features
from varisource_schemas.capability import Specification
from varisource_services.scoring import Scorers
from varisource_services.store import columns, raw, rules, specifications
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

    def of(self, stored: Mapping[str, pa.Array], coordinates: pa.Array) -> list[pa.Array]:
        """For the columns of `parts.load_columns`, in the order of `names`."""
        if not self.names:
            return []
        sequences = stored["sequence"].to_numpy()
        models, versions = (stored[name].fill_null(0).to_numpy() for name in ("model", "rules"))
        judged = from_json(f"[{','.join(stored['quantities'].fill_null('{}').to_pylist())}]")
        values = {name: np.full(len(sequences), np.nan) for name in self.names}
        for model, version in set(zip(models.tolist(), versions.tolist(), strict=True)):
            own = np.flatnonzero((models == model) & (versions == version))
            for name, each in self._kept.items():
                if name in self._alike(version):
                    values[name][own] = [judged[at].get(name) for at in own.tolist()]
                elif each.model_id == model and each.definition.source:
                    values[name][own] = columns.nth(coordinates, each.definition.source).take(own)
            if self._stream.settings.kind == "profile":
                self._measure(model or self._stream.active_model, version, sequences, own, values)
        return [pa.array(each, mask=~np.isfinite(each)) for each in values.values()]

    def _alike_in(self, version: int) -> set[str]:
        """The names that stood for the same quantity in this version of the rules."""
        if not version:
            return set()
        with self._database.read() as connection:
            then = rules.get(connection, self._stream.id, version).specifications
        return {n for n, k in self._kept.items() if n in then and _is_alike(then[n], k.definition)}

    def _measure(
        self,
        model_id: int | None,
        version: int,
        sequences: NDArray[np.int64],
        own: NDArray[np.intp],
        values: Mapping[str, Array],
    ) -> None:
        """Fill in `values` at the places `own`. `sequences` ascend."""
        new = {n: k.definition for n, k in self._kept.items() if n not in self._alike(version)}
        if not (model_id and new):
            return
        model = self._scorers(model_id).model
        new = {
            n: each for n, each in new.items() if not (each.source or features.fault(model, each))
        }
        for some in pieces(sequences[own].tolist(), _SCANS_AT_ONCE) if new else ():
            with self._database.read() as connection:
                scans = raw.load(self._database, connection, self._stream, some)
            found = features.measure(model, list(new.values()), scans.values())
            for at, name in enumerate(new) if scans else ():
                values[name][np.searchsorted(sequences, list(scans))] = found[:, at]


def _is_alike(one: Specification, other: Specification) -> bool:
    """The value of a deviation, a window or an envelope depends on its limits."""
    if one.quantity in ("deviation", "window", "envelope"):
        return one == other
    return one.label == other.label
