import json

import pytest

from tests.e2e.commands import varisource

TABLE = "id,[red]lot,0,0.5,1\na,1,0.25,,2\nb,2,-1.5,-999.999,\nb,2,,,\n"


def imported(*arguments):
    done = varisource(*arguments, python_options=("-X", "importtime"))
    assert done.returncode == 0
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    return tmp_path / "table.csv"


def test_json_gives_the_counts_and_the_range(table):
    facts = json.loads(varisource("inspect", table, "--json").stdout)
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
    shown = varisource("inspect", table, "--layout", "wide", "--tag-columns", "0").stdout
    assert "tags: [red]lot, 0" in shown
    assert "valid_points: 1" in shown


def test_no_valid_points_give_null_and_not_nan(table):
    table.write_text("id,0,0.5,1\na,,,\n")
    facts = json.loads(varisource("inspect", table, "--json").stdout)
    assert (facts["valid_points"], facts["z_min"]) == (0, None)


def test_bad_input_gets_one_line_and_an_exit_code(table):
    table.write_text(TABLE.replace("0.25", "oops"))
    done = varisource("inspect", table, "--json")
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert "row 2, column 3 ('0'): 'oops' is not a number" in line


def test_heavy_libraries_load_only_when_needed(table):
    assert not imported("--help") & {"pandas", "pyarrow", "torch"}
    assert "torch" not in imported("inspect", table)
