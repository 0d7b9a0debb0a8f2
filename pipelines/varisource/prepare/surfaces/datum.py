"""Which surfaces hold a part in place while it is compared with others.

A plain best fit shares a moved rib out over the whole part, so that unrelated sources come to
look alike. The surfaces that vary least should count most, as datums do on a drawing.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from varisource.prepare.surfaces.geometry import dot
from varisource.prepare.surfaces.reference import ON_TABLE, Reference
from varisource.prepare.surfaces.sampling import Sampler
from varisource.scans import Array

_ROUNDS = 20
_UNDEPENDABLE = 0.05  # edges still place a part that has nothing else to go by


def with_datum(
    reference: Reference, sampler: Sampler, used: Array, parts: list[Array]
) -> Reference:
    """Weigh each site by 1 / variance, found in turns with the small motions that it implies."""
    sites, normals = sampler.sites[used], sampler.normals[used]
    deviations = np.array([sampler.sample(part).deviations[used] for part in parts])
    deviations = np.nan_to_num(deviations) * dot(normals, sampler.directions[used])
    deviations -= np.median(deviations, axis=0)
    rigid = np.hstack([np.cross((sites - reference.centre) / reference.size, normals), normals])
    if reference.seated:
        rigid = rigid[:, ON_TABLE]
    kernel = sampler.kernel[used][:, used]
    weights = np.ones(len(sites))
    for _ in range(_ROUNDS):
        weighted = rigid.T * weights
        damped = weighted @ rigid + 1e-4 * weights.sum() * np.eye(len(weighted))
        left = deviations - np.linalg.solve(damped, weighted @ deviations.T).T @ rigid.T
        variance = kernel @ (left**2).mean(axis=0) / (kernel @ np.ones(len(sites)))
        floor = np.median(variance) + (sampler.step / 100) ** 2
        weights = np.minimum(2 * floor / (variance + floor), 1.5)
    apart, site = KDTree(sites).query(reference.points)
    near = apart < 1.5 * max(sampler.step, reference.step)
    return replace(reference, weights=np.where(near, weights[site], _UNDEPENDABLE))
