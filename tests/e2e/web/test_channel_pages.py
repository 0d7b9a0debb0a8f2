"""A press with several channels: its replies, and its sliders, parts, alarms and capability."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.e2e.reports import MARKUP
from tests.unit.spc.test_channels import SINCE, dent, strokes, with_warm_oil
from varisource import Channel, VariationModel
from varisource.report.page import render_report
from varisource.report.preview import render_preview
from varisource_schemas.wire import OutgoingScan, encode_json

PATH = "/v1/streams/press"
NAMES = ["force", "oil", MARKUP, "travel"]
LACKING = 50  # the part with no force


def with_four_channels(scans):
    noises = np.random.default_rng(len(scans)).normal(size=(len(scans), 20))
    every = (scan.channels | {MARKUP: Channel(z)} for scan, z in zip(scans, noises, strict=True))
    return [
        replace(scan, channels={name: own[name] for name in NAMES})
        for scan, own in zip(scans, every, strict=True)
    ]


def fitted(**changes):
    return VariationModel(2, "pca").fit(with_four_channels(strokes(300, 0, **changes)))


@pytest.fixture(scope="module")
def line(api):
    model, scans = fitted(), with_four_channels(strokes(200, 1, travel=SINCE * dent(0.1)))
    del scans[LACKING - 1].channels["force"]
    api.put(PATH, json={}).raise_for_status()
    version = api.post(f"{PATH}/models", content=model.to_bytes()).raise_for_status().json()
    api.post(f"{PATH}/models/{version['id']}/promote").raise_for_status()
    sent = (OutgoingScan(f"p{n}", None, channels=e.channels) for n, e in enumerate(scans, 1))
    body = b'{"scans": [%b]}' % b",".join(map(encode_json, sent))
    headers = {"Content-Type": "application/json"}
    api.post(f"{PATH}/scans", content=body, headers=headers).raise_for_status()
    return model, scans, version


def get(api, path):
    return api.get(PATH + path).raise_for_status().json()


def joined(reply, field="z"):
    assert [each["name"] for each in reply["channels"]] == NAMES
    return np.hstack([np.array(each[field], float) for each in reply["channels"]])


def titles(plot):
    return plot.locator(".annotation-text")


def test_replies_hold_a_named_curve_for_each_channel(api, line):
    model, scans, version = line
    assert [each["unit"] for each in version["channels"]] == ["kN", "°C", "", "mm"]
    decoded = api.post(f"{PATH}/decode", json={"coordinates": [0.1]}).json()
    np.testing.assert_allclose(joined(decoded), model.inverse_transform([[0.1, 0]])[0])
    assert [each["x_unit"] for each in decoded["channels"]] == ["s", "s", "samples", "s"]
    sweep = get(api, f"/models/{version['id']}/sources/1/sweep")
    frames = model.inverse_transform([[each, 0] for each in sweep["coordinates"]])
    np.testing.assert_allclose(joined(sweep, "frames"), frames, atol=1e-4)

    whole, lacking = (get(api, f"/scans/{n}") for n in (1, LACKING))
    readings = np.hstack([each.z for each in scans[0].channels.values()])
    np.testing.assert_array_equal(joined(whole["raw"]), readings)
    rebuilt, residual = (joined(whole["prepared"], n) for n in ("reconstruction", "residual"))
    np.testing.assert_allclose(rebuilt + residual, readings)
    assert [each["name"] for each in lacking["raw"]["channels"]] == NAMES[1:]
    assert set(lacking["prepared"]["channels"][0]["z"]) == {None}
    units = {each["statistic"]: each["unit"] for each in get(api, "/series")["statistics"]}
    assert units["residual"] == "× noise"


def test_a_model_with_a_channel_in_another_unit_is_refused(api, line):
    path = "/v1/streams/idle"
    api.put(path, json={})
    version = api.post(f"{path}/models", content=line[0].to_bytes()).json()["id"]
    api.post(f"{path}/models/{version}/promote").raise_for_status()
    refusal = api.post(f"{path}/models", content=fitted(newtons=True).to_bytes())
    assert refusal.status_code == 409
    assert "has channel force in 'N'" in refusal.json()["error"]["message"]


def test_the_pages_lead_with_the_channel_that_matters(api, page, line):
    model = line[0]
    page.goto("#/streams/press/sources?exaggeration=1")
    page.get_by_role("slider", name="Source 1").fill("1.5")
    stage = page.locator(".stage[aria-busy=false]")
    expect(titles(stage)).to_contain_text(["travel (mm)", "force (kN)"])
    drawn = stage.evaluate("p => p.data.filter(t => t.name == 'at the sliders').map(t => t.y)")
    exact = model.recipe_.split(model.inverse_transform([[1.5 * model.sources_[0].sigma, 0]])[0])
    np.testing.assert_allclose(drawn[:2], [exact["travel"], exact["force"]], atol=1e-9)

    page.goto(f"#/streams/press/parts/{LACKING}")
    expect(titles(page.locator(".pictures")).first).to_have_text("force missing")
    page.get_by_label("Show the scan").select_option("raw")
    expect(titles(page.locator(".pictures"))).to_contain_text(["oil", "<img src=x", "travel"])

    page.goto("#/streams/press/alarms")
    page.get_by_role("link", name="in channel travel").click()
    expect(titles(page.locator(".plot.tall").first).first).to_have_text("travel (mm)")

    page.goto("#/streams/press/capability")
    page.get_by_role("button", name="Add a specification").click()
    page.get_by_label("Name").fill("peak")
    page.locator("select[name=channel]").select_option("force")
    page.get_by_label("High limit (kN)").fill("30")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Peak height in channel force: at most 30 kN")).to_be_visible()
    expect(page.get_by_text("199, and 1 with no value")).to_be_visible()
    assert page.locator("#page img").count() == 0


def test_a_parts_page_tells_nothing_of_a_source_that_its_scan_does_not_show(api, page):
    path, model = "/v1/streams/warm", VariationModel(3, "pca").fit(with_warm_oil(100, 0, 0))
    api.put(path, json={}).raise_for_status()
    version = api.post(f"{path}/models", content=model.to_bytes()).json()["id"]
    api.post(f"{path}/models/{version}/promote").raise_for_status()
    scan = OutgoingScan("p", None, channels=with_warm_oil(1, 1, 1)[0].channels)
    headers = {"Content-Type": "application/json"}
    body = b'{"scans": [%b]}' % encode_json(scan)
    api.post(f"{path}/scans", content=body, headers=headers).raise_for_status()
    page.goto("#/streams/warm/parts/1")
    expect(page.get_by_text("this scan doesn't show it")).to_have_count(1)
    expect(page.locator(".contributions figure")).to_have_count(2)


def test_the_reports_slider_moves_every_channel(line, open_report, tmp_path):
    model, scans, _ = line
    (path := tmp_path / "report.html").write_text(render_report(model, scans), "utf-8")
    page = open_report(path)
    expect(titles(page.locator(".alarm .plot").first).first).to_have_text("travel (mm)")
    page.get_by_label("Move source 1").fill("30")
    plot = page.locator("#source-1 .shape")
    drawn = plot.evaluate("p => p.data.filter(t => t.name == 'at the slider').map(t => t.y)")
    source = model.sources_[0]
    coordinate = min(source.span[1], 3 * source.sigma) / 2
    exact = model.recipe_.split(model.inverse_transform([[coordinate, 0]])[0])
    assert len(drawn) == len(NAMES)
    np.testing.assert_allclose(drawn[:2], [exact["travel"], exact["force"]], atol=0.01)

    path.write_text(render_preview(model.recipe_, scans[LACKING - 1 :], n_parts=1).page, "utf-8")
    expect(titles(open_report(path).locator(".plot").last).first).to_have_text("force missing")
