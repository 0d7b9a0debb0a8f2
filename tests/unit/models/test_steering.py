"""Sources that follow tags, or a movement that an engineer names."""

from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks.steering import idle_tags, in_runs, tagged, wandering
from varisource import Channel, Scan, VariationModel, VarisourceError
from varisource.models.steering.targets import targets_of
from varisource.sources.numbering import Label, relabelled
from varisource_schemas.steering import PlainMovement

X, PARTS = np.linspace(0, 1, 80), 500


def made(seed, faint=0.0):
    """Three straight patterns that no evidence in the scans can separate, and a faint fourth."""
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(PARTS, 4))
    effects = [np.sin(7 * X), np.sin(7 * X + 1) + X, np.cos(12 * X), faint * np.sin(30 * X)]
    return causes @ effects + rng.normal(0, 0.05, (PARTS, len(X))), causes, rng


def followed(model, tag, table, cause):
    (column,) = [n for n, each in enumerate(model.sources_) if each.name == tag]
    return abs(np.corrcoef(model.transform(table)[:, column], cause)[0, 1])


def steered(model):
    return {each.name: each.steering for each in model.sources_ if each.steering}


TABLE, CAUSES, RNG = made(0)
NEW, NEW_CAUSES, _ = made(1)
PRESSURE = 200 + 10 * CAUSES[:, 0]
TAGS = idle_tags(RNG, PARTS) | {
    "pressure": PRESSURE,
    "gauge": PRESSURE / 14 + RNG.normal(0, 0.1, PARTS),
    "heat": CAUSES[:, 1] + RNG.normal(size=PARTS),
    "serial": np.arange(PARTS),
}


@pytest.fixture(scope="module")
def model():
    return VariationModel().fit(tagged(TABLE, TAGS))


def test_by_default_each_real_tag_gets_a_source_that_is_read_without_it(model):
    assert set(steered(model)) == {"pressure", "heat"} and model.n_sources_ == 3
    assert followed(model, "pressure", NEW, NEW_CAUSES[:, 0]) > 0.999
    assert followed(model, "heat", NEW, NEW_CAUSES[:, 1]) > 0.99
    assert not any(each.uncertain for each in model.sources_)
    assert np.array_equal(model.transform(tagged(TABLE, TAGS)), model.transform(TABLE))
    coordinates = model.transform(NEW)
    again = model.transform(model.inverse_transform(coordinates))
    assert again == pytest.approx(coordinates, abs=0.01)


def test_a_source_says_how_well_it_follows_and_what_moved_with_its_tag(model):
    pressure, heat = steered(model)["pressure"], steered(model)["heat"]
    assert (pressure.follows, heat.follows) == pytest.approx((1, 0.5**0.5), abs=0.04)
    assert (pressure.together, heat.together) == (["gauge"], [])
    assert pressure.setting.span == (PRESSURE.min(), PRESSURE.max())
    assert not pressure.setting.independent


@pytest.mark.parametrize("factor", [1, -3])
def test_its_scale_is_in_the_unit_of_the_tag_and_is_saved(model, factor):
    labels = [Label(each.number, each.name, factor) for each in model.sources_]
    model = VariationModel.from_bytes(relabelled(model, labels).to_bytes())
    (source,) = [each for each in model.sources_ if each.name == "pressure"]
    sigmas = model.transform(NEW)[:, model.column_of(source.number)] / source.sigma
    assert source.steering.setting.as_if(sigmas) == pytest.approx(
        200 + 10 * NEW_CAUSES[:, 0], abs=1
    )


def test_a_cause_too_small_for_the_method_is_read_by_regression():
    (table, causes, _), (new, new_causes, _) = made(2, faint=0.03), made(3, faint=0.03)
    assert VariationModel(method="pca").fit(table).n_sources_ == 3
    model = VariationModel(method="pca", causes=["Valve"]).fit(
        tagged(table, {"valve": causes[:, 3]})
    )
    model = VariationModel.from_bytes(model.to_bytes())
    assert model.n_sources_ == 4 and followed(model, "valve", new, new_causes[:, 3]) > 0.94
    assert model.assess(new).flag.mean() < 0.015
    new[:, 20:35] = np.nan
    assert followed(model, "valve", new, new_causes[:, 3]) > 0.9
    for count in (1, 3):
        fewer = VariationModel(count, "pca", causes=["valve"]).fit(
            tagged(table, {"valve": causes[:, 3]})
        )
        assert fewer.n_sources_ == count and len(steered(fewer)) == (count > 1)


def test_groups_steer_where_they_differ_in_one_way():
    material, cavity = RNG.choice(["soft", "mid", "hard"], PARTS), np.arange(PARTS) % 4
    table = TABLE + np.outer((material == "hard") * 3.0 - (material == "soft"), np.cos(12 * X))
    table += np.outer(3 * (cavity % 2), np.sin(7 * X)) + np.outer(
        3 * (cavity // 2), np.sin(7 * X + 1) + X
    )
    found = steered(
        VariationModel(3).fit(tagged(table, {"material": material, "cavity": cavity + 1}))
    )
    assert list(found) == ["material"] and found["material"].setting is None
    soft, mid, hard = (found["material"].groups[each] for each in ("soft", "mid", "hard"))
    assert (hard - mid) / (mid - soft) == pytest.approx(3, rel=0.3)


def test_settings_that_go_together_each_read_only_their_own_effect():
    rng = np.random.default_rng(4)
    settings = rng.normal(size=(PARTS, 2)) @ [[1, 0.6], [0, 0.8]]
    causes = settings + rng.normal(size=(PARTS, 2))
    table = causes @ [np.sin(7 * X), np.cos(12 * X)] + rng.normal(0, 0.05, TABLE.shape)
    model = VariationModel(2, "pca", causes=["a", "b"]).fit(
        tagged(table, dict(zip("ab", settings.T, strict=True)))
    )
    moved = (model.transform(table + np.cos(12 * X)) - model.transform(table)).mean(axis=0)
    sigmas = {
        each.name: abs(move) / each.sigma for each, move in zip(model.sources_, moved, strict=True)
    }
    assert sigmas["a"] < 0.15 * sigmas["b"]


def test_tags_that_only_wander_as_the_parts_do_steer_nothing():
    rng = np.random.default_rng(5)
    table = TABLE + np.outer(3 * wandering(rng, PARTS, 0.999), np.sin(7 * X))
    tags = {f"slow_{n}": wandering(rng, PARTS, 0.999) for n in range(20)}
    assert not steered(VariationModel(3).fit(tagged(table, tags)))


def test_ids_counters_and_times_are_no_candidates():
    count, runs = np.arange(PARTS), in_runs(RNG, PARTS, 100)
    tags = {
        "serial": count,
        "tool_age": count % 120,
        "unix_time": 1.8e9 + 7.5 * count,
        "hour": count // 12 % 24,
        "order": 4711 + count // 200,
        "lot": np.char.add("L", runs.astype(str)),
        "code": np.char.add("P", count.astype(str)),
        "same": 0 * count,
        "cooler": np.array([3, 20, 100])[count // 200],
    }
    of_parts = np.array([scan.tags for scan in tagged(TABLE, tags)])
    assert [each.column.name for each in targets_of(of_parts, None)] == ["cooler"]


def test_the_user_may_name_the_causes_or_use_none():
    scans = tagged(TABLE, TAGS)
    assert not steered(VariationModel(3, "pca").fit(scans))
    assert not steered(VariationModel(3, causes=[]).fit(scans))
    assert list(steered(VariationModel(3, "pca", causes=["heat", "feed"]).fit(scans))) == ["heat"]
    for causes, cause in ((["speed"], "'speed' can't steer a source"), ("heat", "as a list")):
        with pytest.raises(VarisourceError, match=cause):
            VariationModel(3, "pca", causes=causes).fit(scans)


def test_gaps_and_codes_in_a_log_are_passed_over():
    scans = tagged(TABLE, {"pressure": np.where(np.arange(PARTS) % 50, PRESSURE, -9999)})
    scans[::7] = [replace(each, tags={}) for each in scans[::7]]
    model = VariationModel(3, "pca", causes=["pressure"]).fit(scans)
    assert followed(model, "pressure", NEW, NEW_CAUSES[:, 0]) > 0.999


def test_a_source_can_be_pinned_to_a_plain_movement():
    left, right = (np.exp(-(((X - at) / 0.06) ** 2)) for at in (0.3, 0.7))
    table = (1 + 0.1 * CAUSES[:, :2]) @ [left, right] + RNG.normal(0, 0.01, TABLE.shape)
    pin = PlainMovement(kind="height", between=(40, 72))
    model = VariationModel.from_bytes(
        VariationModel(2, "pca", movements=[pin]).fit(table).to_bytes()
    )
    (column,) = [n for n, each in enumerate(model.sources_) if each.pinned_to == pin]
    assert np.corrcoef(model.transform(table)[:, column], CAUSES[:, 1])[0, 1] > 0.99
    for pins, cause in (
        ([{"kind": "tilt"}], "don't vary by this tilt"),
        ([{"kind": "shift", "between": (90, 95)}], "run from 0 to 79"),
        ([{"kind": "level", "channel": "force"}], "channels are: none"),
        ([pin, pin.model_copy(update={"between": (42, 70)})], "can't tell these movements apart"),
    ):
        with pytest.raises(VarisourceError, match=cause):
            VariationModel(2, "pca", movements=pins).fit(table)


def test_settings_that_mostly_move_together_are_told_apart_and_come_before_an_outcome():
    rng = np.random.default_rng(6)
    current = rng.choice([-1.0, 0, 1], PARTS)
    force = current + rng.normal(0, 0.45, PARTS)
    true = current + rng.normal(0, 0.2, PARTS)
    table = np.column_stack([true, force]) @ [np.sin(7 * X), np.cos(12 * X)]
    tags = {"current": 9 + current / 2, "force": force, "nugget": true + rng.normal(0, 0.05, PARTS)}
    found = steered(VariationModel(2).fit(tagged(rng.normal(table, 0.05), tags)))
    assert set(found) == {"current", "force"} and found["current"].together == ["nugget"]


def test_a_movement_that_a_tag_already_steers_pins_that_source():
    rng, peak = np.random.default_rng(7), np.exp(-(((X - 0.5) / 0.1) ** 2))
    current = rng.normal(np.outer(9 + 0.2 * CAUSES[:, 0], peak), 0.02)
    travel = rng.normal(np.outer(CAUSES[:, 0], X) + np.outer(CAUSES[:, 1], np.sin(7 * X)), 0.02)
    scans = [
        Scan(tags={"set": own}, channels={"current": Channel(first), "travel": Channel(second)})
        for own, first, second in zip(PRESSURE.tolist(), current, travel, strict=True)
    ]
    model = VariationModel(movements=[{"kind": "height", "channel": "current"}]).fit(scans)
    (source,) = [each for each in model.sources_ if each.pinned_to]
    assert followed(model, "set", scans, PRESSURE) > 0.999 and source.name == "set"
    assert "pinned" in (words := model.describe_steering(source.number)) and "follows set" in words
