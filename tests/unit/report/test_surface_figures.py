import base64

import numpy as np
import pytest

from varisource.report.rasters import Plan, cloud_from_above
from varisource.report.surface_figures import Mesh, sample_map, source_figure


def unpacked(array):
    shape = [int(size) for size in array["shape"].split(",")]
    return np.frombuffer(base64.b64decode(array["bdata"]), array["dtype"]).reshape(shape)


def square(side):
    x, y = (axis.ravel() for axis in np.mgrid[:side, :side].astype(float))
    return np.column_stack([x, y, 0 * x]), np.tile([0.0, 0, 1], (len(x), 1))


def test_the_sliders_frames_are_the_decoded_shapes():
    along = np.linspace(-1, 1, 500)
    frames = np.array([np.exp(-(((along - at) / 0.3) ** 2)) for at in np.linspace(-0.3, 0.3, 17)])
    frames -= frames[8]
    figure = source_figure(frames, 100, "mm")
    drawn = np.array(figure["weights"]) @ [unpacked(mode) for mode in figure["modes"]]
    assert drawn == pytest.approx(frames, abs=0.01)
    assert figure["exaggeration"] in figure["exaggerations"][1:]


def test_a_map_keeps_each_value_in_its_place_and_dropouts_apart():
    samples, normals = square(20)
    values = samples[:, 0] + 100 * samples[:, 1]
    values[(samples[:, :2] == (3, 15)).all(axis=1)] = np.nan
    figure = sample_map(Plan.of(samples, normals, 1.0), values, "z", "mm")
    x0, y0, image = figure["cells"]["x0"], figure["cells"]["y0"], unpacked(figure["values"])
    assert np.argwhere(unpacked(figure["dropouts"])).tolist() == [[15 - y0, 3 - x0]]
    assert image[int(7 - y0), int(12 - x0)] == 712
    assert np.isfinite(image).sum() == 399


def test_no_wall_is_hidden_on_a_map():
    top, up = square(20)
    wall = top[:, [2, 1, 0]] + (20, 0, -20)
    plan = Plan.of(np.vstack([top, wall]), np.vstack([up, up[:, ::-1]]), 1.0)
    assert list(plan.sides) == ["+x side"]
    assert set(plan.raster.shown.ravel()) == set(range(-1, 800))


def test_the_highest_points_of_a_cloud_hide_those_below():
    low, _ = square(200)
    points = np.vstack([low[::3], low + np.array([0, 0, 5.0])])
    assert np.nanmean(cloud_from_above(points).image(points[:, 2])) == pytest.approx(5, abs=0.05)


def test_a_dense_mesh_is_thinned_and_still_covers_the_part():
    samples, _ = square(200)
    corner = np.flatnonzero((samples[:, :2] < 199).all(axis=1))[:, None]
    faces = np.vstack([corner + np.array([0, 200, 1]), corner + np.array([1, 200, 201])])
    mesh = Mesh.thinned(samples, faces, 1.0)
    a, b, c = samples[mesh.kept][mesh.faces.T]
    assert len(mesh.kept) <= 25_000
    assert np.cross(b - a, c - a)[:, 2].sum() / 2 == pytest.approx(199**2, rel=0.02)
