import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from varisource import RecipeOptions
from varisource.prepare.surfaces.setup import set_up_surface_recipe

X = [0, 0.5, 1, 1.5]
Z = np.array([[1.5, 2.5, 1, 3.5], [2, 1.5, np.nan, 2.5], [4, 1, 3, 2], [1, 3, 2, 2.5]])


def wide(counts, name="encoder", z=Z):
    rows = (f"{n},{','.join(map(str, line))}\n" for n, line in zip(counts, z, strict=True))
    return f"{name},0,0.5,1,1.5\n" + "".join(rows)


def long(counts, name="encoder", z=Z, lead=""):
    lines = zip(counts, z, strict=True)
    rows = (f"{lead}{n},{x},{v}\n" for n, line in lines for x, v in zip(X, line, strict=True))
    return f"{'part_id,lot,' * bool(lead)}{name},x,z\n" + "".join(rows)


@pytest.mark.parametrize("table", [wide, long])
@pytest.mark.parametrize("counts", [[700, 710, 725, 732], [65520, 65530, 9, 16]])
def test_lines_lie_at_their_counts_however_uneven_and_past_a_roll_over(read_text, table, counts):
    (scan,) = read_text(table(counts) + ",,\n", y_column="encoder", y_step=0.1)
    assert scan.part_id == "table"
    assert_array_equal(scan.views[0].z, Z)
    assert_allclose([scan.views[0].x, scan.views[0].y], [X, [0, 1, 2.5, 3.2]])


@pytest.mark.parametrize("table", [wide, long])
def test_lines_taken_while_the_belt_stood_are_averaged(read_text, table):
    (grid,) = read_text(table([5, 6, 6, 8], "Y [cm]"), y_column="y", length_unit="mm")[0].views
    assert_array_equal(grid.z, [Z[0], [3, 1.25, 3, 2.25], Z[3]])
    assert_allclose(grid.y, [50, 60, 80])


def test_each_part_starts_at_its_first_line_and_a_falling_count_mirrors_nothing(read_text):
    second = long([90, 80, 70, 60], lead="b,8,").partition("\n")[2]
    a, b = read_text(long([10, 20, 30, 40], lead="a,7,") + second, y_column="3", y_step=1)
    assert (a.part_id, b.part_id, b.tags) == ("a", "b", {"lot": 8})
    assert (a.views[0].y.tolist(), b.views[0].y.tolist()) == ([0, 10, 20, 30], [-30, -20, -10, 0])
    assert_array_equal(b.views[0].z, Z[::-1])


def test_without_the_option_they_are_profiles_and_a_note_offers_it(read_text):
    reading = read_text(wide([1, 2, 3, 4]))
    assert reading.kind == "profile"
    assert "pass --y-column encoder" in reading.describe()[-1]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (wide([1, 2, 3, 4]), {}, "Pass the length of one as --y-step"),
        (wide([1, 2, "", 4]), {"y_step": 1}, "row 4, column 1 ('encoder'): has no position in y"),
        (long([3, 3, 3, 3]), {"y_step": 1}, "is the same in all lines"),
        ("encoder,x,z\n1,0,5\n2,1,6\n3,0,5\n4,1,7\n", {"y_step": 1}, "from point to point"),
    ],
)
def test_what_makes_no_surface_is_refused(refusal, text, options, cause):
    assert cause in refusal(text, y_column="encoder", **options)


def test_uneven_steps_leave_no_rows_of_a_good_part_missing(read_text):
    rng, x = np.random.default_rng(0), np.arange(20.0)
    rows = [f"part_id,encoder,{','.join(f'{at} mm' for at in x)}"]
    for part in range(8):
        counts = np.cumsum(rng.integers(60, 140, 40))
        for count in counts[counts - counts[0] < 2000]:
            z = np.sin(x / 4) + (count - counts[0]) / 1000 + rng.normal(0, 0.01, len(x))
            rows.append(f"p{part},{count},{','.join(map(str, z))}")
    scans = list(read_text("\n".join(rows) + "\n", y_column="encoder", y_step=0.01))
    vectors = set_up_surface_recipe(scans, RecipeOptions(), "mm").prepare(scans).vectors
    assert np.isnan(vectors).mean() < 0.01
    assert np.median(np.nanstd(vectors, axis=0)) < 0.01
