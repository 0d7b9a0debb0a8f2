from dataclasses import replace

import numpy as np
import pytest

from varisource.prepare.surfaces.averaging import snapped
from varisource.prepare.surfaces.geometry import dot, motion, moved, turns
from varisource.simulate.surface_family import DEVELOPMENT_SEEDS, REPORT_SEEDS, Fault, draw_part


def off_nominal(part, scanned):
    """The first scan's readings in the part's frame, and how far outside its mesh each lies."""
    view, (x, y, turn) = scanned.scans[0].views[0], scanned.placements[0]
    placement = motion(turns([turn])[0], np.array([x, y, 0]))
    points = view.points().reshape(-1, 3) * view.metres * 1000
    points = moved(points, np.linalg.inv(placement) @ part.sensor.camera)
    points = points[points[:, 2] > 1]
    feet, normals = snapped(points, part.nominal.xyz, part.nominal.faces)
    return points, dot(points - feet, normals)


def test_no_seed_is_for_both_development_and_reports():
    assert not set(DEVELOPMENT_SEEDS) & set(REPORT_SEEDS)


@pytest.mark.parametrize("seed", range(8))
def test_a_typical_part_lies_on_its_nominal_mesh_and_each_cause_moves_it_off(seed):
    part, rng = draw_part(seed), np.random.default_rng(0)

    def errors(sources):
        return off_nominal(part, part.measure(sources[None], part.place(1, rng), rng))[1]

    typical = errors(np.zeros(part.n_sources))
    assert 4000 < len(typical) < 12_000
    assert typical.std() == pytest.approx(part.sensor.noise, rel=0.15)
    for cause, alone in zip(part.causes, np.eye(part.n_sources), strict=True):
        reach = np.quantile(np.abs(errors(3 * alone)), 0.998)
        assert cause.sigma < reach < 4.5 * cause.sigma + 3 * part.sensor.noise


@pytest.mark.parametrize("kind", ["dent", "cut", "burr", "bend", "thread", "hole"])
def test_a_fault_is_where_and_as_deep_as_it_says(kind):
    part = replace(draw_part(2 if kind == "thread" else 3), causes=())
    scanned = part.sample(1, fault=Fault(kind, depth=15, width=8))
    (planted,), (points, errors) = scanned.faults, off_nominal(part, scanned)
    apart = np.linalg.norm(points - planted.place, axis=1)
    if kind == "hole":
        assert apart.min() == pytest.approx(planted.width / 2, rel=0.1)
    else:
        assert errors[np.abs(errors).argmax()] == pytest.approx(planted.depth, rel=0.2)
        assert np.abs(errors[apart > 0.7 * planted.length]).max() < 5 * part.sensor.noise
