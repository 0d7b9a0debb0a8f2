"""Scans and decoded shapes, as the curves that the API sends."""

from collections.abc import Sequence

import numpy as np

from varisource.scans import Array, Scan
from varisource.spc.reconstruction import reconstruct
from varisource.units import SAMPLES, unit_of_x
from varisource_schemas.parts import Score
from varisource_schemas.shapes import Curve, PreparedScan, Shape, Surface
from varisource_schemas.streams import StreamSettings
from varisource_services.errors import ServiceError
from varisource_services.scoring import Scorer, or_none


def raw_curve(scan: Scan, settings: StreamSettings) -> Curve:
    x_unit = unit_of_x(settings.unit, settings.x_unit)
    x, x_unit = (np.arange(len(scan.z)), SAMPLES) if scan.x is None else (scan.x, x_unit)
    return Curve(x=x.tolist(), z=or_none(scan.z), x_unit=x_unit, unit=settings.unit)


@np.errstate(all="ignore")  # absurd readings overflow, and are sent as null
def prepared_scan(scorer: Scorer, scan: Scan, stored: Sequence[Score]) -> PreparedScan | None:
    """Rebuilt from the stored coordinates, or from fresh ones if this model has stored none."""
    own = [score for score in stored if score.model == scorer.model_id]
    (score,) = own or scorer.score([scan])
    if score.missing is None:  # the recipe could make no vector of it
        return None
    given = score.coordinates
    coordinates = [given[n - 1] if given else np.nan for n in scorer.model.source_numbers_]
    rebuilt = reconstruct(scorer.model, scan, np.array(coordinates))
    return PreparedScan(
        **dict(scorer.shape(rebuilt.prepared)),
        reconstruction=or_none(rebuilt.reconstruction) if given else None,
        residual=or_none(rebuilt.residual) if given else None,
        vector_residual=or_none(rebuilt.vector_residual) if given else None,
    )


@np.errstate(all="ignore")
def decoded_shape(scorer: Scorer, coordinates: Sequence[float | None]) -> Shape | Surface:
    return scorer.shape(scorer.model.recipe_.curves(decoded_vector(scorer, coordinates)[None])[0])


def decoded_vector(scorer: Scorer, coordinates: Sequence[float | None]) -> Array:
    """`coordinates[n - 1]` is on source n, and typical if it is null or left out."""
    model, moved = scorer.model, moved_sources(scorer, coordinates)
    return np.asarray(model.decode([[moved.get(n, 0.0) for n in model.source_numbers_]])[0])


def moved_sources(scorer: Scorer, coordinates: Sequence[float | None]) -> dict[int, float]:
    """The coordinates that are not typical, by source."""
    sources = scorer.model.source_numbers_
    moved = {number: value for number, value in enumerate(coordinates, 1) if value}
    if unknown := moved.keys() - sources:
        raise ServiceError(
            f"Model {scorer.model_id} has no source {min(unknown)}, so that coordinate must be "
            f"null. Its sources are {', '.join(map(str, sources))}."
        )
    return moved
