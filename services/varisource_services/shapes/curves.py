"""Scans and decoded shapes, as the curves that the API sends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from varisource.prepare.channels.layout import slots_of
from varisource.scans import Array, Scan
from varisource.spc.reconstruction import reconstruct
from varisource.units import SAMPLES, unit_of_x
from varisource_schemas.channels import Channel
from varisource_schemas.parts import Score
from varisource_schemas.shapes import (
    AnyShape,
    ChannelShape,
    Curve,
    NamedCurve,
    PreparedChannel,
    PreparedChannels,
    PreparedScan,
    RawChannels,
)
from varisource_schemas.streams import StreamSettings
from varisource_services.errors import ServiceError
from varisource_services.scoring import Scorer, or_none


def raw_curve(scan: Scan, settings: StreamSettings) -> Curve | RawChannels:
    curves = {name: _as_sent(each, settings) for name, each in scan.curves.items()}
    if not scan.channels:
        return curves[""]
    return RawChannels(channels=[NamedCurve(name=n, **dict(each)) for n, each in curves.items()])


def _as_sent(curve: Channel, settings: StreamSettings) -> Curve:
    unit = curve.unit or settings.unit
    x_unit = unit_of_x(unit, curve.x_unit or settings.x_unit)
    x, x_unit = (np.arange(len(curve.z)), SAMPLES) if curve.x is None else (curve.x, x_unit)
    return Curve(x=x.tolist(), z=or_none(curve.z), x_unit=x_unit, unit=unit)


@np.errstate(all="ignore")  # absurd readings overflow, and are sent as null
def prepared_scan(
    scorer: Scorer, scan: Scan, stored: Sequence[Score]
) -> PreparedScan | PreparedChannels | None:
    """Rebuilt from the stored coordinates, or from fresh ones if this model has stored none."""
    own = [score for score in stored if score.model == scorer.model_id]
    (score,) = own or scorer.score([scan])
    if score.missing is None:  # the recipe could make no vector of it
        return None
    given = score.coordinates
    coordinates = [given[n - 1] if given else np.nan for n in scorer.model.source_numbers_]
    rebuilt = reconstruct(scorer.model, scan, np.array(coordinates))
    shape = scorer.shape(rebuilt.prepared)
    vector_residual = or_none(rebuilt.vector_residual) if given else None

    def explained(points: slice) -> dict[str, Any]:
        curves = {"reconstruction": rebuilt.reconstruction, "residual": rebuilt.residual}
        return {name: or_none(each[points]) if given else None for name, each in curves.items()}

    if not isinstance(shape, ChannelShape):
        return PreparedScan(
            **dict(shape), **explained(slice(None)), vector_residual=vector_residual
        )
    channels = [
        PreparedChannel(**dict(curve), **explained(slot.points))
        for curve, slot in zip(shape.channels, slots_of(scorer.model.recipe_), strict=True)
    ]
    return PreparedChannels(model=shape.model, channels=channels, vector_residual=vector_residual)


@np.errstate(all="ignore")
def decoded_shape(scorer: Scorer, coordinates: Sequence[float | None]) -> AnyShape:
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
