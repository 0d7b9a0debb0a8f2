from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from varisource import Scan, VariationModel, VarisourceError
from varisource.report.page import render_report
from varisource.report.score_table import scores_csv
from varisource.simulate.shapes import SHAPES
from varisource.sources.matching import Match
from varisource.sources.numbering import Label, carry_over, relabelled
from varisource.validation import validate

HEIGHTS = SHAPES["rib"].sample(100).scans
MODEL = VariationModel(3, "pca", unit="mm").fit(HEIGHTS)
GAPPED = relabelled(MODEL, [Label(4, "Four", -1), Label(1, "One"), Label(3, "Three")])


@given(
    st.lists(st.integers(1, 20), min_size=3, max_size=3, unique=True),
    st.lists(st.sampled_from([-1, 1, -3e-7, 2e8]), min_size=3, max_size=3),
)
@example([3, 2, 1], [2e8, -3e-7, -3e-7])
def test_labels_change_no_verdict_and_live_in_the_file(numbers, factors):
    labels = [Label(number, "Name", each) for number, each in zip(numbers, factors, strict=True)]
    model = VariationModel.from_bytes(relabelled(MODEL, labels).to_bytes())
    before, now = MODEL.assess(HEIGHTS), model.assess(HEIGHTS)
    assert list(now)[:3] == [f"source_{number}" for number in sorted(numbers)]
    np.testing.assert_allclose(now[["t2", "severity"]], before[["t2", "severity"]])
    np.testing.assert_allclose(
        model.decode(model.transform(HEIGHTS)), MODEL.decode(MODEL.transform(HEIGHTS)), atol=1e-12
    )
    validate(model)
    for old, label in enumerate(labels):
        column, values = model.column_of(label.number), now[f"source_{label.number}"]
        np.testing.assert_allclose(values, label.factor * before[f"source_{old + 1}"])
        assert model.sources_[column].span == pytest.approx((values.min(), values.max()))
        bounds = sorted(label.factor * bound for bound in MODEL.limits_.sources[old])
        assert list(model.limits_.sources[column]) == bounds
        assert model.sources_[column].sigma == pytest.approx(values.std())
        np.testing.assert_allclose(
            model.limits_.reference.sources[column].scores(values) * np.sign(label.factor),
            MODEL.limits_.reference.sources[old].scores(before[f"source_{old + 1}"]),
            atol=1e-6,
        )


def test_words_name_a_source_by_its_number():
    sigma = MODEL.sources_[0].sigma
    assert GAPPED.describe_move(4, sigma) == MODEL.describe_move(1, -sigma)
    assert GAPPED.describe_sigma(3) == MODEL.describe_sigma(3)
    assert "right" in MODEL.describe_sigma(1)
    assert "left" in GAPPED.describe_sigma(4)
    far = MODEL.inverse_transform([[9 * sigma, 0, 0]])
    assert "most on source 4 (-9.0σ)" in GAPPED.assess(far).reason[0]
    with pytest.raises(VarisourceError, match=r"no source 2\. Its sources are 1, 3, 4"):
        GAPPED.describe_move(2, sigma)


def test_notes_follow_the_numbers():
    unsure = VariationModel.from_bytes(MODEL.to_bytes())
    unsure.sources_[0] = unsure.sources_[0].model_copy(update={"confused_with": 2})
    model = relabelled(unsure, [Label(7, "A"), Label(5, "B"), Label(6, "C")])
    assert any(note.startswith("Sources 5 and 7") for note in model.summary_.notes)


def test_the_table_and_the_report_use_the_numbers():
    scans = [Scan(z, part_id=f"p{row}") for row, z in enumerate(HEIGHTS)]
    table = pd.read_csv(BytesIO(scores_csv(scans, GAPPED.assess(scans))))
    assert list(table)[1:4] == ["source_1", "source_3", "source_4"]
    page = render_report(GAPPED, scans)
    assert 'id="source-2"' not in page
    section = page.partition('id="source-4"')[2].partition("</section>")[0]
    assert "Source 4: Four" in section
    assert str(GAPPED.limits_.sources[2][0]) in section


def test_two_sources_cannot_share_a_number():
    with pytest.raises(VarisourceError, match="its own number"):
        relabelled(MODEL, [Label(1, "A"), Label(1, "B"), Label(2, "C")])


def test_a_new_source_takes_no_name_that_a_matched_one_has():
    old = MODEL.sources_[2].model_copy(update={"name": MODEL.sources_[0].name})
    labels = carry_over(MODEL, [Match(), Match(), Match(old)], first_unused=4)
    assert [label.number for label in labels] == [4, 5, 3]
    assert (labels[0].name, labels[2].name) == (f"{old.name} (2)", old.name)
