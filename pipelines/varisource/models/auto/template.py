"""The decoder that moves a template.

Each point u of the template goes to x = u + Σ cₖ Dₖ(u), at the height T(u) + Σ cₖ Hₖ(u) + g(c)(u).
A shift or a stretch is then exact however far it goes, also where no part of the baseline went.
Positions are counted in samples of the scan.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

KNOTS = 49
MARGIN = 0.15  # of the scan, on each side: what a shift brings into view
_FADE_SIGMAS = 4.0  # g is a polynomial of codes that level off about here
_MOST_SQUEEZE = 0.1
_SETTLED = 0.3
_LONGEST_STEP = 3.0  # standard deviations
_CACHED_VALUES = 2**17  # a CPU is faster on batches that stay in its cache


def interpolate(curves: Tensor, at: Tensor) -> tuple[Tensor, Tensor]:
    """Catmull–Rom values and slopes of `curves` (parts, samples) at the fractional samples `at`."""
    at = at.clamp(0, curves.shape[1] - 1).nan_to_num_()
    index = at.long()
    t = at - index
    before, after = 2 * curves[:, :1] - curves[:, 1:2], 2 * curves[:, -1:] - curves[:, -2:-1]
    padded = torch.cat([before, curves, after, after], dim=1)
    a, b, c, d = (padded[:, tap:].gather(1, index) for tap in range(4))
    rise = c - b
    first = c.sub_(a).mul_(0.5)
    third = d.sub_(a).mul_(0.5).sub_(rise, alpha=1.5)
    second = rise.sub_(first).sub_(third).addcmul_(third, t)
    mean_slope = first.addcmul_(second, t)
    return b.addcmul_(mean_slope, t), mean_slope.addcmul_(second.addcmul_(third, t), t)


def hats(count: int, like: Tensor, margin: float = 0.0) -> Tensor:
    """(knots, count): linear interpolation from even knots to even places, which leave out a
    `margin` of their own length on each side."""
    at = (torch.linspace(0, 1, count).to(like) + margin) / (1 + 2 * margin) * (KNOTS - 1)
    return (1 - (at - torch.arange(KNOTS).to(like)[:, None]).abs()).clamp(min=0)


def positions(n_points: int, count: int, like: Tensor) -> Tensor:
    """`count` even places over a scan of `n_points` and its margins."""
    return torch.linspace(-MARGIN, 1 + MARGIN, count).to(like) * (n_points - 1)


def terms(codes: Tensor, factors: Tensor) -> Tensor:
    """(parts, terms): 1, the codes, and the products that `factors` (products, 3) lists."""
    ones = torch.ones_like(codes[:, :1])
    faded = torch.cat([torch.tanh(codes / _FADE_SIGMAS), ones], dim=1)
    return torch.cat([ones, codes, faded[:, factors].prod(dim=2)], dim=1)


@dataclass(frozen=True)
class Template:
    """Standardised codes (parts, sources) to scans (parts, points)."""

    n_points: int
    heights: Tensor  # (terms, places): T, then each H, then the fields of g
    moves: Tensor  # (sources, knots): each D
    factors: Tensor  # (products, 3): the codes in each term of g; one past the last stands for 1

    @cached_property
    def places(self) -> Tensor:
        return positions(self.n_points, self.heights.shape[1], self.heights)

    @cached_property
    def spread(self) -> Tensor:
        """(knots, places): from the knots to every place."""
        return hats(len(self.places), self.places)

    def __call__(self, codes: Tensor) -> Tensor:
        return interpolate(self.curves(codes), self._origins(codes)[0])[0]

    def curves(self, codes: Tensor) -> Tensor:
        """(parts, places): the parts before they are moved."""
        return terms(codes, self.factors) @ self.heights

    def with_tangents(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """The scans, and their derivatives (parts, sources, points)."""
        origins, density = self._origins(codes)
        scans, slopes = interpolate(self.curves(codes), origins)
        nearest = origins.round().long().clamp_(0, len(self.places) - 1)
        nearest = nearest[:, None].expand(-1, codes.shape[1], -1)
        raised = (self._term_slopes(codes) @ self.heights[1:]).gather(2, nearest)
        moved = self.displacements.expand(len(codes), -1, -1).gather(2, nearest)
        return scans, raised.addcmul_(moved, (slopes * density)[:, None], value=-1)

    @cached_property
    def displacements(self) -> Tensor:
        return self.moves @ self.spread

    def _origins(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """(parts, points): the place that each sample comes from, and the places per sample."""
        knots = positions(self.n_points, KNOTS, codes)
        # A knot that would overtake the next one pushes it along.
        ahead = ((1 - _MOST_SQUEEZE) * knots + codes @ self.moves).cummax(dim=1).values
        moved = ahead + _MOST_SQUEEZE * knots
        per_knot = (len(self.places) - 1) / (KNOTS - 1)
        samples = torch.arange(self.n_points).to(codes)
        # Each sample's span, by counting the knots that lie before it.
        first_after = moved[:, 1:-1].ceil().long().clamp_(0, self.n_points)
        passed = first_after.new_zeros(len(codes), self.n_points + 1)
        span = passed.scatter_add_(1, first_after, torch.ones_like(first_after)).cumsum(1)[:, :-1]
        density = (per_knot / moved.diff(dim=1)).gather(1, span)
        return (samples - moved.gather(1, span)).mul_(density).add_(span, alpha=per_knot), density

    def _term_slopes(self, codes: Tensor) -> Tensor:
        """(parts, sources, terms but the first)."""
        faded = torch.tanh(codes / _FADE_SIGMAS)
        chosen = torch.cat([faded, torch.ones_like(faded[:, :1])], dim=1)[:, self.factors]
        others = chosen.roll(1, 2) * chosen.roll(2, 2)
        identity = torch.eye(codes.shape[1] + 1).to(codes)[:, :-1]
        slopes = torch.einsum("nqf,qfs->nsq", others, identity[self.factors])
        slopes = slopes * ((1 - faded**2) / _FADE_SIGMAS)[:, :, None]
        return torch.cat([identity[:-1].expand(len(codes), -1, -1), slopes], dim=2)


def step_towards(template: Template, scans: Tensor, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The Gauss–Newton step of the codes on the valid points, the residuals before it, and how
    much of them it is expected to remove. Both are 0 at a dropout."""
    rebuilt, tangents = template.with_tangents(codes)
    residuals = scans - rebuilt
    if (gaps := residuals.isnan()).any():
        tangents.masked_fill_(gaps[:, None], 0)
        residuals.masked_fill_(gaps, 0)
    # A faint pull to the middle settles a source that the valid points say nothing about.
    pull = 0.01 * residuals.square().mean(dim=1, keepdim=True).double() + 1e-14
    curvature = (tangents @ tangents.mT).double()
    curvature.diagonal(dim1=1, dim2=2).add_(pull)
    gradient = (residuals[:, None] @ tangents.mT)[:, 0].double() - pull * codes
    step = torch.linalg.solve_ex(curvature, gradient)[0].to(codes).nan_to_num_(0, 0, 0)
    return step, residuals, (step[:, None] @ tangents)[:, 0]


def parts_at_once(template: Template) -> int:
    return max(1, _CACHED_VALUES // template.n_points)


def project(template: Template, scans: Tensor, codes: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Damped Gauss–Newton steps to the nearest shape: its codes, and the residuals that it leaves.

    A part stops as soon as its step gains little against what is left.
    """
    at_once = len(scans) if scans.is_cuda else parts_at_once(template)
    if len(scans) > at_once:
        pieces = zip(scans.split(at_once), codes.split(at_once), strict=True)
        codes, found = map(
            torch.cat, zip(*(project(template, *each, steps) for each in pieces), strict=True)
        )
        return codes, found
    codes, found = codes.clone(), torch.zeros_like(scans)
    best, move = torch.full_like(codes[:, 0], torch.inf), torch.zeros_like(codes)
    rows = torch.arange(len(codes), device=codes.device)
    for _ in range(steps):
        if not len(rows):
            break
        trial = codes[rows] + move[rows]
        step, residuals, gained = step_towards(template, scans[rows], trial)
        misfits = torch.linalg.vector_norm(residuals, dim=1)
        better = ~(misfits > best[rows])
        settled = better & (torch.linalg.vector_norm(gained, dim=1) < _SETTLED * misfits)
        last, improved = settled[:, None].to(codes), rows[better]
        codes[improved], best[improved] = trial.addcmul_(last, step)[better], misfits[better]
        found[improved] = residuals.addcmul_(last, gained, value=-1)[better]
        step = step / step.norm(dim=1, keepdim=True).div(_LONGEST_STEP).clamp(min=1)
        move[rows] = torch.where(better[:, None], step, move[rows] / 3)
        rows = rows[~settled]
    return codes, found.masked_fill_(scans.isnan(), torch.nan)
