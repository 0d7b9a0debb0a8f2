"""The decoder: a layer of radial units beside a linear skip, and projection onto its surface."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from varisource.models.arrays import AnyArray
from varisource.models.basis import View


def radial_units(points: Tensor, centres: Tensor) -> Tensor:
    """(points, centres) inverse multiquadrics, 1/√(1 + r²). Their long tails follow a kink
    more closely than Gaussians do, and they are cheaper."""
    own, theirs = (points**2).sum(1, keepdim=True), (centres**2).sum(1, keepdim=True)
    left = torch.cat([points, own, torch.ones_like(own)], dim=1)
    right = torch.cat([-2 * centres, torch.ones_like(theirs), 1 + theirs], dim=1)
    return (left @ right.T).rsqrt_()


@dataclass(frozen=True)
class Surface:
    """Codes (parts, sources) to scores (parts, components).

    Outside the box from `low` to `high` it goes straight on along its tangents, so that a
    part beyond the baseline's range gets a coordinate beyond that range.
    """

    reach: Tensor  # (sources,): the units' width along each code
    centres: Tensor  # (units, sources), in multiples of `reach`
    weights: Tensor  # (units, components)
    slope: Tensor  # (sources, components)
    bias: Tensor  # (components,)
    low: Tensor  # (sources,)
    high: Tensor  # (sources,)

    def __call__(self, codes: Tensor) -> Tensor:
        inside = codes.clamp(self.low, self.high)
        points = self._values(inside, radial_units(inside / self.reach, self.centres))
        beyond = (inside != codes).any(dim=1)
        if beyond.any():
            points[beyond] = self.with_tangents(codes[beyond])[0]
        return points

    def with_tangents(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """The points, and their exact derivatives (parts, sources, components)."""
        inside = codes.clamp(self.low, self.high)
        scaled = inside / self.reach
        units = radial_units(scaled, self.centres)
        points = self._values(inside, units)
        moments = (units.pow_(3) @ self._moment_weights).view(len(codes), -1, len(self.bias))
        tangents = torch.addcmul(moments[:, 1:], scaled[:, :, None], moments[:, :1], value=-1)
        tangents = torch.addcdiv(self.slope, tangents, self.reach[:, None])
        return points + ((codes - inside)[:, :, None] * tangents).sum(dim=1), tangents

    def _values(self, codes: Tensor, units: Tensor) -> Tensor:
        return torch.addmm(self.bias, codes, self.slope).addmm_(units, self.weights)

    @cached_property
    def _moment_weights(self) -> Tensor:
        """d/dz of a unit u is u³·(centre − z), so one product serves all the tangents."""
        factors = torch.cat([torch.ones_like(self.centres[:, :1]), self.centres], dim=1)
        return (factors[:, :, None] * self.weights[:, None, :]).flatten(1)


def misfit(view: View, points: Tensor) -> AnyArray:
    """(parts,): the squared distance to `points`; with dropouts, up to a constant per part."""
    if view.gram is None:
        return ((points - view.scores) ** 2).sum(dim=1)
    return ((view.weigh(points[:, None])[:, 0] - 2 * view.scores) * points).sum(dim=1)


def project(
    surface: Surface,
    view: View,
    codes: Tensor,
    noise: float,
    steps: int,
    found: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Damped Gauss–Newton steps to the nearest point of the surface: its codes and misfit.

    A part stops as soon as its step is too short for the surface to bend along it.
    `found` (parts, components) takes those points, which saves decoding them.
    """
    codes = codes.clone()
    best = torch.full_like(codes[:, 0], torch.inf)
    move = torch.zeros_like(codes)
    rows = torch.arange(len(codes), device=codes.device)
    # A faint pull to the middle settles a source that the valid points say nothing about.
    pull = 0.1 * noise / (surface.high - surface.low) ** 2
    middle = (surface.high + surface.low) / 2
    for _ in range(steps):
        seen, trial = view[rows], codes[rows] + move[rows]
        points, tangents = surface.with_tangents(trial)
        distance = misfit(seen, points)
        better = distance <= best[rows]
        gradient = seen.scores - seen.weigh(points[:, None])[:, 0]
        gradient = (tangents * gradient[:, None]).sum(dim=2) + pull * (middle - trial)
        curvature = seen.weigh(tangents) @ tangents.mT + torch.diag(pull)
        step = torch.linalg.solve_ex(curvature, gradient)[0].nan_to_num(0, 0, 0)
        gain = (step * gradient).sum(dim=1)
        length = torch.linalg.vector_norm(step / surface.reach, dim=1, keepdim=True)
        settled = better & (length[:, 0] < 0.02) & (gain < 30 * noise)

        codes[rows] = torch.where(better[:, None], trial + step * settled[:, None], codes[rows])
        best[rows] = torch.where(better, distance - gain * settled, best[rows])
        if found is not None:
            for last, tangent in zip((step * settled[:, None]).T, tangents.unbind(1), strict=True):
                points.addcmul_(last[:, None], tangent)
            if not better.all():
                points = torch.where(better[:, None], points, found[rows])
            found.index_copy_(0, rows, points)
        # Where the surface is straight, outside its box, a long step is safe.
        free = 0.5 + torch.linalg.vector_norm(
            (trial - trial.clamp(surface.low, surface.high)) / surface.reach, dim=1, keepdim=True
        )
        move[rows] = torch.where(
            better[:, None], step * (free / length).clamp(max=1), move[rows] / 3
        )
        rows = rows[~settled]
        if not len(rows):
            break
    return codes, best


def nearest_anchor(view: View, points: Tensor) -> Tensor:
    """(parts,): the row of `points` (anchors, components) that fits each part best."""
    if view.gram is None:
        sizes = (points**2).sum(dim=1)
    else:
        sizes = view.gram.flatten(1) @ (points[:, :, None] * points[:, None, :]).flatten(1).T
    return torch.addmm(sizes, view.scores, points.T, alpha=-2).argmin(dim=1)
