"""Steering any method's sources by tags and by plain movements.

Where the method's own codes hold a tag's cause, they are mixed anew so that one follows it. A cause
that they miss, such as one too small to count by its variance, is read off the scan by regression,
and the method is fitted again on what that leaves.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

import numpy as np
from scipy.stats import zscore

from varisource.errors import FitError
from varisource.models.base import MAX_FOUND_SOURCES, MAX_SOURCES, Fit, Method, Training, Unseen
from varisource.models.basis import MAX_COMPONENTS, Basis
from varisource.models.compute import to_array, to_tensor
from varisource.models.principal_components import fit_basis
from varisource.models.steering.autoencoders import Regressed, Regression, Remixed
from varisource.models.steering.choosing import (
    Cause,
    correlation,
    describe,
    distinct_causes,
    is_clear,
)
from varisource.models.steering.reading import Reading
from varisource.models.steering.targets import Target, targets_of
from varisource.models.steering.turning import clear_weights, turn, with_tangents, without_crosstalk
from varisource.numerics.batching import per_part, sample_size
from varisource.progress import portion
from varisource.scans import Array
from varisource_schemas.steering import PlainMovement

_MOST_PARTS = 4000
_MISSED = 0.05  # of a tag's variance: what the scans tell of it and the codes don't
_GAINED = 0.01
_REFITS = 3
_FIRST_FIT = 0.8  # of the work
_RIDGE_ROUNDS = 8
_SHOWN = 0.5  # of a movement's effect must be within the sources' reach
_DISTINCT = 0.98  # the correlation up to which a source is no mere mix of others
_SAME = 0.9  # and that from which a movement is what a tag does


@dataclass(frozen=True)
class Knowledge:
    causes: Sequence[str] | None = ()  # None: choose them
    # Each from the typical vector to its effect.
    movements: Mapping[PlainMovement, Callable[[Array], Array]] = field(default_factory=dict)


def fit_steered(method: Method, knowledge: Knowledge, vectors: Array, training: Training) -> Fit:
    assert training.times is not None and training.tags is not None
    rows = np.flatnonzero(training.complete(vectors))[: sample_size(vectors.shape[1], _MOST_PARTS)]
    rows = rows[training.times[rows].argsort()]
    targets = targets_of(training.tags[rows], knowledge.causes)
    if not targets and not knowledge.movements:
        return method.fit(vectors, training)
    first = replace(training, progress=portion(training.progress, 0, _FIRST_FIT))
    fit, points = method.fit(vectors, first), _Points(vectors, rows)
    clear = partial(is_clear, tried=2 * len(targets), named=knowledge.causes is not None)
    by_points = [points.read(target) for target in targets]
    direct: list[Reading] = []
    for refits in range(_REFITS + 1):
        codes = _tamed(per_part(fit.autoencoder.encode, vectors[rows]))
        own = zscore(codes[:, len(direct) :])
        rest = [each for each in by_points if each.tag not in {r.tag for r in direct}]
        pairs = [(each, Reading.of(each.target, own)) for each in rest]
        gains = [(one.explained - other.in_order) * clear(one) for one, other in pairs]
        # Where the method must be fitted again anyway, a smaller gain is worth having.
        least = _GAINED if direct or max(gains, default=0) > _MISSED else _MISSED
        chosen = (
            one if gain > least and refits < _REFITS else other
            for (one, other), gain in zip(pairs, gains, strict=True)
        )
        readings = [*direct, *filter(clear, chosen)]
        causes = distinct_causes(readings, targets)
        room = min((training.n_sources or MAX_SOURCES) - 1, MAX_FOUND_SOURCES)
        wanted = [each.reading for each in causes if any(each.reading is r for r in by_points)]
        if len(wanted[:room]) <= len(direct):
            break
        direct = wanted[:room]
        shares = _FIRST_FIT + (1 - _FIRST_FIT) * (refits + np.arange(2)) / _REFITS
        stage = replace(training, progress=portion(training.progress, *shares))
        fit = points.fit(method, direct, stage)

    codes[:, : len(direct)] = points.held_out(direct)
    pinned = {each: _mix_like(each, fit, codes, own) for each, own in knowledge.movements.items()}
    in_time = replace(training, times=np.arange(len(rows)))
    return _remixed(fit, codes, pinned, causes, [each.tag for each in direct], targets, in_time)


def _remixed(
    fit: Fit,
    codes: Array,
    pinned: Mapping[PlainMovement, Array],
    causes: list[Cause],
    direct: list[str],
    targets: list[Target],
    training: Training,
) -> Fit:
    """The first `codes` are those of the `direct` tags."""
    readers, followed = list[Array](), []
    for cause in causes:
        reading = cause.reading
        if reading.tag in direct:
            reader = np.eye(codes.shape[1])[direct.index(reading.tag)]
        else:
            reader = clear_weights(reading.goal, codes[reading.target.known])
        # With too few sources allowed, none may be left for a cause that the scans do show.
        shown = correlation(reading.goal, codes[reading.target.known] @ reader[:, None]) ** 2
        taken = correlation(codes @ reader, codes @ _table(readers, codes))
        if 2 * shown > reading.explained and taken < _DISTINCT:
            readers.append(reader)
            followed.append(cause)
    goals = [each.goal for each in followed]
    if goals:
        readers = list(without_crosstalk(_table(readers, codes), codes, np.column_stack(goals)).T)
    columns = {}
    for movement, reader in pinned.items():
        alike = [
            correlation(codes @ reader, codes @ each[:, None]) for each in readers[: len(goals)]
        ]
        if max(alike, default=0) > _SAME:
            columns[int(np.argmax(alike))] = movement
        elif correlation(codes @ reader, codes @ _table(readers, codes)) < _DISTINCT:
            columns[len(readers)] = movement
            readers.append(reader)
    if len(columns) < len(pinned):
        raise FitError(
            "The scans can't tell these movements apart, or from what the tags do. Pin fewer."
        )
    if not readers:
        return fit
    fit, places = turn(fit, codes, _table(readers, codes), goals, training)
    sources = cast(Remixed, fit.autoencoder).sources(codes)
    steering = {
        place: describe(cause, sources[:, place], targets)
        for place, cause in zip(places, followed, strict=False)
    }
    return replace(fit, steering=steering, pinned={places[n]: each for n, each in columns.items()})


class _Points:
    """A sample of the vectors in time order, from whose principal components tags are read."""

    def __init__(self, vectors: Array, rows: Array) -> None:
        self._vectors, self._rows = vectors, rows
        rng = np.random.default_rng(0)
        self._basis, filled = fit_basis(to_tensor(vectors[rows]), rng, MAX_COMPONENTS)
        self._filled, self._noise = to_array(filled), float(self._basis.noise) ** 0.5
        self._scores = to_array(self._basis.scores(filled)) / self._noise

    def read(self, target: Target) -> Reading:
        return Reading.of(target, self._scores)

    def held_out(self, readings: list[Reading]) -> Array:
        """(parts, readings), on the scale of the codes that a fit makes of them."""
        codes = [each.held_out / (self._scores @ each.weights).std() for each in readings]
        return np.reshape(codes, (len(readings), len(self._rows))).T

    def fit(self, method: Method, readings: list[Reading], training: Training) -> Fit:
        weights = np.column_stack([each.weights for each in readings])
        weights /= self._noise * (self._scores @ weights).std(axis=0)
        basis = Basis.from_state(self._basis.state(), np.asarray)
        regression, leverage = Regression.fit(basis, weights, self._filled)
        read, count = per_part(regression.encode, self._vectors), len(readings)
        total = training.n_sources or (
            MAX_SOURCES if count + MAX_FOUND_SOURCES > MAX_SOURCES else 0
        )
        rest = replace(training, n_sources=total - count if total else None)
        inner = method.fit(self._vectors - regression.decode(read), rest)
        read[self._rows], shrunk = self.held_out(readings), np.ones((len(read), 1))
        shrunk[self._rows, 0] -= leverage.clip(max=0.5)
        rows = inner.unseen.rows
        codes = np.hstack([read[rows], inner.unseen.codes])
        return Fit(
            Regressed(regression, inner.autoencoder),
            Unseen(rows, codes, inner.unseen.residuals[:] / shrunk[rows]),
            stability=None if inner.stability is None else np.r_[np.ones(count), inner.stability],
            rivals=None if inner.rivals is None else np.r_[np.arange(count), inner.rivals + count],
        )


def _tamed(codes: Array) -> Array:
    """One part that the method has misplaced would otherwise decide every regression."""
    low, high = np.quantile(codes, [0.01, 0.99], axis=0)
    return np.asarray(codes.clip(1.2 * low - 0.2 * high, 1.2 * high - 0.2 * low))


def _table(readers: list[Array], codes: Array) -> Array:
    return np.reshape(readers, (len(readers), codes.shape[1])).T


def _mix_like(
    movement: PlainMovement, fit: Fit, codes: Array, effect_on: Callable[[Array], Array]
) -> Array:
    """(codes,): the reader of the source whose effect is most like this movement's."""
    spread, middle = codes.std(axis=0), np.median(codes, axis=0, keepdims=True)
    (typical,), (tangents,) = with_tangents(fit.autoencoder, middle, np.diag(spread))
    effect = effect_on(typical)
    tangents, effect = tangents[:, np.isfinite(effect)].T, effect[np.isfinite(effect)]
    gram, overlap = tangents.T @ tangents, tangents.T @ effect
    alone = overlap / gram.diagonal().clip(min=1e-300)
    direction = alone * (np.arange(len(alone)) == (alone * overlap).argmax())
    # A ridge of the misfit keeps out a source that the channel hardly shows, however well it fits.
    for _ in range(_RIDGE_ROUNDS):
        ridge = np.square(tangents @ direction - effect).sum() / (direction @ direction + 1e-300)
        direction = np.linalg.lstsq(gram + ridge * np.eye(len(gram)), overlap)[0]
    if (overlap @ direction) ** 2 <= _SHOWN * (direction @ gram @ direction) * (effect @ effect):
        raise FitError(
            f"The parts don't vary by this {movement.kind}, so no source can be pinned to it. "
            "Choose another movement, or another stretch of x."
        )
    return np.asarray(np.linalg.solve(np.atleast_2d(np.cov(codes.T)), direction * spread))
