"""Made-up parts that hold the surface down where a code has a gap.

Between the bulk and a small group, such as a few short runs, no part says where the surface goes.
It may swing far out there, which would inflate the group's coordinates and show absurd shapes.
"""

import torch
from torch import Tensor

from varisource.models.auto.candidate import Candidate

_PARTS_PER_SIDE = 12
_STEPS = 8
_FEWEST_BEYOND = 3
_NARROWEST_SIGMAS = 0.1
_LONGEST_WAY = 1.3  # over the straight one; an arc of 140° is still allowed


def bridge_gaps(candidate: Candidate) -> tuple[Tensor, Tensor]:
    """Codes (parts, sources) and scores (parts, components), straight across each wild gap."""
    codes, surface = candidate.codes, candidate.surface
    shares = torch.linspace(0, 1, _STEPS + 1).to(codes)[:, None, None]
    all_codes, all_scores = [codes[:0]], [surface.weights[:0]]
    for source, values in enumerate(codes.T):
        ordered, order = values.sort()
        wide = (ordered.diff() > _NARROWEST_SIGMAS * values.std()).nonzero()[:, 0] + 1
        for cut in wide.tolist():
            count = min(_PARTS_PER_SIDE, cut, len(codes) - cut)
            if count < _FEWEST_BEYOND:
                continue
            # Only this code moves along a way. The others are those of a part beside the gap.
            ways = codes[order[cut - count : cut + count]].repeat(_STEPS + 1, 1, 1)
            ways[:, :, source] = ordered[cut - 1].lerp(ordered[cut], shares[:, :, 0])
            path = surface(ways.flatten(0, 1)).view(_STEPS + 1, 2 * count, -1)
            straight = (path[-1] - path[0]).norm(dim=1).sum()
            if path.diff(dim=0).norm(dim=2).sum() > _LONGEST_WAY * straight:
                all_codes.append(ways[1:-1].flatten(0, 1))
                all_scores.append(path[0].lerp(path[-1], shares)[1:-1].flatten(0, 1))
    return torch.cat(all_codes), torch.cat(all_scores)
