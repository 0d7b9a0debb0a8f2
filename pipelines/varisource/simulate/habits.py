"""Healthy lines: each has a habit in one or two sources, and the tag that a plant would log."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from varisource.scans import Array, Scan
from varisource.simulate.family import DrawnShape

Habit = Callable[[int, int, np.random.Generator], tuple[Array, str, Array]]
"""From the numbers of parts and of sources: offsets (parts, sources) in σ, a tag, its values."""


def _runs(count: int, shortest: float, longest: float, rng: np.random.Generator) -> Array:
    """(count,): the number of each part's run."""
    lengths = rng.integers(round(shortest), round(longest) + 1, int(count / shortest) + 2)
    return np.repeat(np.arange(len(lengths)), lengths)[:count]


def _lots(count: int, sources: int, rng: np.random.Generator) -> tuple[Array, str, Array]:
    lots = _runs(count, 100, 300, rng)
    return rng.normal(size=(lots[-1] + 1, sources))[lots], "lot", np.char.add("L", lots.astype(str))


def _wear(count: int, sources: int, rng: np.random.Generator) -> tuple[Array, str, Array]:
    life, signs = rng.uniform(200, 500), rng.choice([-1, 1], sources)
    tools = _runs(count, 0.85 * life, 1.15 * life, rng)
    ages = np.arange(count) - np.searchsorted(tools, tools)
    return np.outer(3 * (ages / life - 0.5), signs), "tool_age", ages


def _cavities(count: int, sources: int, rng: np.random.Generator) -> tuple[Array, str, Array]:
    levels = rng.uniform(size=(rng.integers(4, 17), sources))
    levels = (levels - levels.mean(axis=0)) / np.ptp(levels, axis=0) * rng.uniform(3, 10, sources)
    cavities = np.arange(count) % len(levels)
    return levels[cavities], "cavity", cavities + 1


def _weather(count: int, sources: int, rng: np.random.Generator) -> tuple[Array, str, Array]:
    """A day has 300 to 1,000 parts, and the wander forgets within about two days."""
    day = rng.uniform(300, 1000)
    memory = np.exp(-1 / (2 * day))
    steps = rng.normal(0, np.sqrt(1 - memory**2), count)
    steps[0] = rng.normal()
    degrees = 3 * np.sin(2 * np.pi * np.arange(count) / day) + 2 * lfilter([1], [1, -memory], steps)
    logged = np.round(21 + degrees + rng.normal(0, 0.1, count), 1)
    return np.outer(degrees / 3, rng.choice([-1, 1], sources)), "temperature", logged


def _part_numbers(count: int, sources: int, rng: np.random.Generator) -> tuple[Array, str, Array]:
    """Each round makes them all, in any order."""
    kinds, runs = int(rng.integers(2, 6)), _runs(count, 100, 300, rng)
    levels = rng.uniform(size=(kinds, sources))
    levels = (levels - levels.mean(axis=0)) / np.ptp(levels, axis=0) * rng.uniform(4, 10, sources)
    made = np.concatenate([rng.permutation(kinds) for _ in range(runs[-1] // kinds + 1)])[runs]
    return levels[made], "part_number", np.array(list("ABCDE"))[made]


HABITS: dict[str, Habit] = {
    "lots": _lots,
    "wear": _wear,
    "cavities": _cavities,
    "weather": _weather,
    "part numbers": _part_numbers,
}


@dataclass(frozen=True)
class HealthyLine:
    """A long run, of which any stretch can be scanned."""

    shape: DrawnShape
    offsets: Array  # (parts, sources), in σ from part to part
    tag: str
    values: Array  # (parts,)
    seed: int

    def scans(self, rows: range, trial: int = 0, moves: Array | float = 0) -> list[Scan]:
        """`moves` are added to the sources."""
        rng = np.random.default_rng([self.seed, trial, rows.start])
        sources = self.shape.draw_sources(len(rows), rng) + self.offsets[rows] + moves
        tags = ({self.tag: value} for value in self.values[rows].tolist())
        table, x = self.shape.measure(sources, rng).scans, self.shape.x
        return [Scan(z, x, f"P{n + 1}", tags=t) for n, z, t in zip(rows, table, tags, strict=True)]


def healthy_line(shape: DrawnShape, habit: str, n_parts: int, seed: int) -> HealthyLine:
    rng, offsets = np.random.default_rng(seed), np.zeros((n_parts, shape.n_sources))
    affected = rng.permutation(shape.n_sources)[: rng.integers(1, 3)]
    offsets[:, affected], tag, values = HABITS[habit](n_parts, len(affected), rng)
    return HealthyLine(shape, offsets, tag, values, seed)
