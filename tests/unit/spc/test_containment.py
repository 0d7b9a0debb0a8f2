import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from varisource import Scan, VariationModel, find_alarms

X = np.linspace(0, np.pi, 24)
NUMBERS = np.arange(1, 801)
CAVITIES, FAULTY = NUMBERS % 4 + 1, (NUMBERS > 200) & (NUMBERS <= 500)
FAULTS = {
    "step": 2.0 * FAULTY,
    "small step": 1.0 * FAULTY,
    "drift": FAULTY * (NUMBERS - 200) / 100,
    "one cavity": 3.0 * FAULTY * (CAVITIES == 3),
    "two cavities": FAULTY * (4 * (CAVITIES == 3) + 1.5 * (CAVITIES == 1)),
}


def parts(sigmas, seed, on_source_2=0):
    rng = np.random.default_rng(seed)
    sources = rng.normal(size=(len(sigmas), 2)) + np.outer(sigmas, [1, 0])
    sources[:, 1] += on_source_2
    heights = rng.normal(1 + sources @ [0.3 * np.sin(X), 0.1 * np.sin(2 * X)], 0.002)
    return [Scan(z, tags={"cavity": int(c)}) for z, c in zip(heights, CAVITIES, strict=False)]


@pytest.fixture(scope="module")
def model():
    return VariationModel(2, "pca").fit(parts(np.zeros(800), 0))


def suspects(model, scans):
    found = np.zeros(len(scans), bool)
    for alarm in find_alarms(model, scans, model.assessment(scans), budget=100_000):
        found[alarm.suspects] = True
    return found


@settings(max_examples=30)
@given(st.sampled_from(list(FAULTS)), st.integers(1, 10_000), st.sampled_from([400, 800]))
def test_every_part_that_has_moved_is_suspect_and_early_ones_are_not(model, fault, seed, made):
    sigmas = FAULTS[fault][:made]
    found = suspects(model, parts(sigmas, seed))
    assert found[sigmas > 0.25].all()
    assert fault == "drift" or not found[:100].any()  # nothing shows when a slow drift began


def test_suspects_narrow_to_a_cavity_however_it_is_spelt_but_only_on_enough_parts(model):
    scans = parts(FAULTS["one cavity"], 1)
    scans[301].tags["cavity"] = " 03"
    del scans[302].tags["cavity"]
    found = suspects(model, scans)
    assert np.flatnonzero(found & (CAVITIES != 3)).tolist() == [302]
    assert found[FAULTS["one cavity"] > 0].all()
    assert suspects(model, scans[:240])[200:].all()


@pytest.mark.parametrize("seed", range(1, 7))
def test_a_second_cavity_that_moves_on_another_source_is_suspect_too(model, seed):
    first, second = FAULTS["one cavity"], 3.0 * FAULTY * (CAVITIES == 2)
    assert suspects(model, parts(first, seed, second))[first + second > 0].all()
