from functools import cache

import numpy as np
import pytest

from varisource import RecipeOptions, Scan, VariationModel
from varisource.simulate.shapes import SHAPES
from varisource.sources.matching import match_sources
from varisource.sources.numbering import Label, carry_over, relabelled

X = np.linspace(0, 1, 60)
WAVES = np.sin(np.pi * np.arange(2, 5)[:, None] * X)


def gaskets(scale, mean=(0, 0), seed=0):
    """`scale` and `mean` are of the flattening and the shift."""
    rng, shape = np.random.default_rng(seed), SHAPES["gasket"]
    return [Scan(z) for z in shape.measure(rng.uniform(-1, 1, (300, 2)) * scale + mean, rng).scans]


def waves(effects, seed, offset=0):
    """Scans that mix the rows of `effects`, each of which is a mix of WAVES."""
    rng = np.random.default_rng(seed)
    amounts = rng.normal(size=(200, len(effects))) @ np.array(effects) + offset
    return [Scan(z, X) for z in amounts @ WAVES + rng.normal(0, 0.01, (200, len(X)))]


def matched_numbers(old_scans, new_scans, count, **settings):
    old = VariationModel(count, "pca").fit(old_scans)
    new = VariationModel(count, "pca", **settings).fit(new_scans)
    return [m.source and m.source.number for m in match_sources(new, old, [new_scans, old_scans])]


@cache
def mostly_shifting():
    scans = gaskets((0.4, 1))
    old = VariationModel(2).fit(scans)
    return relabelled(old, [Label(1, "Nozzle"), Label(2, "Pressure", -1)]), scans


@pytest.mark.slow
def test_numbers_signs_and_names_carry_over_when_the_sizes_swap():
    (old, old_scans), scans = mostly_shifting(), gaskets((1, 0.25), seed=1)
    fitted = VariationModel(2).fit(scans)
    assert fitted.sources_[1].name == "Peak further right"
    matches = match_sources(fitted, old, [scans, old_scans])
    labels = carry_over(fitted, matches, first_unused=3)
    assert labels == [Label(2, "Pressure", -1, "width", ""), Label(1, "Nozzle", 1, "shift", "")]

    new = VariationModel.from_bytes(relabelled(fitted, labels).to_bytes())
    assert new.sources_[0].share < new.sources_[1].share
    unseen = gaskets((0.4, 0.25), seed=2)
    for ours, theirs in zip(new.transform(unseen).T, old.transform(unseen).T, strict=True):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.95


@pytest.mark.slow
def test_a_source_whose_range_has_moved_is_still_matched():
    (old, old_scans), scans = mostly_shifting(), gaskets((0.4, 0.6), mean=(0, 1), seed=1)
    matches = match_sources(VariationModel(2).fit(scans), old, [scans, old_scans])
    assert [match.source.name for match in matches] == ["Nozzle", "Pressure"]


def test_a_cause_that_only_leaks_into_an_old_source_is_new():
    # Both models put the new scans in the same order, and the step between the baselines too.
    assert matched_numbers(waves([[1, 0, 0]], 0), waves([[0.3, 1, 0]], 1, offset=5), 1) == [None]


def test_an_even_mix_of_two_old_sources_is_neither():
    old, mixed = waves([[2, 0, 0], [0, 1, 0]], 0), waves([[2, 2, 0], [1, -1, 0]], 1)
    assert matched_numbers(old, mixed, 2) == [None, None]


@pytest.mark.parametrize("recipe", [{"crop": (0.1, 0.95)}, {"level": "offset"}])
def test_sources_are_matched_across_recipes(recipe):
    old, new = waves([[3, 0, 0], [0, 1, 0]], 0), waves([[1, 0, 0], [0, 3, 0]], 1)
    assert matched_numbers(old, new, 2, recipe=RecipeOptions(**recipe)) == [2, 1]


def test_too_few_scans_match_nothing():
    scans = waves([[2, 0, 0], [0, 1, 0]], 0)
    model = VariationModel(2, "pca").fit(scans)
    labels = carry_over(model, match_sources(model, model, [scans[:10]]), first_unused=7)
    assert [label.number for label in labels] == [7, 8]
