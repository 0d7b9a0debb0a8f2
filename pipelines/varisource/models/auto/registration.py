"""Each part's smooth displacement against a typical part: the start of a template's fit."""

import torch
from torch import Tensor

from varisource.models.auto.template import KNOTS, hats, interpolate, positions

_BLURS = (0.04, 0.02, 0.01, 0.005)  # of the scan's length
_STEPS = 3
_STIFFNESS = 10.0


def blur(curves: Tensor, width: float) -> Tensor:
    """Along the last axis, by a Gaussian of `width` samples. The ends are continued straight."""
    count = curves.shape[-1]
    along = positions(2, count, curves, 0)
    line = torch.lerp(curves[..., :1], curves[..., -1:], along)
    bends = curves - line
    spectrum = torch.fft.rfft(torch.cat([bends, -bends.flip(-1)[..., 1:-1]], dim=-1))
    spectrum *= torch.exp(along.square() * (-((torch.pi * width) ** 2) / 2))
    return line + torch.fft.irfft(spectrum)[..., :count]  # type: ignore[no-any-return]


def slope(curves: Tensor) -> Tensor:
    return torch.gradient(curves, dim=-1)[0]


def roughness(order: int, like: Tensor) -> Tensor:
    """(knots, knots): the sum of a displacement's squared differences of this order."""
    differences = like.new_ones(KNOTS).diag().diff(n=order, dim=0)
    return differences.T @ differences


def register(scans: Tensor) -> Tensor:
    """(parts, knots) displacements in samples, with a mean of zero. Slopes are matched, since a
    change of level or tilt leaves them alone, from a wide blur to a narrow one.

    `scans` (channels, parts, points) are on one clock, and share the displacements.
    """
    n_points = scans.shape[-1]
    samples = positions(n_points, n_points, scans, 0)
    spread = hats(n_points, samples)
    slopes = slope(blur(scans, max(_BLURS[1] * n_points, 1)))
    slopes = slopes - slopes.mean(dim=-1, keepdim=True)
    unlike = (slopes - slopes.median(dim=1, keepdim=True).values).square().sum(dim=(0, 2))
    typical = slopes[:, unlike.argmin(), None]
    spectra = torch.fft.rfft(slopes, 2 * n_points) * torch.fft.rfft(typical, 2 * n_points).conj()
    lags = (torch.fft.irfft(spectra.sum(dim=0)).argmax(dim=1) + n_points) % (
        2 * n_points
    ) - n_points
    moves = (lags - lags.median()).to(scans)[:, None].repeat(1, KNOTS)
    rough = roughness(1, scans)
    for share in _BLURS:
        width = max(share * n_points, 1)
        slopes = slope(blur(scans, width))
        for _ in range(_STEPS):
            at = samples + moves @ spread
            straightened = torch.stack([interpolate(each, at) for each in slopes])
            typical = straightened.mean(dim=1, keepdim=True)
            misfit = straightened - typical
            misfit -= misfit.mean(dim=-1, keepdim=True)
            effects = spread * slope(typical)
            curvature = (effects @ effects.mT).sum(dim=0)
            # The worse the parts agree, the less a bend of the displacement is believed.
            stiffness = _STIFFNESS * misfit.square().mean() * KNOTS / n_points
            stiffness = stiffness + 1e-3 * curvature.diagonal().mean() + 1e-20
            damping = torch.diag(0.05 * curvature.diagonal() + 1e-3 * stiffness)
            gradient = (misfit @ effects.mT).sum(dim=0) + stiffness * moves @ rough
            step = gradient @ torch.linalg.inv_ex(curvature + stiffness * rough + damping)[0]
            moves = moves - step.clamp(-2 * width, 2 * width)
            moves = moves - moves.mean(dim=0)
    return moves  # type: ignore[no-any-return]
