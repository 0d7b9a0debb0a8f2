import numpy as np
import pandas as pd
import pytest
import trimesh

from tests.e2e.commands import imported
from tests.e2e.processes import run, succeed
from tests.e2e.reports import MARKUP, in_process
from varisource import VariationModel, find_alarms, load, read
from varisource.scoring.assessment import POSE_COLUMNS
from varisource.simulate.kinect import Dent, KinectLine
from varisource.simulate.mould_line import MouldLine
from varisource.simulate.shapes import SHAPES

GASKET = SHAPES["gasket"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gaskets")
    table = pd.DataFrame(GASKET.sample(200).scans, columns=(20 * GASKET.x).round(3))
    table.insert(0, "part_id", [f"p{row}" for row in range(200)])
    table.to_csv(folder / "good.csv", index=False)
    table.iloc[:5].to_csv(folder / "few.csv", index=False)
    table.set_axis(["part_id", *(f"z{n}" for n in range(50))], axis=1).iloc[:, :41].to_csv(
        folder / "narrow.csv", index=False
    )
    table.iloc[0, 0], table.iloc[0, 1:], table.iloc[1, 1:] = MARKUP, 0.0, np.nan
    table.assign(lot=MARKUP).to_csv(folder / "new.csv", index=False)
    (folder / "empty.csv").touch()
    options = ("--unit", "mm", "--crop", 0, 19, "--despike")
    succeed("fit", folder / "good.csv", "--out", folder / "model", *options)
    return folder


def test_scoring_and_reporting_by_a_template_spare_the_import_of_pytorch(tmp_path):
    shifted = GASKET.sample(300, 1, "normal")
    scans = shifted.scans[np.argsort(shifted.sources[:, 0])]  # a drift, which raises an alarm
    scans[::7, 20:23] = np.nan
    np.save(tmp_path / "today.npy", scans)
    fitted, today = (
        VariationModel().fit(GASKET.sample(300, 0, "normal").scans),
        read(tmp_path / "today.npy"),
    )
    assert find_alarms(fitted, today, fitted.assess(today))
    fitted.save(model := tmp_path / "model")
    for command, out in ("score", "scores.csv"), ("report", "report.html"):
        modules = imported(command, model, tmp_path / "today.npy", "--out", tmp_path / out)
        assert "torch" not in modules


def test_the_recipe_is_frozen_into_the_model(folder):
    model = load(folder / "model")
    assert model.recipe.despike
    assert 18.5 < model.x_[-1] <= 19


def test_score_gives_verdicts_by_specifications(folder, tmp_path):
    arguments = folder / "model", folder / "new.csv", "--out", tmp_path / "scores.csv"
    in_process("score", *arguments, "--spec", "peak_height=0.1..", "--spec", "window(0..1)=..5")
    table = pd.read_csv(tmp_path / "scores.csv")
    assert table["verdict"][:3].tolist() == ["fail", "none", "pass"]
    assert table["spec_peak_height"][0] == 0 and "below the limit" in table["verdict_reasons"][0]


def test_fit_takes_a_flag_rate_and_the_tags_to_accept_and_to_steer(tmp_path):
    scans = MouldLine(400, 1).make(400)
    table = pd.DataFrame([scan.z for scan in scans]).add_prefix("z")
    pd.DataFrame([scan.tags for scan in scans]).join(table).to_csv(tmp_path / "a.csv", index=False)

    def fitted(*options):
        out = tmp_path / "model"
        in_process("fit", tmp_path / "a.csv", "--out", out, "--method", "pca", *options)
        return load(out)

    named = fitted("--adjust-for", "tool_age, cavity", "--flag-rate", 0.05)
    assert sorted(each.tag for each in named.limits_.accepted) == ["cavity", "tool_age"]
    assert 0.02 < named.assess(read(tmp_path / "a.csv"))["flag"].mean() < 0.08
    steered = fitted("--adjust-for", "", "--causes", "tool_age")
    assert steered.accepted_ == [] and "tool_age" in [each.name for each in steered.sources_]
    assert fitted("--causes", "").causes == []


def test_a_slider_moves_the_part_and_users_text_stays_text(folder, open_report):
    succeed("report", folder / "model", folder / "new.csv", "--out", folder / "report.html")
    page = open_report(folder / "report.html")
    source = page.locator("#source-1")
    outline = source.locator(".shape .scatterlayer .js-line").last
    typical = outline.get_attribute("d")
    source.get_by_role("slider").press("End")
    assert outline.get_attribute("d") != typical
    assert "mm to the right" in source.locator("output").inner_text()

    source.get_by_role("button", name="Play").click()
    source.locator("output", has_text="to the left").wait_for()
    assert page.get_by_role("heading", name=MARKUP).count() == 1
    assert page.get_by_text("Not scored: 100% of the scan is missing").count() == 1
    assert page.locator("img").count() == 0


def test_the_preview_shows_a_profile_raw_and_prepared(folder, open_report):
    out = folder / "preview.html"
    done = in_process("preview", folder / "new.csv", "--out", out, "--crop", 5, 15, "--parts", 2)
    assert "p1: 100% of the scan is missing" in done.stdout
    page = open_report(out)
    raw, prepared = (page.locator(".plot").nth(at).evaluate("p => p.data[0].x") for at in (0, 1))
    assert raw[0] < 5 <= prepared[0] < prepared[-1] <= 15 < raw[-1]
    assert page.get_by_role("heading", name=MARKUP).count() == 1


def write_cloud(path, scan):
    points = scan.views[0].points().reshape(-1, 3)
    trimesh.PointCloud(points[np.abs(points[:, :2]).max(axis=1) < 200]).export(path)


def test_a_folder_of_clouds_is_previewed_fitted_scored_and_reported(tmp_path, open_report):
    line, rng = KinectLine(240, 180), np.random.default_rng(0)
    good, new, model = tmp_path / "good", tmp_path / "new", tmp_path / "model"
    good.mkdir()
    new.mkdir()
    for number, scan in enumerate(line.sample(40).scans):
        write_cloud(good / f"h{number}.ply", scan)
    faults = {"dented": {"dent": Dent(width=25, depth=10)}, "gone": {"missing": 0.9}, "sound": {}}
    for name, fault in faults.items():
        write_cloud(new / f"{name}.ply", line.scan(np.zeros(3), rng, **fault))

    fitted = in_process("fit", good, "--out", model, "--sources", 3)
    assert "Shift along x near" in " ".join(fitted.stdout.split())
    [shift] = [each for each in load(model).sources_ if each.name.startswith("Shift")]
    assert shift.readouts[0].at[0] < 0  # at the rib, not at the boss
    assert "Scoring" in in_process("score", model, new, "--out", tmp_path / "scores.csv").stderr
    scores = pd.read_csv(tmp_path / "scores.csv", index_col="part_id")
    assert scores.flag.to_dict() == {"dented": True, "gone": True, "sound": False}
    assert scores[list(POSE_COLUMNS)].isna().all(axis=1).tolist() == [False, True, False]
    assert scores.spot_depth["dented"] < -4

    in_process("report", model, new, "--out", tmp_path / "report.html")
    page = open_report(tmp_path / "report.html")
    # The two ends of a bow mirror one another, which those of a shift don't.
    [bow] = [each for each in load(model).sources_ if each.name.startswith("Bow")]
    source = page.locator(f"#source-{bow.number}")

    def drawn(name):
        return np.array(source.locator(".shape").evaluate(f"p => Array.from(p.data[0].{name})"))

    source.get_by_label("Exaggerate").select_option("1")
    true, deviation = drawn("z"), drawn("intensity")
    source.get_by_label("Exaggerate").select_option("5")
    assert np.abs(drawn("z") - true).max() == pytest.approx(4 * np.abs(deviation).max(), rel=0.3)
    source.get_by_role("slider").press("Home")
    assert np.corrcoef(drawn("intensity"), deviation)[0, 1] < -0.9
    assert source.locator("canvas").count()
    assert page.locator(".part", has_text="dented").get_by_text("most unusual spot").count() == 2
    assert page.get_by_role("row", name="gone").get_by_text("won't register").count() == 1
    assert (
        page.get_by_role("img", name="Offset of each part").locator(".points .point").count() == 2
    )

    previewed = in_process("preview", new, "--model", model, "--out", tmp_path / "preview.html")
    assert "2 of 3 scans can be used" in previewed.stdout
    page = open_report(tmp_path / "preview.html")
    assert page.locator("section", has_text="sound").locator(".plot:has(.hm image)").count() == 4
    assert page.locator("section", has_text="won't register").locator(".plot").count() == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "few.csv"], "few.csv: Too few parts: 5"),
        (["fit", "empty.csv"], "empty.csv"),
        (["score", "good.csv", "good.csv"], "good.csv: not a varisource model"),
        (["score", "model", "narrow.csv"], "narrow.csv: Each part has 40 points"),
        (["fit", "good.csv", "--no-table"], "--table does nothing for profiles"),
        (["preview", "good.csv", "--model", "model", "--despike"], "recipe is frozen"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(folder, tmp_path, arguments, cause):
    command, *files = arguments
    files = [name if name.startswith("--") else folder / name for name in files]
    done = run(command, *files, "--out", tmp_path / "out")
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_the_output_never_replaces_an_input(folder):
    before = (folder / "good.csv").read_bytes()
    done = run("score", folder / "model", folder / "good.csv", "--out", folder / "good.csv")
    assert "also an input" in done.stderr
    assert (folder / "good.csv").read_bytes() == before
