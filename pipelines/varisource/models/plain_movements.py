"""The plain things that can happen to a profile, or to one feature of it."""

import torch
from torch import Tensor

_CUTS = 41
_ONSET = 0.3  # of a feature's steepest slope


def plain_movements(profile: Tensor) -> tuple[Tensor, Tensor]:
    """The effects (movements, points) on `profile`, at no particular scale: first of the whole
    part's movements, and then of its features'.

    Any stretch between two cuts may hold a feature. Its slope is the profile's, less the straight
    line between the slopes at the cuts, so that a tilted or bowed base stays where it is.
    """
    x, slopes = torch.arange(len(profile)).to(profile), torch.gradient(profile)[0]
    cuts = torch.linspace(0, len(x) - 1, min(_CUTS, len(x)), device=x.device).round().long()
    start, end = cuts[torch.triu_indices(len(cuts), len(cuts), 2, device=x.device)][:, :, None]
    held = x.long().clamp(start, end)
    feature = slopes[held] - slopes[start].lerp(slopes[end], (held - start).to(x) / (end - start))
    size = feature.cumsum(dim=1) - feature / 2
    steep = feature.abs() >= _ONSET * feature.abs().amax(dim=1, keepdim=True)
    # A width is taken about a fixed place, or any mix with a shift would pass for one.
    anchors = _middle(x, feature), x.where(steep, x[-1]).amin(dim=1, keepdim=True)
    along = x - x.mean()
    whole = [
        x**0,
        along,
        along**2 - (along**2).mean(),
        slopes,
        profile,
        profile - profile[0],
        along * slopes,
    ]
    whole.append((x - _middle(x, slopes)) * slopes)
    widths = [(x - anchor) * feature for anchor in anchors]
    spreading = size + widths[0]  # at a fixed area
    return torch.stack(whole), torch.cat([feature, size, size - size[:, -1:], *widths, spreading])


def _middle(x: Tensor, slopes: Tensor) -> Tensor:
    return (slopes.abs() @ x / slopes.abs().sum(dim=-1).clamp(min=1e-20))[..., None]
