"""The plain things that can happen to a profile, or to one feature of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from varisource.scans import Array

_CUTS = 41
_ONSET = 0.3  # of a feature's steepest slope
_STANDS_OUT = 1.5  # a feature must exceed its base so many times, or the cuts have made it up
_UNSEEN = 0.6  # the doubt about a change of level, for which the profile gives no evidence


@dataclass(frozen=True)
class Movement:
    """One kind of movement, of the whole part or of each stretch that may hold a feature.

    A shift is one point to the right. A gain, height, width or spread grows by its own size.
    """

    kind: str
    effects: Array  # (stretches, points)
    outlines: Array  # (stretches, points): the height of what moves
    shares: Array  # (stretches,): of the profile's length, or 0 where the whole part moves
    doubts: Array  # (stretches,): from 0 where the profile plainly shows the feature, to 1 or more


def plain_movements(profile: Array) -> tuple[Array, Array]:
    """The effects (movements, points) of the whole part's movements, and of its features'."""
    whole = np.concat([each.effects for each in of_whole_part(profile)])
    local = chain(of_features(profile), of_sections(profile))
    return whole, np.concat([each.effects for each in local if each.kind != "level"])


def of_whole_part(profile: Array) -> Iterator[Movement]:
    x, slopes = np.arange(len(profile), dtype=profile.dtype), np.gradient(profile)
    along = x - x.mean()
    for kind, effect in (
        ("level", x**0),
        ("tilt", along),
        ("bow", (along**2).mean() - along**2),
        ("shift", -slopes),
        ("height", profile - profile[0]),
        ("gain", profile),
        ("width", -along * slopes),
        ("width", (_middle(x, slopes) - x) * slopes),
    ):
        yield Movement(kind, effect[None], profile[None], x[:1], x[:1])


def of_features(profile: Array, ends: Array | None = None) -> Iterator[Movement]:
    """A feature's slope is the profile's, less the straight line between the slopes at the ends
    of its stretch, so that a tilted or bowed base stays where it is."""
    x = np.arange(len(profile), dtype=profile.dtype)
    slopes, along, shares = _stretches(profile, ends)
    feature = slopes - slopes[:, :1] - along * (slopes[:, -1:] - slopes[:, :1])
    size = feature.cumsum(axis=1) - feature / 2
    bowed = (slopes[:, -1] - slopes[:, 0]) * shares * len(x) / 2
    leaning = _leaning(slopes[:, [0, -1]], profile)
    doubts = np.maximum(_against(leaning, feature), _against(bowed[:, None], size))
    steep = abs(feature) >= _ONSET * abs(feature).max(axis=1, keepdims=True)
    # A width is taken about a fixed place, or any mix with a shift would pass for one.
    anchors = _middle(x, feature), np.where(steep, x, x[-1]).min(axis=1, keepdims=True)
    widths = [(anchor - x) * feature for anchor in anchors]
    for kind, effects in (
        ("shift", -feature),
        ("height", size),
        ("height", size - size[:, -1:]),
        *(("width", each) for each in widths),
        ("spread", widths[0] - size),  # at a fixed area
    ):
        yield Movement(kind, effects, size, shares, doubts)


def of_sections(profile: Array, ends: Array | None = None) -> Iterator[Movement]:
    """The slope that a stretch adds may last, as after a bend, and all that follows moves too.
    Or its level changes where the profile shows nothing, as in one phase of a cycle."""
    slopes, along, shares = _stretches(profile, ends)
    bend = slopes - slopes[:, :1]
    size = bend.cumsum(axis=1) - bend / 2
    doubts = _against(_leaning(slopes[:, :1], profile), bend)
    yield Movement("shift", -bend, size, shares, doubts)
    yield Movement("height", size, size, shares, doubts)
    inside = (np.gradient(along, axis=1) > 0).astype(profile.dtype)
    yield Movement("level", inside, inside, shares, np.full_like(shares, _UNSEEN))


def _leaning(slopes: Array, profile: Array) -> Array:
    """A base is level, or as steep as most of the profile."""
    usual = np.quantile(np.diff(profile), 0.5, method="lower")
    return np.asarray(np.minimum(abs(slopes), abs(slopes - usual)))


def _against(base: Array, feature: Array) -> Array:
    return np.asarray(_STANDS_OUT * abs(base).max(1) / abs(feature).max(1).clip(min=1e-30))


def _stretches(profile: Array, ends: Array | None) -> tuple[Array, Array, Array]:
    """For each stretch between two cuts, or for the one between the points `ends`: its slopes and
    the way along it from 0 to 1, which are (stretches, points) and held beyond its ends, and its
    share of the profile's length."""
    points = np.arange(len(profile))
    cuts = np.linspace(0, len(points) - 1, min(_CUTS, len(points)), dtype=profile.dtype)
    cuts = cuts.round().astype(int)
    every = cuts[np.array(np.triu_indices(len(cuts), 2))]
    start, end = (every if ends is None else ends[:, None])[:, :, None]
    held, lengths = points.clip(start, end), (end - start).astype(profile.dtype)
    along = (held - start).astype(profile.dtype) / lengths
    return np.gradient(profile)[held], along, lengths[:, 0] / len(points)


def _middle(x: Array, slopes: Array) -> Array:
    return np.expand_dims(abs(slopes) @ x / abs(slopes).sum(axis=-1).clip(min=1e-20), -1)
