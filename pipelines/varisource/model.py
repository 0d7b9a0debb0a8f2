"""The public model: read → prepare → encode → judge, behind scikit-learn's conventions."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from varisource import model_file
from varisource.calibration.accepted_words import describe_accepted
from varisource.calibration.baseline import choose_baseline, require_parts, without_pose
from varisource.calibration.calibrate import Wishes, calibrate
from varisource.calibration.limits import Limits
from varisource.calibration.review import renumbered, review_assessed
from varisource.calibration.summary import summarise
from varisource.errors import FitError, ModelFileError, RetrainingNeededError, VarisourceError
from varisource.files import write_whole
from varisource.models.base import MAX_SOURCES, Training
from varisource.models.compute import choose_device
from varisource.models.loading import load_autoencoder
from varisource.numerics.batching import per_part
from varisource.ordering import in_time_order
from varisource.prepare import kinds
from varisource.prepare.inputs import Parts, as_parts, as_scans
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.progress import Progress, portion, silent
from varisource.scans import Array, Scan
from varisource.scoring.adjustment import Tags
from varisource.scoring.assessment import Assessment, judge
from varisource.scoring.linear_projection import fit_directions
from varisource.scoring.readings import labels_of
from varisource.scoring.scorer import Scoring, point_weights
from varisource.scoring.standardisation import ResidualStandardisation
from varisource.scoring.statistics import Scores, source_name
from varisource.sources import readouts
from varisource.sources.arc_length import ArcLengthScale
from varisource.sources.describe import describe_sources, measure_move, path_along
from varisource.sources.matching import match_sources
from varisource.sources.numbering import carry_over, relabelled
from varisource.sources.source import Source
from varisource.sources.steering_words import describe_steering
from varisource.units import Units
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.sizes import DEFAULT_FLAG_RATE
from varisource_schemas.steering import PlainMovement
from varisource_schemas.streams import Kind
from varisource_schemas.views import Cloud

_PARTS_PER_SOURCE = 10


class VariationModel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Learns the sources of variation among parts, and scores new parts on them.

    `X` is a (parts, points) table with NaN for no reading, or scans of any length.
    With `n_sources=None` the method finds the number. `unit` and `x_unit` only label
    results, and x shares a `unit` that is a length unless `x_unit` is given. Surfaces that state
    their own unit are converted to `unit`, and are registered to the mesh `nominal` if any.

    `flag_rate` is the share of good parts to flag. `adjust_for` names the tags whose effect is
    accepted as normal. By default the model chooses them, and an empty list accepts none.
    `causes` names the tags that steer sources, likewise. Each of `movements` is made a source.
    """

    def __init__(
        self,
        n_sources: int | None = None,
        method: str = "auto",
        random_state: int | None = 0,
        *,
        recipe: RecipeOptions | None = None,
        unit: str = "",
        x_unit: str | None = None,
        device: str = "auto",
        method_options: Mapping[str, Any] | None = None,
        nominal: Cloud | None = None,
        flag_rate: float = DEFAULT_FLAG_RATE,
        adjust_for: Sequence[str] | None = None,
        causes: Sequence[str] | None = None,
        movements: Sequence[PlainMovement] = (),
    ) -> None:
        self.n_sources = n_sources
        self.method = method
        self.random_state = random_state
        self.recipe = recipe
        self.unit = unit
        self.x_unit = x_unit
        self.device = device
        self.method_options = method_options
        self.nominal = nominal
        self.flag_rate = flag_rate
        self.adjust_for = adjust_for
        self.causes = causes
        self.movements = movements

    def fit(self, X: Any, y: object = None, *, progress: Progress = silent) -> Self:
        # These import PyTorch, which a loaded model seldom needs.
        from varisource.models.fitting import fitting_by, method_named
        from varisource.sources.pca_curve import pca_errors

        method = method_named(self.method)
        device, wishes = choose_device(self.device), Wishes(self.flag_rate, self.adjust_for)
        try:
            rng = np.random.default_rng(self.random_state)
        except (TypeError, ValueError) as error:
            raise FitError(
                f"The seed {self.random_state!r} can't be used. Give a whole number of 0 or more."
            ) from error
        parts = as_parts(X)
        require_parts(len(parts))

        progress(0, "Preparing the scans")
        options = RecipeOptions.model_validate(self.recipe or {})
        ordered = in_time_order(parts) if isinstance(parts, list) else parts
        recipe = kinds.set_up(ordered, options, self.unit, self.nominal, portion(progress, 0, 0.02))
        prepared_at = recipe.share_of_fit
        baseline = choose_baseline(parts, recipe, rng, portion(progress, 0.02, prepared_at))
        recipe, baseline = without_pose(recipe, baseline)
        vectors, tags = baseline.vectors, labels_of(parts)[1][baseline.rows]
        fit_on = fitting_by(method, recipe, self.causes, self.movements)
        self._check_source_count(*vectors.shape)
        stage = portion(progress, prepared_at, 0.95)
        settings = self.method_options or {}
        training = Training(self.n_sources, rng, recipe.x, device, stage, settings, vectors.order)
        training = replace(training, tags=tags, channels=[c.x for c in recipe.channels.values()])
        if isinstance(recipe, SurfaceRecipe):
            training = replace(training, surface=recipe)
        fit = fit_on(vectors, training)

        progress(0.95, "Measuring the sources")
        codes = per_part(fit.autoencoder.encode, vectors)
        units = recipe.units(self.unit, self.x_unit)
        measured_codes = codes[training.complete(vectors)]
        scale, sources = describe_sources(fit, recipe, vectors, measured_codes, units)
        standardisation, measured = ResidualStandardisation.fit(
            recipe, fit.autoencoder, vectors, fit.unseen, self.flag_rate, baseline.sight
        )
        self.recipe_, self.autoencoder_, self.scale_ = recipe, fit.autoencoder, scale
        self.point_weights_, self.standardisation_ = point_weights(vectors), standardisation
        self.directions_, self.sources_ = fit_directions(fit.autoencoder, vectors, codes), sources
        wishes = self._wishes()
        limits, scores = calibrate(parts, baseline, self._own_scoring(), fit, measured, wishes)
        self.limits_ = limits
        assessed = self._judge(scores, tags)
        left_out = {part.row: part.reason for part in baseline.left_out}
        review = review_assessed(parts, baseline.rows, assessed, left_out, limits.reference)
        straight = pca_errors(fit, vectors, len(sources))
        summary = summarise(fit, baseline, sources, review, list(self.causes or ()), straight)
        self.summary_ = summary.revised(sources, summary.left_out, review, self.accepted_)
        progress(1, "Done")
        return self

    @property
    def kind_(self) -> Kind:
        """That of the streams that it can serve."""
        return "surface" if self.recipe_.kind == "surface" else "profile"

    @property
    def n_sources_(self) -> int:
        return len(self.sources_)

    @property
    def source_numbers_(self) -> list[int]:
        """Ascending. A model that took its numbers over from another may skip some."""
        return [source.number for source in self.sources_]

    @property
    def source_units_(self) -> dict[int, str]:
        """The unit of each source's coordinate, by its number."""
        units = self.units_
        return {
            each.number: readouts.unit_of(each.movement, units.of(each.channel))
            for each in self.sources_
        }

    @property
    def n_features_in_(self) -> int:
        return self.recipe_.n_readings

    @property
    def x_(self) -> Array:
        """The position of each column that `inverse_transform` returns: x, or x, y and z, or x
        and the place of its channel in `recipe_.channels`."""
        return self.recipe_.points

    @property
    def units_(self) -> Units:
        return self.recipe_.units(self.unit, self.x_unit)

    @property
    def scoring_(self) -> Scoring:
        limits = self.limits_
        return limits.scoring(self._own_scoring(max(0.5, limits.missing), limits.local or np.inf))

    @property
    def accepted_(self) -> list[str]:
        """What the limits accept as normal, in a sentence for each tag."""
        return describe_accepted(self.limits_, self.source_units_)

    def transform(self, X: Any) -> Array:
        """(parts, sources) coordinates, with NaN for a part that can't be scored."""
        parts = self._parts(X)
        return self.scoring_.coordinates(parts)

    def inverse_transform(self, V: Any) -> Array:
        """The (parts, points) heights at `x_`. A short curve is continued at its last height.

        For a surface, they are the distances from `x_` along `recipe_.normals`.
        """
        vectors = self.decode(V)
        return self.recipe_.heights(vectors)

    def decode(self, V: Any) -> Array:
        """The vectors, as the recipe prepares them, at the coordinates `V` (parts, sources)."""
        check_is_fitted(self)
        coordinates = np.asarray(V, dtype=np.float64)
        if coordinates.ndim != 2 or coordinates.shape[1] != self.n_sources_:
            raise VarisourceError(
                f"Expected coordinates of parts × {self.n_sources_}, got {coordinates.shape}."
            )
        return self.scoring_.autoencoder.decode(self.scale_.codes(coordinates))

    def assess(self, X: Any, *, progress: Progress = silent) -> pd.DataFrame:
        """A row per part: source_1…, t2, residual, severity, flag, missing, local and reason.

        A surface also has its pose, and the spot where its residual is most unusual.
        """
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(self.assessment(X, progress=progress).columns, index, copy=False)

    def assessment(self, X: Any, *, progress: Progress = silent) -> Assessment:
        """What `assess` puts in a table, as arrays."""
        return self._judge(*self._score(X, progress))

    def with_sources(self, sources: Sequence[Source], factors: Array) -> Self:
        """A copy with these in the places of its own, scaled by `factors`, in order of number."""
        other, summary = copy.copy(self), self.summary_
        order = np.argsort([source.number for source in sources])
        other.scale_ = self.scale_.scaled(factors).reordered(order)
        other.limits_ = self.limits_.rearranged(order, factors)
        other.sources_ = [sources[column] for column in order]
        turns = {
            old: (new.number, int(sign))
            for old, new, sign in zip(self.source_numbers_, sources, np.sign(factors), strict=True)
        }
        review = summary.review and renumbered(summary.review, turns)
        other.summary_ = summary.revised(other.sources_, summary.left_out, review, other.accepted_)
        return other

    def with_limits(self, limits: Limits) -> Self:
        """A copy that judges by other limits. It shares everything else, so it costs nothing."""
        check_is_fitted(self)
        if len(limits.centre) != self.n_sources_:
            raise VarisourceError(
                f"These limits are for {len(limits.centre)} sources, and the model has "
                f"{self.n_sources_}. Take limits with this model."
            )
        other = copy.copy(self)
        other.limits_, summary = limits, self.summary_
        other.summary_ = summary.revised(
            self.sources_, summary.left_out, summary.review, other.accepted_
        )
        return other

    def take_limits(self, X: Any, *, progress: Progress = silent) -> Limits:
        """New limits from good parts after a deliberate change, for `with_limits`.

        The sources stay as they are. Where limits alone would hide faults, this raises
        `RetrainingNeededError`.
        """
        from varisource.calibration.new_limits import take_limits  # which imports PyTorch

        check_is_fitted(self)
        return take_limits(as_parts(X), self._own_scoring(), self.limits_, self._wishes(), progress)

    def rebaseline(self, X: Any, *, progress: Progress = silent) -> Self:
        """A model that takes these parts as good: this one with new limits where that keeps its
        sensitivity, or else one fitted on them, whose like sources keep their numbers."""
        try:
            return self.with_limits(self.take_limits(X, progress=progress))
        except RetrainingNeededError:
            new = copy.copy(self).fit(X, progress=progress)
        matches = match_sources(new, self, [as_scans(as_parts(X))])
        return relabelled(new, carry_over(new, matches, max(self.source_numbers_) + 1))

    def mismatch(self, scan: Scan) -> str | None:
        """Why `assess` would refuse this scan as being of another layout, if it would."""
        cause = self.recipe_.mismatch(scan)
        return cause and f"The scan {cause}."

    def column_of(self, source: int) -> int:
        """Where the source with this number stands in `sources_`, and among the coordinates."""
        if source not in self.source_numbers_:
            known = ", ".join(map(str, self.source_numbers_))
            raise VarisourceError(f"This model has no source {source}. Its sources are {known}.")
        return self.source_numbers_.index(source)

    def describe_move(self, source: int, coordinate: float, start: float = 0) -> str:
        """How a part at `coordinate` on the source with this number differs from one at `start`,
        which is the typical part unless it is given."""
        column = self.column_of(source)
        path = path_along(self.autoencoder_, self.scale_, column, start, coordinate)
        move = measure_move(self.recipe_, self.sources_[column], path, coordinate - start)
        return readouts.describe(move, self.units_) if coordinate or start else "the typical part"

    def describe_sigma(self, source: int) -> str:
        """What one standard deviation up the source with this number does to a part."""
        return readouts.describe(self.sources_[self.column_of(source)].readouts, self.units_)

    def describe_steering(self, source: int) -> str:
        """What tag or plain movement the source with this number follows, or "" if none."""
        return describe_steering(self.sources_[self.column_of(source)], self.units_)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        return np.array(list(map(source_name, self.source_numbers_)), dtype=object)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        check_is_fitted(self)
        recipe, recipe_arrays = self.recipe_.state()
        # Where it was trained says nothing about where it will be loaded, and a generator that
        # stood for the seed has moved on.
        seed = self.random_state if isinstance(self.random_state, Integral) else None
        parameters = self.get_params() | {"device": "auto", "random_state": seed}
        header = model_file.Header(
            parameters={
                name: value.item() if isinstance(value, np.generic) else value
                for name, value in parameters.items()
                if name != "nominal"  # the recipe holds what it needs of that
            },
            kind=self.recipe_.kind,
            recipe=recipe,
            sources=self.sources_,
            limits=self.limits_,
            summary=self.summary_,
        )
        groups = {
            "recipe": recipe_arrays,
            **self.standardisation_.state(),
            "straight": {"directions": self.directions_},
            "limits": {"point_weights": self.point_weights_},
            "gauge": asdict(self.scale_),
            "autoencoder": self.autoencoder_.state(),
        }
        return model_file.pack(header, groups)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        header, groups = model_file.unpack(content)
        try:
            model = cls(**header.parameters)
            model.recipe = model.recipe and RecipeOptions.model_validate(model.recipe)
            model.movements = tuple(map(PlainMovement.model_validate, model.movements))
            model.recipe_ = kinds.RECIPES[header.kind].from_state(header.recipe, groups["recipe"])
            model.standardisation_ = ResidualStandardisation.from_state(model.recipe_, groups)
            model.point_weights_ = groups["limits"]["point_weights"]
            model.directions_ = groups["straight"]["directions"]
            model.scale_ = ArcLengthScale(**groups["gauge"])
            model.autoencoder_ = load_autoencoder(model.method, groups["autoencoder"])
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise ModelFileError(f"a damaged model, or of an unknown method: {error}.") from error
        model.sources_, model.summary_ = header.sources, header.summary
        model.limits_ = header.limits
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_source_count(self, n_parts: int, n_features: int) -> None:
        most = min(MAX_SOURCES, n_parts // _PARTS_PER_SOURCE, n_features - 1)
        whole = isinstance(self.n_sources, Integral)
        if self.n_sources is not None and not (whole and 1 <= self.n_sources <= most):
            raise FitError(
                f"Can't fit {self.n_sources!r} sources: {n_parts} parts of {n_features} points "
                f"support 1 to {most}."
            )

    def _wishes(self) -> Wishes:
        steering = [each.steering.tag if each.steering else "" for each in self.sources_]
        return Wishes(self.flag_rate, self.adjust_for, steering)

    def _judge(self, scores: Scores, tags: Tags) -> Assessment:
        homes = [source.channel for source in self.sources_]
        return judge(scores, tags, self.limits_, self.source_numbers_, self.units_, homes)

    def _own_scoring(self, most_missing: float = 1, worth_locating: float = 1) -> Scoring:
        fitted = self.autoencoder_, self.scale_, self.point_weights_, self.standardisation_
        return Scoring(self.recipe_, *fitted, self.directions_, most_missing, worth_locating)

    def _score(self, X: Any, progress: Progress = silent) -> tuple[Scores, Tags]:
        parts = self._parts(X)
        return self.scoring_.score(parts, progress), labels_of(parts)[1]

    def _parts(self, X: Any) -> Parts:
        check_is_fitted(self)
        parts, recipe = as_parts(X), self.recipe_
        if isinstance(X, pd.DataFrame) and isinstance(parts, list):
            recipe.check_layout(parts)
        return parts


def load(path: str | os.PathLike[str]) -> VariationModel:
    try:
        return VariationModel.from_bytes(Path(path).read_bytes())
    except OSError as error:
        raise ModelFileError(f"{path}: can't be read: {error.strerror}.") from error
    except ModelFileError as error:
        raise ModelFileError(f"{path}: {error}") from error
