"""Release 0.1.0 judged many parts by wider limits than their period's, and stored only those."""

import gzip
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from varisource_services.settings import Settings
from varisource_services.store.database import Database

STORED = Path(__file__).parents[2] / "releases" / "0.1.0" / "varisource.db.gz"
PATH = "/v1/streams/bead"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    (folder / "varisource.db").write_bytes(gzip.decompress(STORED.read_bytes()))
    settings = Settings(data_dir=folder, database_url=None, blob_url=str(folder / "blobs"))
    shutil.copytree(STORED.with_name("blobs"), folder / "blobs")
    with closing(Database.from_settings(settings)) as opened:
        opened.migrate()
        yield opened


def test_no_part_that_is_not_flagged_is_shown_beyond_a_limit(api, page):
    plain = api.get(f"{PATH}/limits?order=oldest").json()["items"][0]["limits"]["residual"]
    passed = api.get(f"{PATH}/parts?flag=false&limit=1000").json()["items"]
    above = [part["sequence"] for part in passed if part["residual"] > plain]
    page.goto(f"#/streams/bead/parts/{above[0]}")
    expect(page.locator(".gauge").filter(has_text="Residual")).to_contain_text("for this scan")
    expect(page.get_by_text("exceeded")).to_have_count(0)

    page.goto("#/streams/bead")
    chart = page.locator(".plot.series")
    expect(chart).to_contain_text("usual range")
    drawn = chart.evaluate("p => p.data.filter((trace) => trace.yaxis === 'y3')")
    parts, limit = (next(t for t in drawn if t["name"] == name) for name in ("part", "limit"))
    assert set(above) < set(parts["x"])
    assert (parts["y"] <= np.interp(parts["x"], limit["x"][:-1], limit["y"][:-1])).all()
