import numpy as np
import pytest

from tests.integration.harness import BASELINE, HEIGHTS, PATH, message, messages, on_sqlite
from varisource import VariationModel
from varisource.scans import Scan
from varisource.sources.numbering import Label, relabelled
from varisource_services.errors import ServiceError
from varisource_services.scoring import Scorer
from varisource_services.shapes import curves

POINTS = HEIGHTS.shape[1]


def array(values):
    return np.array(values, dtype=float)


def root_mean_square(values):
    return np.sqrt(np.nanmean(array(values) ** 2))


def with_dropouts(number):
    z = HEIGHTS[number].tolist()
    z[20:24] = [None] * 4
    return z


def decode(stream, coordinates, **query):
    return stream.http.post(f"{PATH}/decode", json={"coordinates": coordinates}, params=query)


@on_sqlite
def test_before_the_first_model_a_scan_has_only_its_readings(bead):
    bead.set_up(x_unit="deg")
    bead.send([message(0, part_id="a/b", z=[1, None, 3], x0=5, dx=0.5), message(1, z=[7, 8])])
    scan = bead.get("/scans/1")
    assert scan["raw"] == {"x": [5, 5.5, 6], "z": [1, None, 3], "x_unit": "deg", "unit": "mm"}
    assert (scan["part_id"], scan["prepared"], scan["scores"]) == ("a/b", None, [])
    assert bead.get("/scans/2")["raw"]["x"] == [0, 1]
    assert bead.http.get(f"{PATH}/scans/3").status_code == 404
    assert decode(bead, []).status_code == 409


def test_a_scan_is_its_reconstruction_plus_its_residual(trained):
    trained.send([message(100, z=with_dropouts(100)), message(101, z=HEIGHTS[101, :-9].tolist())])
    for sequence, missing in ((1, 0), (BASELINE + 1, 4), (BASELINE + 2, 9)):
        scan = trained.get(f"/scans/{sequence}")
        z, rebuilt, residual = (
            array(scan["prepared"][n]) for n in ("z", "reconstruction", "residual")
        )
        np.testing.assert_array_equal(z[: len(scan["raw"]["z"])], array(scan["raw"]["z"]))
        np.testing.assert_allclose(rebuilt + residual, z, atol=1e-12)
        assert (np.isnan(residual).sum(), np.isnan(rebuilt).sum()) == (missing, 0)
        assert root_mean_square(residual) == pytest.approx(scan["residual"], rel=1e-4)
        assert decode(trained, scan["coordinates"]).json()["z"] == rebuilt.tolist()


@on_sqlite
@pytest.mark.parametrize(
    "recipe",
    [
        {"level": "line"},
        {"align": "shape"},
        {"reindex": True},
        {"crop": [5, 80]},
        {"lengths": "variable"},
    ],
    ids=str,
)
def test_the_residual_agrees_with_the_score_under_any_recipe(bead, recipe):
    def sent(number, z):
        return message(number, z=z[: POINTS - number % 10 * ("lengths" in recipe)], x0=3, dx=2)

    bead.set_up(recipe=recipe).raise_for_status()
    bead.send([sent(number, HEIGHTS[number].tolist()) for number in range(BASELINE)])
    assert bead.train()
    bead.send([sent(109, with_dropouts(109))])
    for sequence in (1, BASELINE + 1):
        scan = bead.get(f"/scans/{sequence}")
        prepared = scan["prepared"]
        assert root_mean_square(prepared["vector_residual"]) == pytest.approx(
            scan["residual"], 1e-4
        )
        difference = array(prepared["z"]) - array(prepared["reconstruction"])
        both = np.isfinite(difference)
        assert len(both) == len(prepared["x"]) < 2 * both.sum()
        np.testing.assert_allclose(difference[both], array(prepared["residual"])[both])
    if "lengths" in recipe:
        assert prepared["z"][-5:] == [None] * 5
    if "level" in recipe:
        assert prepared["z"][0] != scan["raw"]["z"][0]


@on_sqlite
def test_a_scan_that_cannot_be_scored_has_no_reconstruction(bead):
    bead.send([*messages(0, BASELINE), message(100, z=[0.0] * 3 * POINTS)])
    assert bead.train()
    bead.send([message(101, z=[None] * POINTS), message(102, z=[1e308, -1e308] * (POINTS // 2))])
    other_layout, *unreadable = (bead.get(f"/scans/{BASELINE + n}") for n in (1, 2, 3))
    assert (len(other_layout["raw"]["z"]), other_layout["prepared"]) == (3 * POINTS, None)
    for scan in unreadable:
        assert len(scan["prepared"]["z"]) == POINTS
        assert scan["prepared"]["reconstruction"] is scan["prepared"]["residual"] is None


@on_sqlite
def test_any_coordinates_give_a_shape_or_a_refusal(trained):
    typical = trained.http.post(f"{PATH}/decode", json={}).json()
    np.testing.assert_allclose(typical["z"], HEIGHTS[:BASELINE].mean(axis=0), atol=0.02)
    for same in (None, [], [None], [0, None, None]):
        assert decode(trained, same).json() == typical
    moved = array(decode(trained, [None, 0.25]).json()["z"])
    model = VariationModel.from_bytes(trained.http.get(f"{PATH}/models/1/file").content)
    np.testing.assert_allclose(model.transform([moved]), [[0, 0.25]], atol=2.5e-4)
    assert decode(trained, [1e30, -1e30]).status_code == 200
    assert decode(trained, [], model=2).status_code == 404
    for refused in ("1e308", "1e999", "NaN", "-Infinity", '"1"', "0, 0, 1", "9" * 5000):
        body = f'{{"coordinates": [{refused}]}}'
        assert trained.http.post(f"{PATH}/decode", content=body).status_code == 422, refused


def test_coordinates_go_by_source_number_where_a_model_skips_some():
    plain = VariationModel(3, "pca").fit(HEIGHTS[:BASELINE])
    scorer = Scorer(1, relabelled(plain, [Label(4, "a"), Label(1, "b"), Label(3, "c")]))
    shape = curves.decoded_shape(scorer, [0.1, None, 0.2, 0.3])
    np.testing.assert_allclose(shape.z, plain.inverse_transform([[0.3, 0.1, 0.2]])[0], atol=1e-6)
    with pytest.raises(ServiceError, match="no source 2"):
        curves.decoded_shape(scorer, [0, 0.1])
    prepared = curves.prepared_scan(scorer, Scan(HEIGHTS[100]), stored=[])
    expected = plain.assess(HEIGHTS[100:101]).residual[0]
    assert root_mean_square(prepared.residual) == pytest.approx(expected, rel=1e-4)
