"""The report: one HTML file that needs no network."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import binom

from varisource.calibration.exclusions import by_reason, proposed_options
from varisource.model import VariationModel
from varisource.ordering import in_time_order
from varisource.progress import Progress, portion, silent
from varisource.report.alarms import alarm_views, event_marks
from varisource.report.capabilities import capability_views
from varisource.report.charts import Charts, Choice
from varisource.report.drawings import Drawings, drawings_for
from varisource.report.figures import Figure
from varisource.report.options import ReportOptions
from varisource.report.rendering import label_of, render
from varisource.scans import Scan, is_timed
from varisource.scoring.assessment import Assessment, without_guesses
from varisource.scoring.statistics import CHARTED, source_name
from varisource.sources.source import Source
from varisource.sources.steering_words import with_setting
from varisource.spc.causes.drivers import drivers
from varisource.spc.causes.events import check_events
from varisource.spc.episodes import find_alarms
from varisource.spc.features import check
from varisource.spc.reconstruction import reconstruct
from varisource.units import quantity
from varisource_schemas.drivers import Driver

_UNUSUAL_PARTS = 8
_CONSIDERED_PARTS = 500
_SLIDER_SIGMAS = 3
_BY_CHANCE = 0.001  # of so many flags, even where good parts get twice the rate that limits aim at


@dataclass(frozen=True)
class SourceView:
    source: Source
    one_sigma: str
    figure: Figure
    charts: Choice
    drivers: list[Driver]


@dataclass(frozen=True)
class PartView:
    label: str
    scan: Scan
    severity: float
    reason: str
    spot: str
    figure: Figure


def render_report(
    model: VariationModel,
    scans: Sequence[Scan],
    title: str = "Report",
    progress: Progress = silent,
    options: ReportOptions | None = None,
) -> str:
    """The parts are taken in time order."""
    options, scans = options or ReportOptions(), in_time_order(scans)
    check_events(options.events, scans)
    for specification in options.specifications:
        check(model, specification)
    assessed = model.assessment(scans, progress=portion(progress, 0, 0.7))
    progress(0.7, "Looking for alarms")
    found = find_alarms(model, scans, assessed, options.budget, options.events)
    progress(0.8, "Drawing the report")
    charts, drawings = Charts(model, scans, assessed, options), drawings_for(model)
    alarms = alarm_views(found, assessed, charts, drawings)
    events = event_marks(options.events, scans)
    sources = [
        _source_view(model, each, scans, assessed, charts, drawings) for each in model.sources_
    ]
    clear = [(view, driver) for view in sources for driver in view.drivers if driver.clear]
    statistics = {name: charts.choice(name) for name in CHARTED if charts.limited[name].high}
    pose, unregistered = drawings.pose(assessed, charts), drawings.unregistered(assessed)
    worst = _most_unusual(drawings, scans, assessed, unregistered)
    flagged = int(assessed.flags.sum())
    marks = {"alarms": [alarm.span for alarm in alarms], "events": events}

    return render(
        "report.html",
        title=title,
        model=model,
        options=options,
        recipe=model.recipe_.describe(model.units_.x),
        scans=scans,
        timed=is_timed(scans),
        flagged=flagged,
        many_flagged=binom.sf(flagged - 1, len(scans), 2 * model.limits_.flag_rate) < _BY_CHANCE,
        unscored=int((~assessed.scored).sum()),
        alarms=alarms,
        events=events,
        sources=sources,
        clear_drivers=sorted(clear, key=lambda pair: -pair[1].share),
        statistics=statistics,
        capabilities=capability_views(model, options.specifications, scans, assessed, drawings),
        unusual=[_part_view(model, scans[row], assessed, row, drawings) for row in worst],
        unregistered=[(label_of(scans[row], row), reason) for row, reason in unregistered.items()],
        pose=pose,
        proposals=proposed_options(review) if (review := model.summary_.review) else [],
        left_out=by_reason(model.summary_.left_out),
        shared=charts.parts() | marks | {"geometry": drawings.geometry()},
    )


def _most_unusual(
    drawings: Drawings, scans: list[Scan], assessed: Assessment, passed_over: Collection[int]
) -> list[int]:
    """The worst few, then the flagged parts least like them, so that each kind of fault shows."""
    rows = np.setdiff1d(np.arange(len(scans)), list(passed_over))
    firsts = np.unique(assessed.reasons[rows], return_index=True)[1]
    rows = np.union1d(rows[assessed.scored[rows]], rows[firsts])
    flagged = int(np.clip(assessed.flags[rows].sum(), _UNUSUAL_PARTS, _CONSIDERED_PARTS))
    rows = rows[np.argsort(-assessed.severity[rows], kind="stable")[:flagged]]
    traits = drawings.traits([scans[row] for row in rows], assessed.only(rows))
    shown = list(range(min(_UNUSUAL_PARTS // 2, len(rows))))
    while len(shown) < min(_UNUSUAL_PARTS, len(rows)):
        unlike = cdist(traits, traits[shown]).min(axis=1)
        unlike[shown] = -1
        shown.append(int(unlike.argmax()))
    return list(rows[sorted(shown)].tolist())


def _source_view(
    model: VariationModel,
    source: Source,
    scans: list[Scan],
    assessed: Assessment,
    charts: Charts,
    drawings: Drawings,
) -> SourceView:
    # The slider stays where the baseline has parts, since beyond them the shapes are guesses.
    low, high = np.clip(source.span, -_SLIDER_SIGMAS * source.sigma, _SLIDER_SIGMAS * source.sigma)
    side = drawings.frames_per_side
    steps = np.interp(np.arange(-side, side + 1), [-side, 0, side], [low, 0, high])
    coordinates = np.zeros((len(steps), model.n_sources_))
    column, unit = model.column_of(source.number), model.source_units_[source.number]
    coordinates[:, column] = steps
    figure = drawings.source(model.decode(coordinates))
    figure["captions"] = [
        f"{step / source.sigma:+.1f}σ ({quantity(step, unit)}): "
        + with_setting(model.describe_move(source.number, step), source, step)
        if step
        else "The typical part"
        for step in steps
    ]
    statistic = source_name(source.number)
    tried = drivers(without_guesses(assessed, statistic), [scan.tags for scan in scans])
    one_sigma = figure["words"] = model.describe_sigma(source.number)
    return SourceView(source, one_sigma, figure, charts.choice(statistic), tried)


def _part_view(
    model: VariationModel, scan: Scan, assessed: Assessment, row: int, drawings: Drawings
) -> PartView:
    spot, scored = assessed.spots[row], assessed.scored[row]
    figure = drawings.part(reconstruct(model, scan, assessed.coordinates[row]), spot, scored)
    figure["words"] = assessed.reasons[row]
    verdict = assessed.severity[row], assessed.reasons[row]
    return PartView(
        label_of(scan, row), scan, *verdict, drawings.spot_in_words(assessed, row), figure
    )
