import json

import pytest
import typer
from typer.testing import CliRunner

from tests.e2e.commands import imported
from tests.e2e.processes import run
from tests.unit.readers.surface_files import DEPTH, by_pillow
from varisource_services.cli.inspect import inspect

TABLE = "id,[red]lot,0,0.5,1\na,1,0.25,,2\nb,2,-1.5,-999.999,\nb,2,,,\n"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    return tmp_path / "table.csv"


def test_json_gives_the_counts_and_the_range(table):
    facts = json.loads(run("inspect", table, "--json").stdout)
    assert "id: id" in facts.pop("understood")
    assert facts == {
        "kind": "profile",
        "parts": 2,
        "scans": 3,
        "valid_points": 3,
        "z_min": -1.5,
        "z_max": 2,
    }


def test_options_reach_the_reader_and_headers_are_shown_as_written(table):
    shown = run("inspect", table, "--layout", "wide", "--tag-columns", "0").stdout
    assert "tags: [red]lot, 0" in shown
    assert "valid_points: 1" in shown


def test_no_valid_points_give_null_and_not_nan(table):
    table.write_text("id,0,0.5,1\na,,,\n")
    facts = json.loads(run("inspect", table, "--json").stdout)
    assert (facts["valid_points"], facts["z_min"]) == (0, None)


def test_bad_input_gets_one_line_and_an_exit_code(table):
    table.write_text(TABLE.replace("0.25", "oops"))
    done = run("inspect", table, "--json")
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert "row 2, column 3 ('0'): 'oops' is not a number" in line


def test_heavy_libraries_load_only_when_needed(table):
    assert not imported("--help") & {"pandas", "pyarrow", "torch"}
    assert "torch" not in imported("inspect", table)
    frame = table.with_name("frame.png")
    frame.write_bytes(by_pillow())
    camera = ("--intrinsics", "10,11,4,3", "--depth-unit", "mm")
    assert not imported("inspect", frame, *camera) & {"open3d", "torch"}


def facts_of(*arguments):
    """In this process, since there are many files."""
    app = typer.Typer()
    app.command()(inspect)
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


def test_a_frames_depths_are_given_in_its_own_unit(tmp_path):
    (tmp_path / "a.png").write_bytes(by_pillow())
    facts = facts_of(tmp_path, "--intrinsics", "10, 11, 4, 3", "--depth-unit", "1/5000 m")
    assert (facts["kind"], facts["z_min"], facts["z_max"]) == ("surface", DEPTH.min(), DEPTH.max())
    assert "  intrinsics: fx 10, fy 11, cx 4, cy 3" in facts["understood"]


def test_instruments_files_are_read_with_no_option(shared_data):
    published = json.loads((shared_data / "formats" / "expected.json").read_text())
    profiles = {"dektak-1.csv", "opdx-3.txt", "Car7216_0001r.whl"}
    assert published.keys() > profiles
    for name, expected in published.items():
        del expected["origin"]
        facts = facts_of(shared_data / "formats" / name)
        assert (facts["kind"], facts["parts"]) == ("profile" if name in profiles else "surface", 1)
        assert {key: facts[key] for key in expected} == pytest.approx(expected, 1e-6, 0), name


def test_a_kinect_frame_and_its_cloud_agree(shared_data):
    stem = shared_data / "kinect" / "frame_20121214T142255.814212"
    frame, cloud = facts_of(f"{stem}_depth.tiff"), facts_of(f"{stem}.pcd")
    assert frame["valid_points"] == cloud["valid_points"] == 271_575
    assert frame["z_max"] == pytest.approx(1000 * cloud["z_max"])


def test_each_channel_has_its_own_range(table):
    table.write_text("id,t,force [kN],travel\na,0,1,\na,1,2.5,\nb,0,3,7\nb,1,4,8\n")
    shown = run("inspect", table, "--channels", "force,travel").stdout
    assert "valid_points: 6\n" in shown
    assert "force: 2 scans, 4 valid points, 1.0 to 4.0 kN\n  travel: 1 scan, 2 valid" in shown
