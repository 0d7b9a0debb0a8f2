"""A gauge study's tables and figures, for the terminal, the offline page and the workbench."""

from datetime import UTC, datetime

import numpy as np

from varisource.model import VariationModel
from varisource.readers.reading import counted
from varisource.report.drawings import drawings_for
from varisource.report.figures import Figure
from varisource.report.rendering import render
from varisource.spc.gauge_study.crossed import POOLED_ABOVE
from varisource.spc.gauge_study.rating import index_in_words
from varisource.spc.gauge_study.type_1 import ALLOWED
from varisource.units import quantity, rounded
from varisource_schemas.gauge_studies import (
    AnovaRow,
    Component,
    Crossed,
    GaugeSheet,
    GaugeStudy,
    SheetSection,
    StudiedQuantity,
    TextTable,
    TypeOne,
)

_NONE = "–"
_NAMES: dict[Component, str] = {
    "grr": "Gauge R&R (GRR)",
    "repeatability": "Repeatability (EV)",
    "reproducibility": "Reproducibility (AV)",
    "operator": "Operator",
    "interaction": "Part × operator",
    "part": "Part (PV)",
    "total": "Total (TV)",
}
_HEADERS = {
    "type_1": ["Sigma", "Bias", "Cg", "Cgk"],
    "crossed": ["%GRR of study", "%GRR of tolerance", "ndc"],
}
_METHODS = {
    "type_1": f"Cg = {ALLOWED:g} T / 6s, and Cgk = ({ALLOWED / 2:g} T − |bias|) / 3s. T is the "
    "tolerance or, for a source without one, six sigmas of the baseline.",
    "crossed": "By the ANOVA method of AIAG's MSA manual, with a spread of six sigmas. An "
    f"interaction with p above {POOLED_ABOVE:g} counts as repeatability. ndc = 1.41 PV / GRR, "
    "rounded down.",
}


def noise_figure(model: VariationModel, study: GaugeStudy) -> Figure:
    return drawings_for(model).noise(np.array(study.noise_map, float))


def sheet_of(study: GaugeStudy, noise: Figure) -> GaugeSheet:
    sizes = [counted(len(study.parts), "part"), counted(study.trials, "trial")]
    if len(study.operators) > 1:
        sizes.insert(1, counted(len(study.operators), "operator"))
    kind = "Type 1 study" if study.kind == "type_1" else "Gauge R&R"
    headers = ["Quantity", "Rating", *_HEADERS[study.kind]]
    rows = [[*_summary(each), *[_NONE] * len(headers)][: len(headers)] for each in study.quantities]
    return GaugeSheet(
        title=f"{kind}: {' × '.join(sizes)}",
        about=_about(study),
        summary=TextTable(title="", headers=headers, rows=rows),
        sections=[_section(study, each) for each in study.quantities],
        noise=noise,
        method=_METHODS[study.kind],
    )


def render_gauge_study(study: GaugeStudy, sheet: GaugeSheet, data: str, model: str) -> str:
    """One offline page. `data` and `model` name the files."""
    made = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    return render("gauge_study.html", title=data, model=model, made=made, study=study, sheet=sheet)


def _about(study: GaugeStudy) -> str:
    words = [f"Parts: {', '.join(study.parts)}."]
    if study.operators:
        words.append(f"Operators: {', '.join(study.operators)}.")
    if study.first_measured_at and study.last_measured_at:
        first, last = (
            f"{each:%Y-%m-%d %H:%M %Z}".strip()
            for each in (study.first_measured_at, study.last_measured_at)
        )
        words.append(f"Scanned from {first} to {last}.")
    return " ".join(words)


def _summary(studied: StudiedQuantity) -> list[str]:
    cells = [studied.label, studied.rating.replace("_", " ").capitalize()]
    if one := studied.type_1:
        cells += [_amount(each, studied.unit) for each in (one.sigma, one.bias)]
        cells += [_index(one.cg.value if one.cg else None), _index(one.cgk)]
    if many := studied.crossed:
        grr = many.components["grr"]
        cells += [_percent(grr.of_study), _percent(grr.of_tolerance), f"{many.ndc:,}"]
    return cells


def _section(study: GaugeStudy, studied: StudiedQuantity) -> SheetSection:
    tables, lines = [], {}
    if one := studied.type_1:
        tables.append(_of_type_1(one, studied))
        name, middle = ("mean", one.mean) if one.reference is None else ("reference", one.reference)
        lines = {"name": name, "middle": middle, "reach": one.spread and ALLOWED / 2 * one.spread}
    if many := studied.crossed:
        tables += [_components(many, studied), _anova("ANOVA", many.anova)]
        if many.pooled:
            tables.append(_anova("ANOVA without the interaction", many.pooled))
    figure = {"kind": "gaugeValues", "values": studied.values, "unit": studied.unit, **lines}
    figure |= {"parts": study.parts, "operators": study.operators}
    return SheetSection(tables=tables, figure=figure)


def _of_type_1(found: TypeOne, studied: StudiedQuantity) -> TextTable:
    unit, cg = studied.unit, found.cg
    spread = "Tolerance" if studied.tolerance or not cg else "Six sigmas of the baseline"
    rows = [
        ["Mean", rounded(found.mean, found.sigma / 100, unit)],
        ["Reference", _amount(found.reference, unit, 10)],
        ["Bias", _amount(found.bias, unit)],
        ["p of no bias", _p(found.bias_p)],
        ["Sigma (s)", _amount(found.sigma, unit)],
        [f"{spread} (T)", _amount(found.spread, unit, 6 if studied.tolerance else 3)],
        ["Cg", f"{_index(cg.value)} (95%: {cg.low:.2f} to {cg.high:.2f})" if cg else _NONE],
        ["Cgk", _index(found.cgk)],
    ]
    return TextTable(title="", headers=[], rows=[row for row in rows if row[1] != _NONE])


def _components(found: Crossed, studied: StudiedQuantity) -> TextTable:
    shares = {"of_variance": "% of variance", "of_study": "% of study"}
    if studied.tolerance:
        shares["of_tolerance"] = f"% of tolerance ({quantity(studied.tolerance, studied.unit, 6)})"
    if found.components["total"].of_process:
        shares["of_process"] = "% of baseline"
    rows = [
        [label, _amount(own.sigma, "", 4), *(_percent(getattr(own, n)) for n in shares)]
        for name, label in _NAMES.items()
        if (own := found.components.get(name))
    ]
    sigma = f"Sigma ({studied.unit})" if studied.unit else "Sigma"
    return TextTable(title="", headers=["Variation", sigma, *shares.values()], rows=rows)


def _anova(title: str, table: list[AnovaRow]) -> TextTable:
    rows = [
        [
            _NAMES[row.term].partition(" (")[0],
            str(row.df),
            f"{row.sum_of_squares:.6g}",
            f"{row.mean_square:.6g}",
            _amount(row.f, "", 6),
            _p(row.p),
        ]
        for row in table
    ]
    return TextTable(title=title, headers=["Term", "DF", "SS", "MS", "F", "p"], rows=rows)


def _amount(value: float | None, unit: str, digits: int = 3) -> str:
    return _NONE if value is None else quantity(value, unit, digits)


def _index(value: float | None) -> str:
    return _NONE if value is None else index_in_words(value)


def _percent(share: float | None) -> str:
    return _NONE if share is None else f"{share:.2%}"


def _p(value: float | None) -> str:
    return _NONE if value is None else f"{value:.3f}"
