"""A part type under its sensor: scans of it, with the truth about each."""

from dataclasses import dataclass

import numpy as np

from varisource.prepare.surfaces.geometry import motion, turns
from varisource.scans import Array, Scan
from varisource.simulate.surface_family.bodies import Body, Cause
from varisource.simulate.surface_family.faults import Fault, FaultKind, PlantedFault, bend, press
from varisource.simulate.surface_family.sensor import Sensor
from varisource_schemas.views import Cloud

OFFSET_MM = 10.0  # of a part that is put down any way round


@dataclass(frozen=True)
class ScannedParts:
    scans: list[Scan]
    sources: Array  # (parts, causes), in σ
    placements: Array  # (parts, 3): x and y in mm, and the turn in radians
    faults: list[PlantedFault]  # one for each part, or none


@dataclass(frozen=True, eq=False)
class DrawnPart:
    """`scatter` is the σ of a nearly fixtured part's place and turn, in mm and degrees.

    Without it, parts are put down any way round.
    """

    body: Body
    causes: tuple[Cause, ...]
    sensor: Sensor
    scatter: tuple[float, float] | None = None

    @property
    def n_sources(self) -> int:
        return len(self.causes)

    @property
    def nominal(self) -> Cloud:
        return Cloud(self.body.vertices, 1e-3, faces=self.body.faces)

    @property
    def faults(self) -> tuple[FaultKind, ...]:
        """The kinds that it can have."""
        common: tuple[FaultKind, ...] = "dent", "cut", "hole", "burr", "bend"
        return (*common, "thread") if self.body.kind == "threaded" else common

    def sample(self, n_parts: int, seed: int = 0, fault: Fault | None = None) -> ScannedParts:
        """A seed gives the same sources and placements with a fault as without."""
        rng = np.random.default_rng(seed)
        sources = rng.normal(size=(n_parts, self.n_sources))
        return self.measure(sources, self.place(n_parts, rng), rng, fault)

    def place(self, n_parts: int, rng: np.random.Generator) -> Array:
        if self.scatter is None:
            return rng.uniform(-1, 1, (n_parts, 3)) * [OFFSET_MM, OFFSET_MM, np.pi]
        offset, turn = self.scatter
        return rng.normal(0, [offset, offset, np.radians(turn)], (n_parts, 3))

    def measure(
        self,
        sources: Array,
        placements: Array,
        rng: np.random.Generator,
        fault: Fault | None = None,
    ) -> ScannedParts:
        scans, faults = [], []
        for own, (x, y, turn) in zip(sources, placements, strict=True):
            vertices = self.body.shaped(self.causes, own)
            if fault and fault.kind == "bend":
                vertices, planted = bend(fault, vertices, self.sensor, rng)
                faults.append(planted)
            placement = motion(turns(np.array([turn]))[0], np.array([x, y, 0]))
            hits = self.sensor.cast(vertices, self.body.faces, placement)
            outward = np.zeros(len(hits.pixels))
            if fault and fault.kind != "bend":
                outward, planted = press(fault, self.body, hits, self.sensor, rng)
                faults.append(planted)
            scans.append(Scan(views=(self.sensor.read(hits, outward, rng),)))
        return ScannedParts(scans, sources, placements, faults)
