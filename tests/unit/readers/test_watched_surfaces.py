"""The watcher on surfaces, with a clock that the test moves."""

import json

import numpy as np
import pytest

from tests.unit.readers.surface_files import DEPTH, XYZ, by_pillow, lines, ply
from varisource.readers import ReadOptions
from varisource_services.sending.folder import Folder
from varisource_services.sending.ledger import Ledger
from varisource_services.sending.receipts import Receipt
from varisource_services.sending.watcher import Patience, Watcher

CAMERA = {"fx": 10, "fy": 11, "cx": 4, "cy": 3, "depth_unit": "mm"}


class Station:
    name, zone = "a list", None

    def __init__(self, root):
        self.folder, self.now, self.got = root / "exports", 0, []
        self.folder.mkdir()
        folder, ledger = Folder(str(self.folder)), Ledger(root / "state.db", "route")
        self.watcher = Watcher(folder, ReadOptions(), self, ledger, Patience(2), lambda: self.now)

    def send(self, scans):
        self.got += scans
        return Receipt(confirmed=len(scans))

    def after(self, name, content, seconds=6):
        """Write a file, wait, and return the ids of the parts sent meanwhile."""
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(content)
        before = len(self.got)
        for _ in range(seconds):
            self.watcher.look()
            self.now += 1
        return [scan.part_id for scan in self.got[before:]]


@pytest.fixture
def station(tmp_path):
    return Station(tmp_path)


def test_a_file_overwritten_with_another_cloud_is_sent_again(station):
    assert station.after("last.ply", ply()) == ["last"]
    assert station.after("last.ply", ply()) == []
    assert station.after("last.ply", ply(XYZ + 1)) == ["last"]


@pytest.mark.parametrize(("name", "content"), [("a.ply", ply()), ("a.xyz", lines(XYZ))])
def test_a_half_written_cloud_waits_for_the_rest(station, name, content):
    assert station.after(name, content[:-3]) == []
    assert station.after(name, content) == ["a"]
    assert np.array_equal(station.got[0].views[0].xyz, XYZ)


def test_a_cloud_with_no_count_waits_long_if_it_is_smaller_than_usual(station):
    for name in "abc":
        assert station.after(f"{name}.xyz", lines(XYZ)) == [name]
    assert station.after("d.xyz", lines(XYZ[:6]), 30) == []
    assert station.after("d.xyz", lines(XYZ)) == ["d"]
    assert station.after("e.xyz", lines(XYZ[:6]), 70) == ["e"]


def test_a_frame_waits_for_its_side_car_and_a_photo_for_nothing(station, capsys):
    assert station.after("photo.png", by_pillow(DEPTH.astype(np.uint8))) == []
    assert station.after("a.png", by_pillow()) == []
    assert station.after("a.json", json.dumps(CAMERA).encode()) == ["a"]
    said = capsys.readouterr().err
    assert (said.count("has no intrinsics"), said.count("photo")) == (1, 0)


def test_a_part_waits_for_all_its_views(station):
    views = [{"file": name, "pose": np.eye(4).tolist(), **CAMERA} for name in ("l.png", "r.png")]
    station.after("views.json", json.dumps({"pose_unit": "m", "views": views}).encode())
    assert station.after("p.views/l.png", by_pillow()) == []
    assert station.after("p.views/r.png", by_pillow()[:-20]) == []
    assert station.after("p.views/r.png", by_pillow()) == ["p"]
    assert len(station.got[0].views) == 2
