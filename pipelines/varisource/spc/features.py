"""The quantity that a specification is on, for each part: a coordinate, or a feature of the scan.

Features are taken from the readings, since a reconstruction smooths away the very fault that a
specification is there to catch.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from varisource.errors import VarisourceError
from varisource.model import VariationModel
from varisource.prepare.channels.recipe import channel_of, spelt_as
from varisource.prepare.recipe import RecipeKind
from varisource.scans import Array, Scan
from varisource.scoring.assessment import Columns
from varisource.spc.bounds import Excursion
from varisource.spc.profile_features import ChannelGauge, ProfileGauge
from varisource.spc.surface_features import SurfaceGauge
from varisource.spc.tolerances import Deviations, NominalGauge, Tally
from varisource.units import Units, in_channel
from varisource_schemas.capability import Specification

Measured: TypeAlias = float | Deviations | Excursion

_ALONG_X = ("peak_position", "width_at", "length")
_NAMES = {
    "peak_position": "position of the peak",
    "height_at": "height",
    "width_at": "width",
    "deviation": "deviation from the nominal mesh",
}


class Gauge(Protocol):
    def fault(self, feature: Specification) -> str | None:
        """Why it can't be measured on such parts, if it can't."""

    def read(self, scan: Scan, features: Sequence[Specification]) -> Sequence[Measured]: ...


# From a recipe and the typical part's vector (1, features).
_GAUGES: dict[RecipeKind, Callable[[Any, Array], Gauge]] = {
    "profile": lambda recipe, typical: ProfileGauge(recipe, recipe.heights_at_x(typical)[0]),
    "channels": ChannelGauge.of,
    "surface": lambda recipe, typical: SurfaceGauge(
        recipe, recipe.shapes(typical)[0], NominalGauge(recipe)
    ),
}


def values_of(
    model: VariationModel,
    specifications: Sequence[Specification],
    scans: Iterable[Scan],
    assessed: Columns,
    tally: Tally | None = None,
) -> list[Array]:
    """For each specification, (parts,) with NaN for no value. `assessed` is of these scans."""
    for specification in specifications:
        check(model, specification)
    on_scans = [each for each in specifications if not each.source]
    measured: Iterator[Array] = iter(measure(model, on_scans, scans, tally).T if on_scans else ())
    return [
        np.asarray(assessed[each.quantity], np.float64) if each.source else next(measured)
        for each in specifications
    ]


@np.errstate(all="ignore")  # absurd readings overflow, and give no value
def measure(
    model: VariationModel,
    features: Sequence[Specification],
    scans: Iterable[Scan],
    tally: Tally | None = None,
) -> Array:
    """(parts, features), with NaN where a dropout leaves one in doubt.

    `tally` is told where each surface is out of tolerance.
    """
    gauge, rows = gauge_of(model), []
    for scan in scans:
        found = [np.nan] * len(features) if model.mismatch(scan) else gauge.read(scan, features)
        rows.append([*map(float, found)])
        for each in found:
            if tally and isinstance(each, Deviations):
                tally.add(each)
    return np.array(rows, dtype=np.float64).reshape(len(rows), len(features))


def in_words(specification: Specification) -> str:
    """What it is on, such as "the height at x = 0.4 in channel force"."""
    if specification.source:
        return f"source {specification.source}"
    name = _NAMES.get(specification.quantity, specification.quantity.replace("_", " "))
    return f"the {name}{_place(specification)}{in_channel(specification.channel or '')}"


def as_subject(specification: Specification) -> str:
    """Its words, to begin a sentence with."""
    words = in_words(specification)
    return words[0].upper() + words[1:]


def _place(specification: Specification) -> str:
    def listed(numbers: Iterable[float | None]) -> list[str]:
        return [f"{each:.10g}" for each in numbers if each is not None]

    if ends := listed(specification.span or specification.box or ()):
        sides = zip("xyz", ends[::2], ends[1::2], strict=False)
        return " from " + ", ".join(f"{axis} = {low} to {high}" for axis, low, high in sides)
    if disc := listed(specification.disc or ()):
        return f" within {disc[-1]} of ({', '.join(disc[:-1])})"
    at = zip("xy", listed((specification.x, specification.y)), strict=False)
    words = [f"{axis} = {value}" for axis, value in at]
    words += [f"level {value}" for value in listed([specification.level])]
    return f" at {', '.join(words)}" if words else ""


def check(model: VariationModel, specification: Specification) -> None:
    """Refuse a quantity that this model's parts don't have."""
    if specification.source:
        model.column_of(specification.source)
    elif specification.channel and not model.recipe_.channels:
        raise VarisourceError(
            f"{as_subject(specification)} can't be measured: these scans have no channels. "
            "Leave the channel out."
        )
    elif specification.quantity == "deviation" and model.recipe_.kind != "surface":
        raise VarisourceError(
            f"{as_subject(specification)} can't be measured: only surfaces have a nominal mesh."
        )
    elif cause := gauge_of(model).fault(specification):
        raise VarisourceError(f"{as_subject(specification)} can't be measured: {cause}.")


def fault(model: VariationModel, specification: Specification) -> str | None:
    """What `check` would refuse it for."""
    try:
        check(model, specification)
    except VarisourceError as error:
        return str(error)
    return None


def unit_of(model: VariationModel, specification: Specification) -> str:
    if specification.source:
        return model.source_units_.get(specification.source, "")
    units = units_of(model, specification.channel)
    if specification.quantity == "area":
        if not (units.x and units.z):
            return ""
        return f"{units.z}²" if units.x == units.z else f"{units.z}·{units.x}"
    return units.x if specification.quantity in _ALONG_X else units.z


def units_of(model: VariationModel, channel: str | None) -> Units:
    return model.units_.of(spelt_as(model.units_.channels, channel or ""))


def envelope_of(
    model: VariationModel, scans: Iterable[Scan], margin: float, channel: str | None = None
) -> Specification:
    """One that is `margin` clear of these good parts, as far in x as all of them reach."""
    if not 0 < margin < np.inf:
        raise VarisourceError("An envelope's margin must be above 0.")
    gauge, name = gauge_of(model), spelt_as(model.units_.channels, channel or "")
    if isinstance(gauge, ChannelGauge) and name in gauge.gauges:
        own = (channel_of(scan, name) for scan in scans)
        gauge, scans = gauge.gauges[name], [Scan(each.z, each.x) for each in own if each]
    elif channel or not isinstance(gauge, ProfileGauge):
        known = ", ".join(model.recipe_.channels) or "these scans have none"
        raise VarisourceError(f"An envelope is for a profile, or for one channel: {known}.")
    lower, upper = gauge.outlines(scans, margin)
    return Specification(quantity="envelope", channel=channel, lower=lower, upper=upper)


def gauge_of(model: VariationModel) -> Gauge:
    typical = model.decode(np.zeros((1, model.n_sources_)))
    return _GAUGES[model.recipe_.kind](model.recipe_, typical)
