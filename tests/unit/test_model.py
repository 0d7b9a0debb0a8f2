import pickle
import re

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from varisource import Scan, VariationModel, VarisourceError, load
from varisource.errors import FitError, ModelFileError, ScanMismatchError
from varisource.simulate.shapes import SHAPES

GASKET = SHAPES["gasket"]
SCANS = GASKET.sample(100).scans


def test_assess_has_the_public_columns(gasket_model, gaskets):
    table = pd.DataFrame(gaskets.scans[:3], index=["a", "b", "c"])
    assessed = gasket_model.assess(table)
    assert list(assessed)[:6] == ["source_1", "source_2", "t2", "residual", "severity", "flag"]
    assert list(assessed.index) == ["a", "b", "c"]
    assert gasket_model.assess([]).shape == (0, assessed.shape[1])


def test_few_good_parts_are_flagged(gasket_model):
    assert 0.0002 < gasket_model.assess(GASKET.sample(30_000, seed=2).scans).flag.mean() < 0.005


def test_a_dent_is_flagged_for_its_residual(gasket_model, gaskets):
    dented = gaskets.scans[:200] - 0.3 * np.exp(-(((GASKET.x - 0.45) / 0.03) ** 2))
    assert gasket_model.assess(dented).reason.str.contains("sources don't explain").all()


def test_a_scan_that_cannot_be_scored_is_flagged_with_its_reason(gasket_model):
    z = SCANS[0]
    scans = [Scan(z[:10]), Scan(z * np.nan), Scan(z[:0]), Scan(z, GASKET.x + 5), Scan(z * 1e200)]
    assessed = gasket_model.assess(scans)
    assert assessed.flag.all()
    assert assessed.source_1.isna().all()
    assert assessed.reason[0].startswith("not scored: 80% of the scan is missing")
    assert "outside the baseline's range of x" in assessed.reason[3]


@given(arrays(np.float64, (2, 50), elements=st.floats()))
def test_any_readings_get_a_finite_severity(gasket_model, table):
    assessed = gasket_model.assess(table)
    assert np.isfinite(assessed.severity).all()
    assert (assessed.flag == (assessed.reason != "")).all()


@pytest.fixture(scope="module")
def plain():
    return VariationModel(2).fit(SCANS).transform(SCANS)


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1000, 5e5)])
@pytest.mark.slow
def test_the_unit_and_origin_of_the_readings_do_not_matter(plain, scale, offset):
    scaled = VariationModel(2).fit(SCANS * scale + offset).transform(SCANS * scale + offset)
    # The bead moves and widens, and both count in samples.
    np.testing.assert_allclose(scaled, plain, atol=0.1 * plain.std())


@pytest.mark.slow
def test_scans_without_noise_can_be_fitted():
    parts = GASKET.sample(300)
    model = VariationModel().fit(parts.clean)
    assert model.n_sources_ == 2
    assert model.assess(GASKET.sample(300, seed=1).clean).flag.mean() < 0.03


def test_curves_of_any_length_are_fitted_and_a_longer_one_is_flagged():
    rng = np.random.default_rng(0)

    def curve(length):
        return np.minimum(np.arange(length) / 30, 1) + rng.normal(0, 0.01, length)

    model = VariationModel(method="pca").fit([curve(n) for n in rng.integers(80, 100, 200)])
    assessed = model.assess([curve(90), curve(300)])
    assert assessed.flag.tolist() == [False, True]
    assert np.isfinite(assessed.source_1).all()
    assert "a length of 299" in assessed.reason[1]


def test_the_smallest_baseline_survives_an_outlier():
    model = VariationModel().fit(np.vstack([SCANS[:29], SCANS[0] + 9]))
    assert model.summary_.left_out[-1].row == 29
    assert model.summary_.provisional


def test_unusable_parts_are_left_out_and_listed():
    scans = [Scan(z, part_id=f"p{row}") for row, z in enumerate(SCANS)]
    odd = [SCANS[0] * np.nan, np.tile(SCANS[0], 2), SCANS[0] + 9, SCANS[0][:15]]
    scans += [Scan(z, part_id=f"odd{row}") for row, z in enumerate(odd)]
    left_out = VariationModel(method="pca").fit(scans).summary_.left_out
    assert [(part.part_id, part.reason) for part in left_out] == [
        ("odd0", "no readings"),
        ("odd1", "another layout"),
        ("odd2", "a gross outlier"),
        ("odd3", "too much of the scan is missing"),
    ]


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, SCANS[:10], "Too few parts: 10"),
        ({}, np.ones((50, 20)), "all the same"),
        ({}, np.vstack([np.ones((50, 20)), np.zeros(20)]), "2 after leaving out 49"),
        ({}, np.full((50, 20), np.nan), "No part has two or more readings"),
        ({}, SCANS[0], "parts × points"),
        ({}, [["a", "b"]] * 50, "numbers only"),
        ({"n_sources": 11}, SCANS, "support 1 to 10"),
        ({"n_sources": 0}, SCANS, "support 1 to 10"),
        ({"n_sources": 2.0}, SCANS, "Can't fit 2.0 sources"),
        ({"random_state": -1}, SCANS, "The seed -1 can't be used"),
        ({"n_sources": 2}, SCANS[:, 25:26] * GASKET.x, "only 1 of the 2"),
        ({"n_sources": 2, "method": "pca"}, SCANS[:, 25:26] * GASKET.x, "only 1 of the 2"),
        ({"method": "magic"}, SCANS, "Unknown method 'magic'"),
        ({"device": "tpu"}, SCANS, "Unknown device"),
    ],
)
def test_what_cannot_give_a_model_is_refused_with_its_cause(settings, data, message):
    with pytest.raises(VarisourceError, match=message):
        VariationModel(**settings).fit(data)


def test_an_absent_gpu_is_a_clear_error():
    with pytest.raises(FitError, match="CUDA devices here"):
        VariationModel(device=f"cuda:{torch.cuda.device_count()}").fit(SCANS)


def test_a_table_of_another_width_is_refused(gasket_model):
    with pytest.raises(ScanMismatchError, match="40 points, but the model was fitted on 50"):
        gasket_model.transform(SCANS[:, :40])


def test_it_works_as_a_scikit_learn_step(gaskets):
    with pytest.raises(NotFittedError):
        VariationModel().transform(SCANS)
    pipeline = make_pipeline(VariationModel(2, "pca"), LinearRegression())
    assert pipeline.fit(gaskets.scans, gaskets.sources).score(gaskets.scans, gaskets.sources) > 0.8


def test_a_model_fitted_with_a_generator_for_its_seed_can_be_saved():
    model = VariationModel(2, "pca", np.random.default_rng(0)).fit(SCANS)
    assert VariationModel.from_bytes(model.to_bytes()).assess(SCANS).equals(model.assess(SCANS))


def test_progress_runs_forward_to_the_end():
    shares = []
    VariationModel().fit(SCANS, progress=lambda share, step: shares.append(share))
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "not a varisource model"),
        (lambda content: content[:-100], "not a varisource model"),
        (lambda content: pickle.dumps([1, 2]), "not a varisource model"),
        (lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "checksum"),
        (lambda content: re.sub(rb'(?<=version\\":)\d', b"9", content), "Upgrade varisource"),
    ],
)
def test_a_file_that_is_no_sound_model_is_refused(gasket_model, tmp_path, spoil, message):
    (tmp_path / "model").write_bytes(spoil(gasket_model.to_bytes()))
    with pytest.raises(ModelFileError, match=message):
        load(tmp_path / "model")
