"""How well a model found sources that are known."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata
from sklearn.metrics.pairwise import nan_euclidean_distances


def pair_sources(learned, true):
    """For each true source: the learned one paired with it, and their |Spearman correlation|."""
    count = true.shape[1]
    ranks = rankdata(np.hstack([true, learned]), axis=0)
    agreement = np.abs(np.corrcoef(ranks, rowvar=False)[:count, count:])
    agreement = np.pad(agreement, ((0, 0), (0, max(0, count - learned.shape[1]))))
    rows, columns = linear_sum_assignment(-agreement)
    return columns, agreement[rows, columns]


def weakest_match(learned, true):
    return float(pair_sources(learned, true)[1].min())


def squared_error(model, parts):
    """To the noiseless scan, summed over the points and averaged over the parts."""
    rebuilt = model.inverse_transform(model.transform(parts.scans))
    return float(((rebuilt - parts.clean) ** 2).sum(axis=1).mean())


def slider_distance(model, scans):
    """How far the shapes along the sources stray from the nearest of these real parts, at worst,
    in multiples of the usual distance between a part and its nearest neighbour."""
    parts = model.recipe_.prepare(list(scans)).vectors
    ends = np.nanquantile(model.transform(scans), [0.005, 0.995], axis=0)
    steps = np.linspace(*ends, 15)[:, :, None] * np.eye(model.n_sources_)
    shapes = model.decode(steps.reshape(-1, model.n_sources_))
    usual = np.median(np.partition(nan_euclidean_distances(parts), 1)[:, 1])
    return float(nan_euclidean_distances(shapes, parts).min(axis=1).max() / usual)


def shift_response(model, shape, parts, pairs):
    """Move each true source by 3σ either way. In σ of the coordinates: the smallest move of the
    median of its own coordinate, and the largest of any other's."""
    rng = np.random.default_rng(0)
    before = model.transform(parts.scans)
    own, others = [], [0.0]
    for source, learned in enumerate(pairs):
        for sign in (-1, 1):
            sources = parts.sources.copy()
            sources[:, source] += sign * 3 * parts.sources[:, source].std()
            after = model.transform(shape.measure(sources, rng).scans)
            moves = np.abs(np.median(after, 0) - np.median(before, 0)) / before.std(axis=0)
            own.append(moves[learned])
            others.extend(np.delete(moves, learned))
    return min(own), max(others)
