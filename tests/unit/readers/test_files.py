import pytest

from varisource.errors import ReadError
from varisource.readers import read

XZ = "x,z\n0,1.5\n1,2.5\n"


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return folder


def ids(data):
    return [scan.part_id for scan in read(data)]


def test_a_folder_is_read_in_natural_order_with_unique_ids(folder):
    root = folder(dict.fromkeys(["p10.csv", "p2.csv", "tue/p2.csv", "wed/p2.csv"], XZ))
    assert ids(root) == ["p2", "p10", "tue/p2", "wed/p2"]
    assert ids(root / "p*.csv") == ["p2", "p10"]
    assert ids(root / "*" / "p2.csv") == ["tue/p2", "wed/p2"]


def test_stray_files_are_left_out_and_named(folder):
    strays = dict.fromkeys(["README.txt", "photo.jpg", "._a.csv", "~$b.xlsx", ".git/c.csv"], "?")
    reading = read(folder({"a.csv": XZ, **strays}))
    assert len(reading) == 1
    assert "files left out: README.txt, photo.jpg" in reading.describe()


def test_an_unknown_ending_is_no_reason_to_refuse_a_table(folder):
    root = folder({"a.prf": XZ, "scan.017": XZ, "b": XZ, "sensor.json": "{}", "c.jpg": "\0\1"})
    assert ids(root) == ["a", "b", "scan.017"]
    assert ids(root / "a.prf") == ids(root / "*.prf") == ["a"]
    assert ids(folder({"d.csv": XZ})) == ["d"]  # beside a known type, it may be anything


def test_brackets_in_a_real_name_are_not_a_glob(folder):
    assert ids(folder({"run[1].csv": XZ}) / "run[1].csv") == ["run[1]"]


def test_a_tag_has_one_type_across_files(folder):
    root = folder({"a.csv": "id,lot,z1,z2\na,12,1,2\n", "b.csv": "id,lot,z1,z2\nb,12B,1,2\n"})
    assert [scan.tags["lot"] for scan in read(root)] == ["12", "12B"]


@pytest.mark.parametrize(
    ("files", "data", "message"),
    [
        ({"a.csv": XZ, "b.csv": ""}, "", "b.csv: is empty"),
        ({"a.csv": XZ, "a.txt": XZ}, "", "the same part id"),
        ({"a.csv": XZ, "scores.csv": "id,s1,s2,s3\na,1,2,3\n"}, "", "scores.csv: has the layout"),
        ({"a.pdf": XZ}, "", "no file here ends in"),
        ({"a.pdf": "%PDF\0\1"}, "a.pdf", "not of a known type"),
        ({}, "a.csv", "no such file"),
        ({}, "*.csv", "no file here"),
        ({}, "a**.csv", "glob"),
    ],
)
def test_bad_data_is_refused(folder, files, data, message):
    with pytest.raises(ReadError, match=message):
        read(folder(files) / data)
