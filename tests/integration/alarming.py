"""A line whose parts vary along two straight sources, and can be made to shift."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache

import numpy as np

from tests.integration.harness import PATH, START, Bead, column
from tests.integration.trainers import post, rows
from varisource import VariationModel
from varisource.scoring.readings import Readings
from varisource.spc.watch.monitor import Monitor, MonitorState
from varisource_services.store import periods, streams, tables

_X = np.linspace(0, np.pi, 24)
_SOURCES = np.array([0.3 * np.sin(_X), 0.1 * np.sin(2 * _X)])
_RANDOM = np.random.default_rng(0)
GOOD = 1 + _RANDOM.normal(size=(1500, 2)) @ _SOURCES + _RANDOM.normal(0, 0.002, (1500, len(_X)))


@cache
def fitted():
    return VariationModel(2, "pca", unit="mm").fit(GOOD[-500:])


@dataclass
class Line:
    bead: Bead
    sent: int = 0

    @classmethod
    def on(cls, bead):
        """With an active model, and no scans."""
        line = cls(bead)
        line.promote_a_model()
        return line

    def promote_a_model(self):
        model = self.bead.http.post(f"{PATH}/models", content=fitted().to_bytes()).json()["id"]
        post(self.bead, f"/models/{model}/promote")

    def step(self, sigmas):
        """Up source 1."""
        way = np.sign(np.diff(fitted().transform([GOOD[0], GOOD[0] + _SOURCES[0]])[:, 0]))
        return sigmas * way * _SOURCES[0]

    def messages(self, count, shift=0, extra=0, **changes):
        """Part p<n> is the nth that is sent, n minutes after START."""
        heights = GOOD[self.sent : self.sent + count] + self.step(shift) + extra
        numbered = enumerate(heights.tolist(), self.sent + 1)
        self.sent += count
        return [
            {"part_id": f"p{n}", "measured_at": (START + timedelta(minutes=n)).isoformat(), "z": z}
            | changes
            for n, z in numbered
        ]

    def send(self, count, history=False, **changes):
        return self.bead.send(self.messages(count, **changes), history=history)

    def alarms(self, **query):
        return self.bead.items("/alarms", **query)


def events_queued(bead):
    return column(rows(bead.database, tables.deliveries), "event")


def readings_of(parts):
    names = ("sequence", "coordinates", "residual", "local", "missing", "part_id", "tags")
    limits = np.array(column(parts, "residual_limit"), dtype=float)
    return Readings(*(np.array(column(parts, name)) for name in names), limits)


def assert_charts_equal_a_replay(line):
    """In one pass over the stored scores."""
    parts = line.bead.items("/parts", limit=1000)
    state, _ = Monitor(fitted().limits_, [1, 2]).advance(MonitorState(), readings_of(parts))
    with line.bead.database.read() as connection:
        stored = periods.current_period(connection, streams.get(connection, "bead").id).state
    assert MonitorState.model_validate(stored) == state
