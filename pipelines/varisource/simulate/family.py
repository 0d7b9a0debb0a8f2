"""Plant-like shapes drawn at random, so that a method can't learn its benchmark by heart."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from varisource.scans import Array
from varisource.simulate.shapes import Parts

DEVELOPMENT_SEEDS = range(1000)
REPORT_SEEDS = range(1060, 1120)  # take the next sixty after each change of method

Distribution = Literal["normal", "skewed", "uniform"]
Movement = tuple[int | None, str]  # a feature's index, or None for the whole part, and a kind

_EDGE = 0.008  # the width of a sharp wall, in x from 0 to 1
# Each feature's height, by the distance from its place and by its width or time constant.
_FEATURES: dict[str, Callable[[Array, Array], Array]] = {
    "step": lambda d, w: expit(4 * d / w),
    "bead": lambda d, w: np.exp(-((d / w) ** 2)),
    "groove": lambda d, w: -np.maximum(0, 1 - np.abs(d / w)),
    "gap": lambda d, w: -expit(2 * (d + w) / _EDGE) * expit(2 * (w - d) / _EDGE),
    "radius": lambda d, w: 2 * (np.hypot(d, w) + d),
    "ramp": lambda d, w: np.clip(d / w / 3 + 0.5, 0, 1),
    "plateau": lambda d, w: np.exp(-((d / w / 1.5) ** 6)),
    "rise": lambda d, w: 1 - np.exp(-np.maximum(d, 0) / w / 2),
    "decay": lambda d, w: expit(2 * d / _EDGE) * np.exp(-np.maximum(d, 0) / w / 2),
    "ringing": lambda d, w: np.exp(-np.maximum(d, 0) / w / 2) * np.sin(3 * np.maximum(d, 0) / w),
}
# The largest standard deviation of each kind: in x, in height, or as a share of the size.
_OF_THE_PART = {"shift": 0.025, "level": 0.05, "tilt": 0.1, "width": 0.04, "gain": 0.08}
_OF_A_FEATURE = {"place": 0.015, "size": 0.12, "width": 0.12}
_SMALLEST_SHARE = 0.2  # of that
_SIZE_RATIO = 30  # between the effects of a shape's causes, at most
_COMPOUND_SHARE = 0.2
_LEAST_SINE = 0.3  # between a cause's effect and all the others', or it would only repeat them
_LEAST_SIGNAL = 10  # a cause's σ over the noise in reading it, which allows a match of 0.995
_TRIES = 2000
_TEXTURE_POINTS = 10
_ON_FLANKS = 3
_SKEWED_SHAPE = 4  # of a gamma distribution, whose skewness is then 1


@dataclass(frozen=True)
class Feature:
    kind: str
    place: float
    size: float
    width: float


@dataclass(frozen=True)
class DrawnShape:
    """Its sources have a mean of 0 and a standard deviation of 1."""

    n_points: int
    base: tuple[float, float]  # its slope and its bow
    features: tuple[Feature, ...]
    causes: tuple[dict[Movement, float], ...]  # how far one σ of each moves what
    distribution: Distribution = "normal"
    noise: float = 0.0  # of its white part, where the profile is flat
    textured: bool = False

    @property
    def x(self) -> Array:
        return np.linspace(0, 1, self.n_points)

    @property
    def n_sources(self) -> int:
        return len(self.causes)

    @property
    def floor(self) -> float:
        """The squared error that projecting on the true surface leaves, under white noise."""
        return self.n_sources * self.noise**2

    def clean(self, sources: Array) -> Array:
        """(parts, points) for `sources` (parts, sources)."""

        def moved(*movement: int | str | None) -> Array:
            amounts = [sum(v for m, v in each.items() if m == movement) for each in self.causes]
            return np.asarray(sources @ np.array(amounts)[:, None])

        def scaled(*movement: int | str | None) -> Array:
            return np.asarray(np.maximum(1 + moved(*movement), 0.1))

        along = (self.x - 0.5 - moved(None, "shift")) / scaled(None, "width")
        heights = self.base[0] * along + self.base[1] * along**2
        for index, feature in enumerate(self.features):
            distance = along + 0.5 - feature.place - moved(index, "place")
            outline = _FEATURES[feature.kind](distance, feature.width * scaled(index, "width"))
            heights += feature.size * scaled(index, "size") * outline
        tilt = moved(None, "tilt") * (self.x - 0.5)
        return np.asarray(heights * scaled(None, "gain") + moved(None, "level") + tilt)

    def effects(self) -> Array:
        """(sources, points): what one σ of each cause does to the typical part, to first order."""
        steps = 1e-3 * np.eye(self.n_sources)
        return np.asarray((self.clean(steps) - self.clean(-steps)) / 2e-3)

    def measure(self, sources: Array, rng: np.random.Generator) -> Parts:
        clean = self.clean(sources)
        noise = rng.normal(size=clean.shape)
        if self.textured:
            blur = _TEXTURE_POINTS / (2 * np.sqrt(np.pi))  # the correlations then add up to that
            texture = gaussian_filter1d(rng.normal(size=clean.shape), blur, mode="wrap")
            slopes = np.abs(np.gradient(clean, axis=1))
            steepness = slopes / slopes.max(axis=1, keepdims=True)
            noise += texture * np.sqrt(_TEXTURE_POINTS)
            noise *= 1 + (_ON_FLANKS - 1) * steepness
        return Parts(sources, clean, clean + self.noise * noise)

    def draw_sources(self, n_parts: int, rng: np.random.Generator) -> Array:
        size = n_parts, self.n_sources
        if self.distribution == "uniform":
            return np.asarray(rng.uniform(-1, 1, size) * np.sqrt(3))
        if self.distribution == "skewed":
            skewed = rng.gamma(_SKEWED_SHAPE, size=size) - _SKEWED_SHAPE
            return np.asarray(skewed / np.sqrt(_SKEWED_SHAPE))
        return rng.normal(size=size)

    def sample(self, n_parts: int, seed: int = 0) -> Parts:
        rng = np.random.default_rng(seed)
        return self.measure(self.draw_sources(n_parts, rng), rng)


def draw_shape(seed: int) -> DrawnShape:
    """Two to five features on a base, with two to six causes that its scans can tell apart."""
    rng, shape = np.random.default_rng(seed), None
    while shape is None:
        shape = _with_causes(*_draw_part(seed, rng), rng)
    probe = replace(shape, noise=1.0).measure(np.zeros((500, shape.n_sources)), rng)
    misread = ((probe.scans - probe.clean) @ np.linalg.pinv(shape.effects())).std(axis=0).max()
    return replace(shape, noise=min(rng.uniform(0.003, 0.02), 1 / (_LEAST_SIGNAL * misread)))


def _draw_part(seed: int, rng: np.random.Generator) -> tuple[DrawnShape, Array]:
    """A shape without causes, and which of those to come are compound."""
    n_causes, n_features = int(rng.integers(2, 7)), int(rng.integers(2, 6))
    distributions: list[Distribution] = ["normal", "skewed", "uniform"]
    shape = DrawnShape(
        n_points=int(rng.integers(100, 401)),
        base=(rng.normal(0, 0.2), rng.normal(0, 0.4)),
        features=tuple(_draw_feature(slot, n_features, rng) for slot in range(n_features)),
        causes=(),
        distribution=distributions[rng.choice(3, p=[0.7, 0.15, 0.15])],
        textured=bool(seed % 2),
    )
    return shape, rng.random(n_causes) < _COMPOUND_SHARE


def _with_causes(part: DrawnShape, compound: Array, rng: np.random.Generator) -> DrawnShape | None:
    """None if the part seems too plain to show so many distinct causes."""
    for _ in range(_TRIES):
        shape = replace(part, causes=_draw_causes(part, compound, rng))
        effects = shape.effects()
        sizes = np.linalg.norm(effects, axis=1, keepdims=True)
        cosines = (effects / sizes) @ (effects / sizes).T
        inflation = np.linalg.inv(cosines + 1e-9 * np.eye(len(sizes))).diagonal()
        if inflation.max() < _LEAST_SINE**-2 and sizes.max() < _SIZE_RATIO * sizes.min():
            return shape
    return None


def _draw_feature(slot: int, n_slots: int, rng: np.random.Generator) -> Feature:
    room = 0.8 / n_slots
    kind = str(rng.choice(list(_FEATURES)))
    sign = 1 if kind in ("bead", "groove", "gap", "plateau") else rng.choice([-1, 1])
    place = 0.1 + room * (slot + rng.uniform(0.3, 0.7))
    return Feature(kind, place, sign * rng.uniform(0.25, 1), room * rng.uniform(0.1, 0.3))


def _draw_causes(
    shape: DrawnShape, compound: Array, rng: np.random.Generator
) -> tuple[dict[Movement, float], ...]:
    """A compound cause makes two movements of one feature, or of the whole part."""
    limits: dict[Movement, float] = {(None, kind): most for kind, most in _OF_THE_PART.items()}
    for index in range(len(shape.features)):
        limits |= {(index, kind): most for kind, most in _OF_A_FEATURE.items()}
    movements = list(limits)
    unused = [movements[index] for index in rng.permutation(len(movements))]
    causes = []
    for twofold in compound:
        first, share = unused.pop(), _SMALLEST_SHARE ** rng.random()
        cause = {first: share * limits[first]}
        related = [each for each in unused if each[0] == first[0]]
        if twofold and related:
            unused.remove(second := related[0])
            cause[second] = rng.choice([-1, 1]) * share * limits[second]
        causes.append(cause)
    return tuple(causes)
