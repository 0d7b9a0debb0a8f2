"""Fitting a template to parts whose codes are roughly known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from math import ceil
from typing import Self

import torch
from torch import Tensor

from varisource.models.auto.registration import blur, roughness, slope
from varisource.models.auto.template import (
    KNOTS,
    MARGIN,
    Template,
    Templates,
    hats,
    interpolate,
    joined,
    positions,
    step_towards,
    terms,
)

_FINE_UP_TO = 1024  # places; a short scan gets two to a sample, since a sharp edge moves between
_MOST_PRODUCTS = 64
_PARTS_PER_PRODUCT = 10
_WORTH_A_TERM = 0.5  # of what the noise would give its field, were that not shrunk
_WIDE_GAP = 0.5  # standard deviations
_STRETCH, _BEND = 0.1, 100.0  # penalties on a displacement's slope, and on its change per knot
_BANDS = (1, 2, 4, 8, 16, 32)  # blurs, in places


@dataclass(frozen=True)
class StraightenedChannel:
    """One channel of some parts, with their displacements undone."""

    n_points: int
    curves: Tensor  # (parts, places)
    moves: Tensor  # (parts, knots)

    @classmethod
    def of(cls, scans: Tensor, moves: Tensor) -> Self:
        n_points = scans.shape[1]
        n_places = round((1 + 2 * MARGIN) * min(2 * n_points, max(n_points, _FINE_UP_TO)))
        places = positions(n_points, n_places, scans)
        at = places + moves @ hats(n_points, places)
        ends = slope(blur(scans, 0.03 * n_points))
        beyond = ends[:, :1] * at.clamp(max=0) + ends[:, -1:] * (at - n_points + 1).clamp(min=0)
        return cls(n_points, interpolate(scans, at) + beyond, moves)

    @classmethod
    def by_template(cls, template: Template, codes: Tensor, residuals: Tensor) -> Self:
        curves = template.curves(codes) + _straighten(template, codes, residuals)
        return cls(template.n_points, curves, codes @ template.moves)

    def __getitem__(self, rows: Tensor) -> Self:
        return replace(self, curves=self.curves[rows], moves=self.moves[rows])

    def linearised(self) -> Tensor:
        """(parts, places within the scan): each part as it would be if a displacement changed the
        heights in proportion. That is nearly linear in its causes."""
        margin = ceil(MARGIN / (1 + 2 * MARGIN) * (self.curves.shape[1] - 1))
        linear = self.curves - slope(self.curves.mean(dim=0)) * self._in_places(self.moves)
        return linear[:, margin:-margin]

    def template(self, codes: Tensor) -> Template:
        """By regression on standardised `codes`. What they don't explain of the displacements
        goes back into the heights."""
        moves = regress(codes, self.moves)
        curves = _moved(self.curves, self._in_places(codes @ moves - self.moves))
        # A cubic would swing out across a gap between groups of parts.
        ordered = codes.sort(dim=0).values[len(codes) // 200 : -len(codes) // 200]
        factors = list_products(codes, cubic=bool(ordered.diff(dim=0).max() < _WIDE_GAP))
        return Template(self.n_points, regress(terms(codes, factors), curves), moves, factors)

    def _in_places(self, moves: Tensor) -> Tensor:
        places = positions(self.n_points, self.curves.shape[1], moves)
        return moves @ hats(self.n_points, places) / (places[1] - places[0])  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Straightened:
    channels: Sequence[StraightenedChannel]

    @classmethod
    def of(cls, scans: Sequence[Tensor], moves: Sequence[Tensor]) -> Self:
        return cls(list(map(StraightenedChannel.of, scans, moves)))

    @classmethod
    def by_template(cls, template: Templates, codes: Tensor, residuals: Tensor) -> Self:
        pairs = template.each_with(residuals)
        return cls([StraightenedChannel.by_template(own, codes, left) for own, left in pairs])

    def __getitem__(self, rows: Tensor) -> Self:
        return type(self)([each[rows] for each in self.channels])

    def linearised(self) -> Tensor:
        return joined([each.linearised() for each in self.channels])  # type: ignore[no-any-return]

    def unmoved(self) -> Self:
        return type(self)([replace(each, moves=0 * each.moves) for each in self.channels])

    def template(self, codes: Tensor) -> Templates:
        return Templates([each.template(codes) for each in self.channels])


def alternate(
    template: Templates, scans: Tensor, codes: Tensor, rounds: int
) -> tuple[Templates, Tensor]:
    """A Gauss–Newton step of the codes, then one of the displacements, then the heights."""
    for _ in range(rounds):
        step = step_towards(template, scans, codes)[0]
        codes = codes + step / step.norm(dim=1, keepdim=True).clamp(min=1)
        fits = [_step_of_channel(own, z, codes) for own, z in template.each_with(scans)]
        # The codes take over what of g runs along their effects, or it would drift freely.
        effects, bends = (joined([fit[n] for fit in fits]) for n in (2, 3))
        step = regress(effects.T, bends.T).T.clamp(-1, 1)
        codes, members = codes + step, []
        for own, curves, _, _ in fits:
            curves = _moved(curves, step @ (own.displacements / (own.places[1] - own.places[0])))
            members.append(replace(own, heights=regress(terms(codes, own.factors), curves)))
        template = Templates(members)
    return template, codes


def _step_of_channel(
    template: Template, scans: Tensor, codes: Tensor
) -> tuple[Template, Tensor, Tensor, Tensor]:
    """With better displacements. Then the parts straightened by those, the codes' effects on them,
    and what of them is not linear in the codes."""
    curves, left = template.curves(codes), _straighten(template, codes, scans - template(codes))
    pitch = template.places[1] - template.places[0]
    lengths = (pitch + slope(codes @ template.displacements)).clamp(min=0.2 * pitch)
    change = _step_of_moves(template, codes, curves + left, slope(curves) / lengths)
    curves = _moved(curves, codes @ change @ template.spread / lengths) + left
    template = replace(template, moves=template.moves + change)
    line = terms(codes, template.factors[:0])
    heights = regress(line, curves)
    effects = (heights[1:] - slope(heights[0]) * (template.displacements / pitch)) * template.inside
    return template, curves, effects, curves - line @ heights


def refit_heights(template: Templates, scans: Tensor, codes: Tensor, rounds: int) -> Templates:
    """With each field kept only where, and at the scales at which, it stands above the noise."""
    basis, triangle = torch.linalg.qr(terms(codes, template.factors).double())
    triangle.diagonal().add_(1e-9 * triangle.diagonal().sign().add(0.5))

    def refit(own: Template, scans: Tensor) -> Template:
        left = _straighten(own, codes, scans - own(codes))
        fields = shrink(basis.T.to(left) @ (own.curves(codes) + left), left[:100])
        heights = torch.linalg.solve_triangular(triangle, fields.double(), upper=True)
        return replace(own, heights=heights.to(left))

    for _ in range(rounds):
        template = Templates([refit(*pair) for pair in template.each_with(scans)])
    return template


def pruned(template: Templates, codes: Tensor, noise: Tensor) -> Templates:
    """Without the terms of g that add less than they cost: scoring pays for each, and beyond
    the baseline each goes astray. `noise` is the variance of a reading."""
    design, linear = terms(codes, template.factors), 1 + codes.shape[1]
    triangle = torch.linalg.qr(design.double(), mode="r").R.to(codes)
    gains = [
        (triangle @ own.heights)[linear:, own.inside].square().mean(dim=1)
        for own in template.members
    ]
    factors = template.factors[torch.stack(gains).amax(dim=0) > _WORTH_A_TERM * noise]
    fewer = regress(terms(codes, factors), design)
    return Templates(
        [replace(own, heights=fewer @ own.heights, factors=factors) for own in template.members]
    )


def list_products(codes: Tensor, cubic: bool = True) -> Tensor:
    """As many products as the parts support: pairs and then triples, of the first codes first."""
    count = codes.shape[1]
    products = [(*each, count) for each in combinations_with_replacement(range(count), 2)]
    triples = sorted(combinations_with_replacement(range(count), 3), key=sum) if cubic else []
    most = min(_MOST_PRODUCTS, len(codes) // _PARTS_PER_PRODUCT)
    return torch.tensor([*sorted(products, key=sum), *triples][:most], device=codes.device)


def regress(design: Tensor, values: Tensor) -> Tensor:
    return torch.linalg.pinv(design.double(), rtol=1e-6).to(values) @ values  # type: ignore[no-any-return]


def standardise(codes: Tensor) -> Tensor:
    return (codes - codes.mean(dim=0)) / codes.std(dim=0).clamp(min=1e-30)


def _moved(curves: Tensor, by: Tensor) -> Tensor:
    return interpolate(curves, torch.arange(curves.shape[1], device=by.device) + by)


def _straighten(template: Template, codes: Tensor, residuals: Tensor) -> Tensor:
    """(parts, places): the residuals where they came from, and 0 where no point was read."""
    at = template.places + codes @ template.displacements
    return interpolate(residuals.nan_to_num(), at).where((at > -1) & (at < template.n_points), 0)


def shrink(
    fields: Tensor,
    residuals: Tensor,
    blur: Callable[[Tensor, float], Tensor] = blur,
    bands: Sequence[int] = _BANDS,
) -> Tensor:
    """The fields are loadings on orthonormal terms, so each is as noisy as one residual."""
    rest, kept = torch.cat([fields, residuals]), torch.zeros_like(fields)
    for width in (*bands, None):
        smooth = blur(rest, width) if width else torch.zeros_like(rest)
        band, noise = (rest - smooth).split([len(fields), len(residuals)])
        noise = noise.square().mean(dim=0)
        energy = blur(band.square(), 2 * (width or 2 * bands[-1])).clamp(min=1e-30)
        kept += band * (1 - 2 * noise.clamp(min=noise.median()) / energy).clamp(min=0)
        rest = smooth
    return kept


def _step_of_moves(template: Template, codes: Tensor, curves: Tensor, slopes: Tensor) -> Tensor:
    """(sources, knots): towards displacements under which the `curves` are linear in the codes.

    To first order a height field can mimic any displacement, so what the height fields would
    absorb is projected out. Otherwise the two would take hundreds of rounds to trade places.
    """
    n_parts, n_sources = codes.shape
    line = torch.linalg.qr(terms(codes, template.factors[:0])).Q
    bends = curves - line @ (line.T @ curves)
    misfit = bends.square().mean(dim=0)
    weights = template.inside / (blur(misfit, 4).clamp(min=0) + misfit.mean() + 1e-20) / n_parts
    gradient = template.spread @ ((slopes * bends).T @ codes * weights[:, None])
    slopes, codes, spread = slopes.double().T, codes.double(), template.spread.double()
    absorbed = slopes @ (codes[:, :, None] * line[:, None]).flatten(1)
    absorbed = absorbed.view(len(slopes), n_sources, -1)
    grams = slopes.square() @ (codes[:, :, None] * codes[:, None]).flatten(1)
    grams = (grams - (absorbed @ absorbed.mT).flatten(1)) * weights[:, None]
    curvature = (spread @ (spread[:, :, None] * grams)).view(KNOTS, KNOTS, n_sources, n_sources)
    curvature = curvature.permute(2, 0, 3, 1).reshape(n_sources * KNOTS, -1)

    span = template.n_points * (1 + 2 * MARGIN) / KNOTS
    rough = (_STRETCH * roughness(1, spread) + _BEND * roughness(2, spread)) / span**2
    gradient = (gradient.T + template.moves.double() @ rough).flatten()
    curvature.diagonal().mul_(1.02).add_(0.01 / span**2)
    step = torch.linalg.solve(curvature + torch.block_diag(*[rough] * n_sources), -gradient)
    return step.view(n_sources, KNOTS).to(curves)  # type: ignore[no-any-return]
