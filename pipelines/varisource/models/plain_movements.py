"""The plain things that can happen to a profile, or to one feature of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from varisource.models.arrays import kind_of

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
    effects: Tensor  # (stretches, points)
    outlines: Tensor  # (stretches, points): the height of what moves
    shares: Tensor  # (stretches,): of the profile's length, or 0 where the whole part moves
    doubts: Tensor  # (stretches,): from 0 where the profile plainly shows the feature, to 1 or more


def plain_movements(profile: Tensor) -> tuple[Tensor, Tensor]:
    """The effects (movements, points) of the whole part's movements, and of its features'."""
    whole = torch.cat([each.effects for each in of_whole_part(profile)])
    local = chain(of_features(profile), of_sections(profile))
    return whole, torch.cat([each.effects for each in local if each.kind != "level"])


def of_whole_part(profile: Tensor) -> Iterator[Movement]:
    x, slopes = torch.arange(len(profile), **kind_of(profile)), torch.gradient(profile)[0]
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


def of_features(profile: Tensor, ends: Tensor | None = None) -> Iterator[Movement]:
    """A feature's slope is the profile's, less the straight line between the slopes at the ends
    of its stretch, so that a tilted or bowed base stays where it is."""
    x = torch.arange(len(profile), **kind_of(profile))
    slopes, along, shares = _stretches(profile, ends)
    feature = slopes - slopes[:, :1].lerp(slopes[:, -1:], along)
    size = feature.cumsum(dim=1) - feature / 2
    bowed = (slopes[:, -1] - slopes[:, 0]) * shares * len(x) / 2
    leaning = _leaning(slopes[:, [0, -1]], profile)
    doubts = _against(leaning, feature).maximum(_against(bowed[:, None], size))
    steep = feature.abs() >= _ONSET * feature.abs().amax(dim=1, keepdim=True)
    # A width is taken about a fixed place, or any mix with a shift would pass for one.
    anchors = _middle(x, feature), x.where(steep, x[-1]).amin(dim=1, keepdim=True)
    widths = [(anchor - x) * feature for anchor in anchors]
    for kind, effects in (
        ("shift", -feature),
        ("height", size),
        ("height", size - size[:, -1:]),
        *(("width", each) for each in widths),
        ("spread", widths[0] - size),  # at a fixed area
    ):
        yield Movement(kind, effects, size, shares, doubts)


def of_sections(profile: Tensor, ends: Tensor | None = None) -> Iterator[Movement]:
    """The slope that a stretch adds may last, as after a bend, and all that follows moves too.
    Or its level changes where the profile shows nothing, as in one phase of a cycle."""
    slopes, along, shares = _stretches(profile, ends)
    bend = slopes - slopes[:, :1]
    size = bend.cumsum(dim=1) - bend / 2
    doubts = _against(_leaning(slopes[:, :1], profile), bend)
    yield Movement("shift", -bend, size, shares, doubts)
    yield Movement("height", size, size, shares, doubts)
    inside = (torch.gradient(along, dim=1)[0] > 0).to(profile)
    yield Movement("level", inside, inside, shares, torch.full_like(shares, _UNSEEN))


def _leaning(slopes: Tensor, profile: Tensor) -> Tensor:
    """A base is level, or as steep as most of the profile."""
    return slopes.abs().minimum((slopes - profile.diff().median()).abs())


def _against(base: Tensor, feature: Tensor) -> Tensor:
    return _STANDS_OUT * base.abs().amax(dim=1) / feature.abs().amax(dim=1).clamp(min=1e-30)


def _stretches(profile: Tensor, ends: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """For each stretch between two cuts, or for the one between the points `ends`: its slopes and
    the way along it from 0 to 1, which are (stretches, points) and held beyond its ends, and its
    share of the profile's length."""
    points = torch.arange(len(profile), device=profile.device)
    cuts = torch.linspace(0, len(points) - 1, min(_CUTS, len(points)), **kind_of(profile))
    cuts = cuts.round().long()
    every = cuts[torch.triu_indices(len(cuts), len(cuts), 2, device=cuts.device)]
    start, end = (every if ends is None else ends[:, None])[:, :, None]
    held, lengths = points.clamp(start, end), (end - start).to(profile)
    return torch.gradient(profile)[0][held], (held - start) / lengths, lengths[:, 0] / len(points)


def _middle(x: Tensor, slopes: Tensor) -> Tensor:
    return (slopes.abs() @ x / slopes.abs().sum(dim=-1).clamp(min=1e-20))[..., None]
