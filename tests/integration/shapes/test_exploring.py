import numpy as np
import pytest

from tests.integration import housings
from tests.integration.harness import PATH, column
from tests.integration.housings import Housing, fitted, frames, packed
from varisource import VariationModel
from varisource_schemas.views import Cloud, HeightMap
from varisource_services.shapes.drawing import view_picture


@pytest.fixture
def model(trained):
    """The active version's address, and the model as the library reads it."""
    path = f"/models/{trained.get()['active_model']}"
    return path, VariationModel.from_bytes(trained.http.get(f"{PATH}{path}/file").content)


def test_a_sweep_is_the_decoded_shape_across_the_baselines_span(trained, model):
    path, library = model
    sweep = trained.get(f"{path}/sources/2/sweep")
    along = sweep["coordinates"]
    assert (along[0], along[-1]) == library.sources_[1].span
    assert along == sorted(along) and along.count(0) == 1
    expected = library.inverse_transform([[0, each] for each in along])
    np.testing.assert_allclose(sweep["frames"], expected, atol=1e-5)
    assert trained.get(path)["pca_curve"] == library.summary_.pca_curve != []

    missing = trained.http.get(f"{PATH}{path}/sources/3/sweep")
    assert missing.status_code == 404 and "Its sources are 1, 2" in missing.text
    assert trained.http.get(f"{PATH}{path}/drawing").status_code == 409
    assert trained.items("/scans/1/pictures") == []
    assert trained.http.get(f"{PATH}/scans/999/pictures").status_code == 404
    trained.http.put("/v1/streams/other", json={}).raise_for_status()
    assert trained.http.get(f"/v1/streams/other{path}/sources/1/sweep").status_code == 404


def test_each_coordinate_that_is_not_typical_is_put_in_words(trained, model):
    path, library = model

    def moves(*coordinates):
        return trained.http.post(f"{PATH}{path}/moves", json={"coordinates": coordinates})

    coordinate = -2 * library.sources_[1].sigma
    words = library.describe_move(2, coordinate)
    assert moves(0, coordinate).json()["items"] == [
        {"source": 2, "coordinate": coordinate, "sigmas": -2, "words": words}
    ]
    assert moves().json()["items"] == []
    absurd, tiny = column(moves(1e30, 1e-300).json()["items"], "words")
    assert absurd.startswith("far beyond") and tiny
    unknown = moves(None, None, 1.0)
    assert unknown.status_code == 422 and "no source 3" in unknown.text


def test_a_surface_comes_with_a_mesh_and_a_plan_to_draw_it_on(http):
    http.put(housings.PATH, json=housings.SETTINGS).raise_for_status()
    housing, library = Housing(http), fitted()
    housing.send(packed(frames()[0]))
    (picture,) = housing.get("/scans/1/pictures")["items"]
    (frame,) = frames()[0].views
    depths = np.array(picture["values"], float)
    assert picture["from_camera"] and picture["unit"] == "mm"
    usual = 1000 * frame.metres * np.median(frame.depth[frame.valid])
    assert np.nanmedian(depths) == pytest.approx(usual, rel=0.02)

    path = f"/models/{housing.promote(library)['id']}"
    drawing, sweep = housing.get(f"{path}/drawing"), housing.get(f"{path}/sources/1/sweep")
    mesh, plan = drawing["mesh"], drawing["plan"]
    typical = library.recipe_.shapes(library.decode([[0]]))[0]
    np.testing.assert_allclose(np.transpose(mesh["points"]), typical[mesh["kept"]], atol=0.01)
    assert np.max(mesh["faces"]) < len(mesh["kept"])
    highest = library.decode([sweep["coordinates"][-1:]])[0]
    np.testing.assert_allclose(sweep["frames"][-1], highest[mesh["kept"]], atol=1e-3)

    samples, cells = np.array(plan["samples"]), plan["cells"]
    rows, columns = np.nonzero(samples >= 0)
    centres = np.c_[cells["x0"] + cells["dx"] * columns, cells["y0"] + cells["dy"] * rows]
    assert np.median(np.abs(centres - typical[samples[rows, columns], :2])) < cells["dx"]

    summary = library.summary_
    assert summary.pca_curve[0] == pytest.approx(summary.unexplained, rel=0.05)


def test_a_view_with_few_readings_or_none_still_has_a_picture():
    assert view_picture(HeightMap(np.full((3, 3), np.nan)), "").cells is None
    picture = view_picture(Cloud(np.array([[1.0, 2, 3], [0, 0, 1e300]])), "µm")
    assert picture.unit == "µm" and np.nanmax(np.array(picture.values, float)) == 3
