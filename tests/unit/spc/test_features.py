import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from varisource import Scan, VariationModel
from varisource.errors import VarisourceError
from varisource.spc import features
from varisource.spc.specifications import parse_specification
from varisource_schemas.recipe import RecipeOptions, SurfaceOptions
from varisource_schemas.views import HeightMap

X = np.linspace(0, 10, 101)
TRUTH = {
    "peak_height": 2,
    "peak_position": 5.03,
    "height_at(4.05)": 2 * np.exp(-(0.98**2) / 2),
    "width_at(1)": 2 * np.sqrt(2 * np.log(2)),
    "area": 2 * np.sqrt(2 * np.pi),
    "mean_height": 0.2 * np.sqrt(2 * np.pi),
    "lowest_height": 0,
    "length": 10,
}


def bead(height=2, centre=5.03, x=X):
    return height * np.exp(-((x - centre) ** 2) / 2)


def fitted(**recipe):
    rng = np.random.default_rng(0)
    beads = [rng.normal(bead(rng.normal(2, 0.1), rng.normal(5, 0.1)), 1e-3) for _ in range(40)]
    model = VariationModel(2, "pca", recipe=RecipeOptions(**recipe), unit="mm")
    return model.fit([Scan(z, X) for z in beads])


def specified(*labels):
    return [parse_specification(f"{label}=0..") for label in labels]


def read(model, scan, labels=TRUTH):
    return dict(zip(labels, features.measure(model, specified(*labels), [scan])[0], strict=True))


def lost(found):
    return {label for label, value in found.items() if np.isnan(value)}


def without(start, stop):
    return Scan(np.where((start <= X) & (stop >= X), np.nan, bead()), X)


@pytest.fixture(scope="module")
def model():
    return fitted()


def test_the_features_of_a_bead_are_those_of_its_formula(model):
    assert read(model, Scan(bead(), X)) == pytest.approx(TRUTH, abs=2e-3)
    units = [features.unit_of(model, each) for each in specified("area", "source_1")]
    assert units == ["mm²", "mm"]


def test_a_burr_that_the_model_can_t_rebuild_counts_even_between_its_points(model):
    x = np.linspace(0, 10, 1001)
    z = bead(x=x)
    z[803] = 3
    found = read(model, Scan(z, x))
    assert (found["peak_height"], found["peak_position"]) == pytest.approx((3, 8.03), abs=1e-3)


def test_a_bead_that_is_too_low_has_no_width_and_a_groove_has_one(model):
    assert read(model, Scan(bead(0.9), X))["width_at(1)"] == 0
    assert read(model, Scan(2 - bead(), X))["width_at(1)"] == pytest.approx(2.355, abs=2e-3)


def test_a_dropout_takes_away_only_what_it_hides(model):
    assert lost(read(model, without(4.95, 5.05))) == {"peak_height", "peak_position"}
    assert lost(read(model, without(3.85, 4.05))) == {"height_at(4.05)", "width_at(1)"}
    assert lost(read(model, without(1, 9))) == TRUTH.keys() - {"length"}
    assert lost(read(model, without(0, 10))) == TRUTH.keys()
    assert lost(read(model, Scan(bead()[:45], X[:45]))) >= {"peak_height", "area", "width_at(1)"}


@given(st.floats(-1, 10), st.floats(0, 6))
def test_a_dropout_never_gives_a_wrong_value(model, start, width):
    for label, value in read(model, without(start, start + width)).items():
        assert np.isnan(value) or value == pytest.approx(TRUTH[label], abs=0.01)


def test_the_recipe_levels_and_aligns_a_scan_before_it_is_measured():
    found = read(fitted(level="line", align="shape"), Scan(bead(centre=5.6) + 7 + 0.3 * X, X))
    assert (found["peak_height"], found["peak_position"]) == pytest.approx((2, 5), abs=0.04)
    assert "peak_height" in lost(read(fitted(level="line"), without(0, 3.5)))


def test_sources_and_features_come_in_the_order_asked_for(model):
    scans = [Scan(bead(height), X) for height in (1.9, 2.1)]
    assessed = model.assess(scans)
    peak, source = features.values_of(model, specified("peak_height", "source_2"), scans, assessed)
    np.testing.assert_allclose([peak, source], [[1.9, 2.1], assessed.source_2], atol=1e-3)


@pytest.mark.parametrize(
    ("label", "cause"),
    [("source_3", "no source 3"), ("height_at(11)", "0 to 10"), ("height_at(0,4)", "has no y")],
)
def test_a_quantity_that_the_parts_lack_is_refused(model, label, cause):
    with pytest.raises(VarisourceError, match=cause):
        features.check(model, *specified(label))


def test_a_surface_has_heights_unless_a_dropout_hides_them():
    rng, axis = np.random.default_rng(0), np.linspace(-10, 10, 21)

    def dome(height, hole=np.s_[:0]):
        z = rng.normal(height * np.exp(-(axis**2 + 2 * axis[:, None] ** 2) / 100), 1e-3)
        z[hole] = np.nan
        return Scan(views=(HeightMap(z, axis, axis),))

    recipe = RecipeOptions(surface=SurfaceOptions(registration=False, table=False))
    model = VariationModel(1, "pca", recipe=recipe).fit([dome(h) for h in rng.normal(4, 0.1, 30)])
    mean = dome(4.2).views[0].z.mean()
    truth = {"peak_height": 4.2, "height_at(5.5,0)": 4.2 * np.exp(-0.3025), "mean_height": mean}
    assert read(model, dome(4.2), truth) == pytest.approx(truth, abs=0.02)
    assert lost(read(model, dome(4.2, np.s_[9:12, 9:12]), truth)) == {"peak_height"}
    assert lost(read(model, dome(4.2, np.s_[:, 14:18]), truth)) == truth.keys() - {"peak_height"}
    for label, cause in (("area", "surfaces have only"), ("height_at(50,0)", "no samples there")):
        with pytest.raises(VarisourceError, match=cause):
            features.check(model, *specified(label))
