import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from varisource.errors import ReadError
from varisource.readers import ReadOptions, read

PRESS = """part,lot,time [ms],force [kN],Ram travel (mm),step
a,7,0,1.5,10,1
a,7,1,2.5,20,2
b,8,1,4.5,40,2
b,8,0,3.5,30,1
"""
BOTH = ("force,ram travel",)


def curves(scan):
    return {
        name: (None if each.x is None else each.x.tolist(), each.z.tolist())
        for name, each in scan.channels.items()
    }


@pytest.mark.parametrize(
    "said",
    [
        BOTH,
        ("force [kN]", "Ram travel (mm)"),
        ("Force (kN), Ram travel",),
        ("force:Ram travel",),
        ("4,5",),
    ],
)
@pytest.mark.parametrize("x_column", [None, "time", "time [ms]"])
def test_columns_become_channels_with_their_units(read_text, said, x_column):
    reading = read_text(PRESS, channels=said, x_column=x_column)
    assert [(s.part_id, s.tags, len(s.z)) for s in reading] == [
        ("a", {"lot": 7}, 0),
        ("b", {"lot": 8}, 0),
    ]
    assert curves(reading[1]) == {"force": ([0, 1], [3.5, 4.5]), "Ram travel": ([0, 1], [30, 40])}
    assert [(c.unit, c.x_unit) for c in reading[0].channels.values()] == [
        ("kN", "ms"),
        ("mm", "ms"),
    ]
    assert {"channels: force [kN], Ram travel [mm]", "columns left out: step"} <= set(reading.notes)


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_workbooks_and_parquet_give_the_same(read_text, tmp_path, ending):
    expected = read_text(PRESS.replace("2.5", ""), channels=BOTH)
    table, path = pd.read_csv(tmp_path / "table.csv"), tmp_path / f"press.{ending}"
    (table.to_excel if ending == "xlsx" else table.to_parquet)(path, index=False)
    assert [*map(curves, read(path, channels=["force", "Ram travel"]))] == [*map(curves, expected)]


def test_units_may_have_a_row_and_brackets_may_tell_sensors_apart(read_text):
    text = "t;Temp (left);Temp (right);p\ns;°C;°C;[bar]\n0;1,5;2;3\n1;2,5;3;4\n"
    (scan,) = read_text(text, channels=("2:4",))
    assert {name: (c.unit, c.x_unit) for name, c in scan.channels.items()} == {
        "Temp (left)": ("°C", "s"),
        "Temp (right)": ("°C", "s"),
        "p": ("bar", "s"),
    }


@pytest.mark.parametrize("blank", ["", "NaN"])
@pytest.mark.parametrize("own_rows", [False, True])
def test_each_channel_keeps_its_own_clock(read_text, blank, own_rows):
    fast, slow = {t: t + 0.5 for t in range(0, 24, 2)}, {t: t + 0.25 for t in range(0, 24, 3)}
    rows = [(t, fast.get(t, blank), slow.get(t, blank)) for t in sorted({*fast, *slow})]
    if own_rows:
        rows = [(t, z, blank) for t, z in fast.items()] + [(t, blank, z) for t, z in slow.items()]
    text = "id,t,fast,slow\n" + "".join("a,{},{},{}\n".format(*row) for row in rows)
    assert curves(read_text(text, channels=("fast,slow",))[0]) == {
        "fast": ([*fast], [*fast.values()]),
        "slow": ([*slow], [*slow.values()]),
    }


def test_a_hole_is_a_dropout_and_an_empty_channel_is_missing(read_text):
    u = [1, 2, "", 4, 5, -32768, 7, ""]
    text = "id,t,u,v\n" + "".join(f"a,{t},{z},\nb,{t},,\nc,{t},1,2\n" for t, z in enumerate(u))
    reading = a, b, _ = read_text(text, channels=("u,v",))
    assert [*a.channels] == ["u"]
    assert_array_equal(a.channels["u"].z, [1, 2, np.nan, 4, 5, np.nan, 7])
    assert np.isnan(b.channels["u"].z).all()  # kept, so that it is flagged
    assert "channels missing: v in 1 scan" in reading.notes


def test_a_last_row_in_which_the_clock_starts_again_is_left_out(read_text):
    rows = [f"{part},{t},{t},1\n" for part, last in ("a0", "b9") for t in [*range(9), last]]
    reading = read_text("id,t,u,v\n" + "".join(rows), channels=("u,v",))
    assert [scan.channels["u"].x.tolist() for scan in reading] == [[*range(9)], [*range(10)]]
    assert "last rows left out, since x starts again in them: 11" in reading.notes


def test_a_channel_that_was_not_asked_for_is_not_taken_for_x(read_text):
    (scan,) = read_text("id,u,v\n" + "".join(f"a,{t % 2},{t}\n" for t in range(9)), channels=("u",))
    assert scan.channels["u"].x is None


LASERS = "part,x,laser1,laser2,laser3\n" + "".join(f"a,{x},1.{x},2.{x},3.{x}\n" for x in range(10))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PRESS, {}, 'pass --channels "force,Ram travel"'),
        (PRESS.replace("force", "load"), {"x_column": "time"}, '--channels "load,Ram travel"'),
        (PRESS, {"x_column": "time", "sample_columns": ("4,5",)}, "pass --channels"),
        (LASERS, {}, '--channels "laser1,laser2,laser3"'),
        (PRESS, {"channels": ("force,stroke",)}, "has no column 'stroke' for --channels"),
        (PRESS, {"channels": ("force [N]",)}, "has no column 'force [N]'"),
        ("t,u,v\n0 s,1,1\n1 s,2,2\n", {"channels": ("u",)}, "'0 s' is not a number"),
        (PRESS, {"channels": BOTH, "layout": "wide"}, "leave out --layout"),
        (PRESS, {"channels": BOTH, "sample_columns": ("4",)}, "Pass one"),
        (PRESS + "b,8,1,9,,1\n", {"channels": BOTH}, "repeats the position in row 4"),
        ("t,u,U\n0,1,2\n1,2,3\n", {"channels": ("2,3",)}, "has the name of another channel"),
    ],
)
def test_a_table_that_can_not_be_read_so_says_what_to_do(refusal, text, options, message):
    assert message in refusal(text, **options)


def test_one_column_of_several_can_still_be_read_alone(read_text):
    assert read_text(PRESS, sample_columns=("force",))[0].z.tolist() == [1.5, 2.5]


SHAPES = {"force": [0, 9, 4, 1], "travel": [50, 60, 80, 90]}
SHIFTED = {"shifted force": [1, 0, 9, 4]}


@pytest.fixture
def write(tmp_path):
    """Writes a wide table, whose readings end in the number of the part."""

    def write(name, shape, ids="p1 p2 p3 p4", extra=lambda part: "A", column="lot"):
        rows = [
            ",".join([part, extra(part), *(f"{z}.{part[-1]}" for z in (SHAPES | SHIFTED)[shape])])
            for part in ids.split()
        ]
        (path := tmp_path / f"{name}.csv").parent.mkdir(exist_ok=True)
        path.write_text("\n".join([f"part_id,{column},0,1,2,3", *rows]))

    return write


@pytest.mark.parametrize("channels", [[], ["FORCE", "travel"], ["force [kN],travel"]])
def test_files_of_the_same_parts_are_joined_by_id(write, tmp_path, channels):
    write("force [kN]", "force", "p1 p2 p4 p5 p6")
    write("travel", "travel", "p4 p2 p3 p1")
    reading = read(tmp_path, channels=channels)
    assert [(s.part_id, [*s.channels], s.tags) for s in reading[1:5]] == [
        ("p2", ["force", "travel"], {"lot": "A"}),
        ("p3", ["travel"], {"lot": "A"}),
        ("p4", ["force", "travel"], {"lot": "A"}),
        ("p5", ["force"], {"lot": "A"}),
    ]
    assert curves(reading[0])["travel"] == ([0, 1, 2, 3], [50.1, 60.1, 80.1, 90.1])
    assert "channels: force [kN], travel" in reading.notes


def test_named_files_are_taken_from_every_folder_and_the_others_left_out(write, tmp_path):
    for day, ids in [("mon", "p1 p2"), ("tue", "p3")]:
        for shape in SHAPES:
            write(f"{day}/{shape}", shape, ids)
    (tmp_path / "scores.csv").write_text("not a table")
    reading = read(tmp_path, channels=["travel", "force"])
    assert [(s.part_id, *s.channels) for s in reading] == [
        (f"p{n}", "travel", "force") for n in "123"
    ]
    assert "files left out: scores.csv" in reading.notes


@pytest.mark.parametrize("pattern", ["{part}/{channel}.csv", "{channel}/{part}.csv"])
def test_a_file_for_each_part_and_channel(tmp_path, pattern):
    for part in "ab":
        for channel in SHAPES:
            (path := tmp_path / pattern.format(part=part, channel=channel)).parent.mkdir(
                exist_ok=True
            )
            path.write_text("x [s],z [V]\n0,1\n1,2\n")
    reading = read(tmp_path, channels=[*SHAPES])
    assert [(s.part_id, *s.channels) for s in reading] == [("a", *SHAPES), ("b", *SHAPES)]
    assert {(c.unit, c.x_unit) for c in reading[0].channels.values()} == {("V", "s")}


def test_rescans_of_a_part_are_paired_by_time_or_else_in_order(tmp_path):
    def table(name, *hours):
        rows = "".join(f"a,2025-03-01 {hour},{hour[1]},1\n" for hour in hours)
        (tmp_path / f"{name}.csv").write_text("id,measured_at,z1,z2\n" + rows)

    def paired():
        scans = read(tmp_path, channels=["u", "v"])
        return [(s.measured_at.hour, *(c.z[0] for c in s.channels.values())) for s in scans]

    table("u", "01:00", "02:00")
    table("v", "02:00", "03:00")
    assert paired() == [(1, 1), (2, 2, 2), (3, 3)]
    table("v", "02:01", "01:01")
    assert paired() == [(1, 1, 1), (2, 2, 2)]
    table("v", "02:01")
    with pytest.raises(ReadError, match="part 'a' has 2 scans of u but 1 of v"):
        paired()


@pytest.mark.parametrize(
    ("second", "ids", "dated", "hint"),
    [
        ("force", "p1 p2 p3", True, False),
        ("force", "p1 p2 p3", False, True),
        ("travel", "p1 p2 p3", True, True),
        ("shifted force", "p1 p2 p3", False, True),
        ("travel", "1 2 3", False, True),
    ],
)
def test_rescans_and_row_numbers_stay_separate_scans(write, tmp_path, second, ids, dated, hint):
    for name, shape, day in [("monday", "force", "2025-03-03"), ("tuesday", second, "2025-03-04")]:
        write(name, shape, ids, lambda _, day=day: day * dated, "date" if dated else "lot")
    reading = read(tmp_path)
    assert [len(scan.z) for scan in reading] == [4] * 6
    assert any("name the files with --channels" in note for note in reading.notes) == hint


def test_files_that_can_not_be_joined_say_why(write, tmp_path):
    def refusal(*channels, **options):
        with pytest.raises(ReadError) as raised:
            read(tmp_path, ReadOptions(**options), channels=channels)
        return str(raised.value)

    write("force", "force")
    write("travel", "travel", extra=lambda part: "B" if part == "p3" else "A")
    assert "part 'p3' has the tag lot = 'A' in force, but 'B' in travel" in refusal()
    assert "no file for the channel 'stroke'" in refusal("force", "stroke")
    assert "force has no part ids" in refusal("force", "travel", tag_columns=("part_id,lot",))
    write("other", "force", "q1 q2 q3")
    assert "not every file here is one channel" in refusal()
