"""The watcher on real files, with a clock that the test moves."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from varisource.errors import VarisourceError
from varisource.readers import ReadOptions
from varisource_schemas.client import ClientError
from varisource_services.client import outgoing
from varisource_services.sending import watcher
from varisource_services.sending.folder import Folder
from varisource_services.sending.ledger import Ledger
from varisource_services.sending.receipts import Receipt
from varisource_services.sending.watcher import Patience, Watcher, follow

HEADER = "z1,z2,z3,z4\n"


def heights(number):
    return [number + 0.125, 2.375, 1.625, 0.875]


def rows(*numbers):
    return "".join(",".join(map(str, heights(number))) + "\n" for number in numbers)


def points(number, part=""):
    return "".join(f"{part}{x},{z}\n" for x, z in enumerate(heights(number)))


class Line:
    """A watched folder, and the destination that gets its scans."""

    name, zone = "a list", None

    def __init__(self, root):
        self.root, self.folder = root, root / "exports"
        self.folder.mkdir()
        self.now, self.got, self.errors, self.starts = 0, [], [], 0
        self.start()

    def start(self, pattern="", unended=False, forget=False, **options):
        self.starts += forget
        ledger = Ledger(self.root / f"state{self.starts}.db", "route")
        folder, patience = Folder(str(self.folder / pattern)), Patience(2, unended)
        reading = ReadOptions(**options)
        self.watcher = Watcher(folder, reading, self, ledger, patience, lambda: self.now)

    def send(self, scans):
        if self.errors:
            raise self.errors.pop(0)
        self.got += map(outgoing, scans)
        return Receipt(confirmed=len(scans))

    def write(self, name, content, mode="wb"):
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        with path.open(mode) as file:
            file.write(content if isinstance(content, bytes) else content.encode())
        return path

    def append(self, name, content):
        self.write(name, content, "ab")

    def wait(self, seconds=4):
        """Return the numbers of all the parts sent so far, having checked that they are whole."""
        for _ in range(seconds):
            self.watcher.look()
            self.now += 1
        numbers = [int(scan.z[0]) for scan in self.got]
        assert [scan.z.tolist() for scan in self.got] == [heights(n) for n in numbers]
        return numbers

    def identities(self):
        return {(scan.part_id, scan.measured_at) for scan in self.got}


@pytest.fixture
def line(tmp_path):
    return Line(tmp_path)


def test_a_file_for_one_part_waits_until_it_stops_changing(line):
    for text in ("x,z\n" + points(1)).splitlines(keepends=True):
        line.append("monday/p1.csv", text)
        assert line.wait(2) == []
    assert line.wait() == [1]
    assert line.got[0].part_id == "monday/p1"


def test_dated_files_are_sent_in_time_order_whichever_was_written_first(line):
    def log(*numbers):
        dated = (f"2025-03-01 08:0{number // 2},{rows(number)}" for number in numbers)
        return f"time,{HEADER}{''.join(dated)}"

    line.write("a.csv", log(7, 6, 3, 2))
    line.write("b.csv", log(0, 1, 4, 5))
    assert line.wait() == list(range(8))
    line.write("a.csv", log(9, 8, 7, 6, 3, 2))
    assert line.wait() == list(range(10))


def test_a_corrected_tag_is_sent_but_not_one_that_only_changes_its_type(line):
    line.write("log.csv", f"id,lot,{HEADER}a,1,{rows(1)}b,2,{rows(2)}")
    assert line.wait() == [1, 2]
    line.write("log.csv", f"id,lot,{HEADER}a,1,{rows(1)}b,2.5,{rows(2)}")
    assert line.wait() == [1, 2, 2]
    assert line.got[-1].tags == {"lot": 2.5}


def test_a_table_that_never_rests_is_sent_as_it_grows(line):
    line.write("log.csv", HEADER)
    for number in range(10):
        line.append("log.csv", rows(number))
        sent = line.wait(1)
    assert len(sent) >= 6
    assert line.wait() == list(range(10))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_row_cut_in_a_number_is_held_back_for_as_long_as_it_takes(line, capsys, encoding):
    line.start(encoding=encoding)
    content = (HEADER + rows(1, 2)).encode(encoding)
    line.write("log.csv", content[:-3])
    assert line.wait(200) == [1]
    assert capsys.readouterr().err.count("--unended") == 1
    line.append("log.csv", content[-3:])
    assert line.wait() == [1, 2]


def test_a_last_line_with_no_ending_is_sent_when_asked(line):
    line.write("p1.csv", "x,z\n" + points(1).rstrip())
    assert line.wait() == []
    line.start(unended=True)
    assert line.wait() == [1]


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(0, 5), st.integers(0, 5)), max_size=8))
@settings(max_examples=30)
def test_wherever_the_scanner_pauses_and_the_watcher_restarts_each_row_is_one_part(steps):
    content = HEADER + rows(0, 1, 2, 2, 3, 4, 5)
    with TemporaryDirectory() as root:
        line = Line(Path(root))
        for size, seconds, event in steps:
            line.append("log.csv", content[:size])
            content = content[size:]
            line.wait(seconds)
            if event < 2:
                line.start(forget=bool(event))
        line.append("log.csv", content)
        sent = line.wait()
        assert set(sent) == set(range(6)) and len(line.identities()) == 7
        assert line.starts or sent == [0, 1, 2, 2, 3, 4, 5]


def test_rows_keep_their_identity_when_a_table_is_rewritten_or_rotated(line):
    log = line.write("log.csv", HEADER + rows(1, 2, 3))
    line.wait()
    line.write("log.csv", HEADER + rows(2, 3, 4))
    assert line.wait() == [1, 2, 3, 4]
    log.rename(line.folder / "log-monday.csv")
    line.write("log.csv", HEADER + rows(5))
    assert set(line.wait()) == {1, 2, 3, 4, 5} and len(line.identities()) == 5


def test_a_file_replaced_by_one_of_the_same_size_and_time_is_a_new_scan(line):
    for number in (1, 2):
        draft = line.write("draft", "x,z\n" + points(number))
        os.utime(draft, (1e9, 1e9))
        draft.replace(line.folder / "latest.csv")
        sent = line.wait()
    assert sent == [1, 2]


def test_a_row_per_point_is_sent_only_as_whole_scans(line):
    content = "part,x,z\n" + "".join(points(n, f"p{n},") for n in range(5))
    lines = content.splitlines(keepends=True)
    line.write("log.csv", "".join(lines[:-2]))
    assert line.wait(30) == [0, 1, 2, 3]
    line.append("log.csv", "".join(lines[-2:]))
    assert line.wait() == [0, 1, 2, 3, 4]


def test_a_curve_that_really_is_short_is_sent_in_the_end(line):
    for number in range(3):
        line.write(f"p{number}.csv", "x,z\n" + points(number))
    line.wait()
    line.write("short.csv", "x,z\n0,1.5\n1,2.5\n2,0.5\n")
    assert line.wait(30) == [0, 1, 2]
    line.now += 31
    line.watcher.look()
    assert line.got[-1].z.tolist() == [1.5, 2.5, 0.5]


def test_a_restart_sends_only_what_came_meanwhile_and_oldest_first(line):
    line.write("log.csv", HEADER + rows(1))
    line.wait()
    line.append("log.csv", rows(4))
    for number, name in ((2, "z.csv"), (3, "a.csv")):
        os.utime(line.write(name, "x,z\n" + points(number)), (number, number))
    line.start()
    assert line.wait() == [1, 2, 3, 4]


def test_temporary_files_are_ignored_and_nothing_is_touched(line, capsys):
    for name in ("a.csv.tmp", "a.tmp.csv", "~a.csv", ".a.csv", ".sync/a.csv", "a.csv.part"):
        line.write(name, HEADER + rows(9))
    line.write("empty.csv", "")
    line.write("notes.txt", "Call the setter.\n")
    line.write("real.csv", HEADER + rows(1))

    def stamps():
        return {path: path.stat().st_ctime_ns for path in line.folder.glob("**/*")}

    before = stamps()
    assert line.wait() == [1]
    assert stamps() == before and "warning" not in capsys.readouterr().err


def test_a_glob_chooses_the_files(line):
    line.start("left-*.csv")
    line.write("left-1.csv", HEADER + rows(1))
    line.write("right-1.csv", HEADER + rows(2))
    assert line.wait() == [1]


def test_an_unreadable_file_is_reported_once_and_read_again_when_it_changes(line, capsys):
    np.save(line.root / "whole.npy", [heights(1)])
    whole = (line.root / "whole.npy").read_bytes()
    path = line.write("a.npy", whole[:-9])
    line.write("b.csv", HEADER + rows(2))
    assert line.wait(20) == [2]
    [warning] = [text for text in capsys.readouterr().err.splitlines() if "warning" in text]
    assert f"{path}: is cut off" in warning
    line.append("a.npy", whole[-9:])
    assert line.wait() == [2, 1]


def test_a_locked_file_is_tried_again_though_it_does_not_change(line, monkeypatch, capsys):
    def locked(*_):
        raise PermissionError(13, "Permission denied")

    line.write("a.csv", HEADER + rows(1))
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", locked)
        assert line.wait(20) == []
    assert capsys.readouterr().err.count("Permission denied") == 1
    assert line.wait() == [1]


def test_a_folder_that_is_away_for_a_while_is_not_sent_again(line, capsys):
    line.write("a.csv", HEADER + rows(1))
    line.wait()
    away = line.folder.rename(line.root / "away")
    line.wait()
    assert capsys.readouterr().err.count("can't be listed") == 1
    away.rename(line.folder)
    line.write("b.csv", HEADER + rows(2))
    assert line.wait() == [1, 2]


def test_an_outage_is_waited_out_but_a_refusal_stops_it_and_loses_nothing(
    line, monkeypatch, capsys
):
    monkeypatch.setattr(watcher.time, "sleep", lambda _: None)
    line.errors = [ClientError("Away.", temporary=True)] * 5
    line.write("log.csv", HEADER + rows(1))
    assert line.wait() == [1]
    assert capsys.readouterr().err.count("Away.") == 1
    line.errors = [ClientError("The token is not valid.")]
    line.append("log.csv", rows(2))
    with pytest.raises(ClientError):
        line.wait()
    line.start()
    assert line.wait() == [1, 2]


def test_a_scan_too_large_for_the_broker_is_reported_once_and_tried_after_a_restart(line, capsys):
    line.send = lambda scans: Receipt([], 0, [*map(outgoing, scans)], ClientError("Too large."))
    line.write("log.csv", HEADER + rows(1))
    line.wait()
    del line.send
    line.append("log.csv", rows(2))
    assert line.wait() == [2]
    assert capsys.readouterr().err.count("Too large.") == 1
    line.start()
    assert line.wait() == [2, 1]


@pytest.mark.parametrize(
    ("data", "state", "cause"),
    [
        ("exports", "exports/state.db", "inside the watched folder"),
        ("misspelt", "state.db", "no such file or folder"),
        ("exports", "exports.txt", "can't be kept"),
    ],
)
def test_a_wrong_folder_or_state_file_is_refused(line, data, state, cause):
    (line.root / "exports.txt").write_text("Not a database, and to be left as it is.")
    with pytest.raises(VarisourceError, match=cause):
        follow(str(line.root / data), ReadOptions(), line, Patience(2), line.root / state)


def test_a_change_to_one_channel_makes_a_new_scan(line):
    line.start(channels=("u,v",))
    for last in (3, 3, 4):
        line.write("log.csv", f"id,t,u,v\na,0,1,2\na,1,2,{last}\n")
        for _ in range(4):
            line.watcher.look()
            line.now += 1
    assert [scan.channels["v"].z.tolist() for scan in line.got] == [[2, 3], [2, 4]]


@pytest.mark.parametrize("channels", [(), ("u,v",)])
def test_a_file_for_each_channel_is_not_followed_as_more_parts(line, channels):
    for name, z in {"u": "1,9,1,9", "v": "5,6,7,8"}.items():
        line.write(f"{name}.csv", f"id,{HEADER}a,{z}\nb,{z}\nc,{z}\n")
    with pytest.raises(VarisourceError, match="a file for each channel"):
        follow(str(line.folder), ReadOptions(channels=channels), line, Patience(2), None)
