"""A whole study, from repeat scans. They change nothing in the model."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from varisource.errors import VarisourceError
from varisource.model import VariationModel
from varisource.ordering import in_time_order
from varisource.progress import Progress, silent
from varisource.readers.reading import counted, listed
from varisource.readers.surfaces import heights
from varisource.scans import LARGEST_READING, Array, Scan
from varisource.scoring.assessment import Assessment, without_guesses
from varisource.scoring.statistics import source_name
from varisource.spc import features
from varisource.spc.gauge_study.design import Design
from varisource.spc.gauge_study.noise import noise_in_words, repeatability_map
from varisource.spc.gauge_study.rating import Measured, rate
from varisource_schemas.capability import Specification
from varisource_schemas.gauge_studies import (
    MAX_STUDY_READINGS,
    MAX_STUDY_SCANS,
    GaugeOptions,
    GaugeStudy,
)

_USUAL_SCANS_OF_ONE_PART = 25
_USUAL_PARTS = 10


def gauge_study(
    model: VariationModel,
    scans: Sequence[Scan],
    specifications: Mapping[str, Specification] | None = None,
    options: GaugeOptions | None = None,
    *,
    source_names: Mapping[int, str] | None = None,
    progress: Progress = silent,
) -> GaugeStudy:
    """Scans of one part make a Type 1 study, and those of several a gauge R&R."""
    specifications, options = specifications or {}, options or GaugeOptions()
    _check(model, scans)
    design = Design.of(scans, options)
    if options.reference and design.kind != "type_1":
        raise VarisourceError(
            f"A reference value is for a Type 1 study, of one part. This has {len(design.parts)}."
        )
    sources = {source_name(each.number): each for each in model.sources_}
    known = {name: name for name in sources} | {n: e.label for n, e in specifications.items()}
    references = _by_name(options.reference, known, "reference")
    tolerances = _by_name(options.tolerance, known, "tolerance", least=1 / LARGEST_READING)

    assessed = model.assessment(scans, progress=progress)
    shown = {name: without_guesses(assessed, name) for name in sources}
    measured = [
        Measured(
            name,
            f"Source {each.number}: {(source_names or {}).get(each.number, each.name)}",
            model.source_units_[each.number],
            shown[name][design.rows],
            process=each.sigma,
        )
        for name, each in sources.items()
    ]
    values = features.values_of(model, list(specifications.values()), scans, shown)
    for (name, each), own in zip(specifications.items(), values, strict=True):
        width = None if each.low is None or each.high is None else each.high - each.low
        unit = features.unit_of(model, each)
        is_folded = each.span and each.middle is not None
        by_trial = _unfolded(model, each, scans, design) if is_folded else own[design.rows]
        measured.append(Measured(name, _label(name, each), unit, by_trial, width))
    measured = [
        replace(e, tolerance=tolerances.get(e.name, e.tolerance), reference=references.get(e.name))
        for e in measured
    ]

    sigmas, df = repeatability_map(model, scans, design)
    times = [scan.measured_at for scan in in_time_order(scans) if scan.measured_at]
    return GaugeStudy(
        kind=design.kind,
        parts=design.parts,
        operators=design.operators,
        trials=design.rows.shape[2],
        first_measured_at=times[0] if times else None,
        last_measured_at=times[-1] if times else None,
        note=options.note,
        warnings=_warnings(design, scans, assessed),
        quantities=[rate(each, design) for each in measured],
        noise=noise_in_words(model, sigmas, df),
        noise_map=np.where(np.isfinite(sigmas), sigmas, np.array(None)).tolist(),
    )


def _check(model: VariationModel, scans: Sequence[Scan]) -> None:
    most = MAX_STUDY_SCANS[model.kind_]
    if len(scans) > most or sum(scan.points for scan in scans) > MAX_STUDY_READINGS:
        readings = f", with {MAX_STUDY_READINGS:,} readings" * (model.kind_ == "profile")
        raise VarisourceError(
            f"A gauge study takes at most {most:,} {model.kind_}s{readings}. Give only the "
            "study's own scans."
        )
    for row, scan in enumerate(scans, 1):
        if cause := model.mismatch(scan):
            raise VarisourceError(f"Scan {row:,} doesn't suit the model. {cause}")
    model.recipe_.check_layout(list(scans))


def _unfolded(
    model: VariationModel, window: Specification, scans: Sequence[Scan], design: Design
) -> Array:
    """(parts, operators, trials): the distance from the middle, on the side where each part lies
    further out. Each scan's own further side would hide 40% of a centred part's scatter."""
    halves = [window.model_copy(update={other: None}) for other in ("low", "high")]
    distances = (features.measure(model, halves, scans) - window.middle) * [1, -1]
    upwards, downwards = distances.T[:, design.rows]
    is_lower = (downwards - upwards).mean(axis=(1, 2), keepdims=True) > 0
    return np.where(np.isnan(upwards + downwards), np.nan, np.where(is_lower, downwards, upwards))


def _by_name(
    texts: Sequence[str], labels: Mapping[str, str], what: str, least: float = -LARGEST_READING
) -> dict[str, float]:
    """A text's NAME is a quantity's name, or else the label of any number of them."""
    found: dict[str, float] = {}
    for text in texts:
        given, _, number = (each.strip() for each in text.rpartition("="))
        try:
            value = float(number)
        except ValueError:
            value = np.nan
        if not (given and least <= value <= LARGEST_READING):
            above = ", above 0" * (least > 0)
            raise VarisourceError(f"The {what} {text!r} can't be read. Write NAME=NUMBER{above}.")
        if not (names := [name for name, label in labels.items() if given in (name, label)]):
            known = listed(list(dict.fromkeys(labels.values())), 20)
            raise VarisourceError(f"The {what} {text!r} names no quantity. Choose from {known}.")
        found |= dict.fromkeys(names, value)
    return found


def _label(name: str, specification: Specification) -> str:
    """With its name, unless that was only made from the label."""
    is_same = [*filter(str.isalnum, name)] == [*filter(str.isalnum, specification.label)]
    what = f"{name}: {features.in_words(specification)}"
    if is_same:
        what = features.as_subject(specification)
    low, high = specification.low, specification.high
    if low is None:
        return what if high is None else f"{what}, at most {high:.10g}"
    return f"{what}, at least {low:.10g}" if high is None else f"{what}, {low:.10g} to {high:.10g}"


def _warnings(design: Design, scans: Sequence[Scan], assessed: Assessment) -> list[str]:
    parts, operators, trials = design.rows.shape
    warnings = []
    if design.kind == "type_1" and trials < _USUAL_SCANS_OF_ONE_PART:
        usual = _USUAL_SCANS_OF_ONE_PART
        warnings.append(f"{trials} scans give only a rough Cg. Take at least {usual}, or 50.")
    if design.kind == "crossed" and parts < _USUAL_PARTS:
        warnings.append(f"{parts} parts give only a rough %GRR and ndc. Take {_USUAL_PARTS}.")
    if design.kind == "crossed" and operators == 1:
        warnings.append(
            f"{'There is one operator' if design.operators else 'No operator is named'}, so "
            "reproducibility is not studied. That suits a station that loads itself."
        )
    firsts = np.unique([*map(_digest, scans)], return_index=True)[1]
    if (copies := ~np.isin(design.rows, firsts)).any():
        warnings.append(
            f"Exact copies of other scans can make the gauge look better than it is: "
            f"{design.scans_in_words(copies)}."
        )
    if (flagged := (assessed.flags & assessed.scored)[design.rows]).any():
        names = [part for part, own in zip(design.parts, flagged, strict=True) if own.any()]
        warnings.append(
            f"The model flags {counted(flagged.sum(), 'scan')}, of {listed(names)}. Its sources "
            "are less sure on parts that are unlike the baseline."
        )
    return warnings


def _digest(scan: Scan) -> str:
    arrays = [*map(heights, scan.views)] or [curve.z for curve in scan.curves.values()]
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()
