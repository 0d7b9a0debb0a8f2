"""The report: one HTML file that needs no network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs
from scipy.spatial.distance import cdist

from varisource.model import VariationModel
from varisource.rebuilding import rebuild
from varisource.report import figures
from varisource.report.figures import Axes, ChartParts, Figure
from varisource.scans import LARGEST_READING, Scan
from varisource.sources.readouts import quantity
from varisource.sources.summary import Source

_FRAMES_PER_SIDE = 20
_UNUSUAL_PARTS = 8
_CONSIDERED_PARTS = 500
_SLIDER_SIGMAS = 3


@dataclass(frozen=True)
class SourceView:
    source: Source
    one_sigma: str
    figure: Figure
    chart: Figure


@dataclass(frozen=True)
class PartView:
    label: str
    scan: Scan
    severity: float
    reason: str
    figure: Figure


def render_report(model: VariationModel, scans: Sequence[Scan], title: str = "Report") -> str:
    scans = list(scans)
    timed = all(scan.measured_at for scan in scans)
    if timed:
        scans.sort(key=lambda scan: pd.Timestamp(scan.measured_at).value)
    assessed = model.assess(scans)
    labels = [scan.part_id or f"row {row + 1}" for row, scan in enumerate(scans)]
    hover = [
        f"{label}, {scan.measured_at:%Y-%m-%d %H:%M:%S}" if timed else label
        for label, scan in zip(labels, scans, strict=True)
    ]
    parts = ChartParts(hover, assessed.flag.to_numpy())
    axes = Axes(_titled("x", model.units_.x), _titled("reading", model.unit))
    limits, curve = model.limits_, model.summary_.error_curve
    worst = _most_unusual(model, scans, assessed)

    templates = Environment(
        loader=PackageLoader("varisource.report"), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("report.html").render(
        title=title,
        model=model,
        recipe=model.recipe_.describe(model.units_.x),
        scans=scans,
        timed=timed,
        flagged=int(assessed.flag.sum()),
        unscored=int(assessed.t2.isna().sum()),
        sources=[_source_view(model, source, assessed, parts, axes) for source in model.sources_],
        residual_chart=figures.control_chart(
            assessed.residual.to_numpy(),
            parts,
            None,
            limits.residual,
            _titled("residual", model.unit),
        ),
        t2_chart=figures.control_chart(assessed.t2.to_numpy(), parts, None, limits.t2, "T²"),
        unusual=[
            _part_view(model, labels[row], scans[row], assessed.loc[row], axes) for row in worst
        ],
        error_curve=figures.error_curve_figure(curve, model.n_sources_) if len(curve) > 1 else None,
        plotly=get_plotlyjs(),
    )


def _most_unusual(model: VariationModel, scans: list[Scan], assessed: pd.DataFrame) -> list[int]:
    """The worst few, then the flagged parts least like them, so that each kind of fault shows."""
    flagged = int(np.clip(assessed.flag.sum(), _UNUSUAL_PARTS, _CONSIDERED_PARTS))
    rows = assessed.severity.nlargest(flagged).index
    vectors = np.nan_to_num(model.recipe_.prepare([scans[row] for row in rows]).vectors)
    vectors = vectors.clip(-LARGEST_READING, LARGEST_READING)
    shown = list(range(min(_UNUSUAL_PARTS // 2, len(rows))))
    while len(shown) < min(_UNUSUAL_PARTS, len(rows)):
        unlike = cdist(vectors, vectors[shown]).min(axis=1)
        unlike[shown] = -1
        shown.append(int(unlike.argmax()))
    return [rows[index] for index in sorted(shown)]


def _titled(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def _source_view(
    model: VariationModel, source: Source, assessed: pd.DataFrame, parts: ChartParts, axes: Axes
) -> SourceView:
    # The slider stays where the baseline has parts, since beyond them the shapes are guesses.
    low, high = np.clip(source.span, -_SLIDER_SIGMAS * source.sigma, _SLIDER_SIGMAS * source.sigma)
    steps = np.interp(np.linspace(-1, 1, 2 * _FRAMES_PER_SIDE + 1), [-1, 0, 1], [low, 0, high])
    coordinates = np.zeros((len(steps), model.n_sources_))
    column = model.column_of(source.number)
    coordinates[:, column] = steps
    frames = model.recipe_.curves(model.decode(coordinates))
    figure = figures.source_figure(model.x_, frames[_FRAMES_PER_SIDE], frames, axes)
    figure["shapes"] = figures.numbers(frames)
    figure["captions"] = [
        f"{step / source.sigma:+.1f}σ ({quantity(step, model.unit)}): "
        f"{model.describe_move(source.number, step)}"
        if step
        else "The typical part"
        for step in steps
    ]
    chart = figures.control_chart(
        assessed[f"source_{source.number}"].to_numpy(),
        parts,
        *model.limits_.sources[column],
        _titled("coordinate", model.unit),
    )
    return SourceView(source, model.describe_sigma(source.number), figure, chart)


def _part_view(
    model: VariationModel, label: str, scan: Scan, row: pd.Series, axes: Axes
) -> PartView:
    curves = rebuild(model, scan, row.iloc[: model.n_sources_].to_numpy(float))
    figure = figures.part_figure(
        model.x_, curves.prepared, curves.reconstruction, curves.residual, axes
    )
    return PartView(label, scan, row.severity, row.reason, figure)
