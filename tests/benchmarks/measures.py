"""How well a model found sources that are known."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata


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
