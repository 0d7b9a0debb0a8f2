from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from varisource import Scan, VariationModel, VarisourceError
from varisource.calibration.exclusions import excluded_rows, with_exclusions
from varisource.report.figures import numbers
from varisource.simulate.shapes import SHAPES
from varisource.spc.causes.events import parse_event
from varisource.spc.charts.thinning import thin

QUICK = settings(max_examples=100, derandomize=True, deadline=None)


@QUICK
@given(st.integers(0, 3000), st.integers(6, 400), st.sampled_from([0, 0.01, 0.5, 1]))
def test_thinning_keeps_the_ends_the_extremes_and_the_marks(count, most, share):
    rng = np.random.default_rng(count)
    values, marked = rng.normal(size=count), rng.random(count) < share
    values[1::7] = np.nan
    kept = thin(values, marked, most).tolist()
    assert kept == sorted(set(kept))
    assert len(kept) <= most
    if count:
        assert {0, count - 1, np.nanargmin(values), np.nanargmax(values)} <= set(kept)
    if marked.sum() < most // 2:
        assert set(np.flatnonzero(marked)) <= set(kept)


def test_a_lone_flag_is_not_lost_beside_a_crowd_of_them():
    marked = np.arange(100_000) > 50_000
    marked[777] = True
    assert 777 in thin(np.random.default_rng(0).normal(size=100_000), marked, 1000)


def test_one_wild_value_leaves_the_others_their_digits():
    values = np.append(np.linspace(0, 0.001, 99), 1e20)
    assert numbers(values)[:99] == pytest.approx(values[:99], abs=1e-6)


@QUICK
@given(st.datetimes(), st.text(max_size=40))
def test_an_event_keeps_its_time_and_any_note(at, note):
    event = parse_event(f"{at}=other:{note}")
    assert (event.at, event.kind, event.note) == (at, "other", note.strip())


@QUICK
@given(st.text("0123-: T=+Z.other", max_size=30))
def test_any_text_is_an_event_or_a_clear_error(text):
    with suppress(VarisourceError):
        assert parse_event(text).kind == "other"


@QUICK
@given(st.lists(st.text("ab.=/ ", min_size=1, max_size=5), min_size=1, max_size=6, unique=True))
def test_any_id_can_be_excluded_alone(ids):
    scans = [Scan(part_id=each) for each in ids]
    for row, each in enumerate(ids):
        assert excluded_rows(scans, [f"{each}=why=so"]) == {row: "excluded: why=so"}


def test_a_range_follows_time_and_an_id_covers_its_rescans():
    minutes = [("c", 2), ("a", 0), ("d", 3), ("b", 1), ("a", 4)]
    start = datetime(2026, 3, 1)
    scans = [Scan(part_id=id_, measured_at=start + timedelta(minutes=n)) for id_, n in minutes]
    assert set(excluded_rows(scans, ["b..d"])) == {0, 2, 3}
    assert set(excluded_rows(scans, ["a"])) == {1, 4}
    for text, cause in [("d..b", "ends before it starts"), ("b..z=why", "not there")]:
        with pytest.raises(VarisourceError, match=cause):
            excluded_rows(scans, [text])


def test_rows_on_record_are_those_of_all_the_scans():
    heights = SHAPES["gasket"].sample(80).scans
    heights[50] = np.nan
    scans = [Scan(z) for z in heights]
    model = VariationModel(2, "pca").fit(scans[2:])
    summary = with_exclusions(model.summary_, model.sources_, scans, excluded_rows(scans, ["1..2"]))
    assert [part.row for part in summary.left_out] == [0, 1, 50]
    assert [part.row for part in summary.review.left_out] == [50]
    assert "Left out of the baseline: 3 of 80 parts." in summary.notes
