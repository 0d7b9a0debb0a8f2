import pytest


def table(*times, header="measured_at"):
    return f"id;{header};z1;z2\n" + "".join(f"p;{time};1.5;2.5\n" for time in times)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-25T14:05:00", "2024-03-25 14:05:00"),
        ("2024-03-25 14:05:00.25+01:00", "2024-03-25 14:05:00.250000+01:00"),
        ("2024-03-25 14:05 GMT+1", "2024-03-25 14:05:00+01:00"),
        ("2024/03/25 14:05", "2024-03-25 14:05:00"),
        ("25/03/2024 14:05", "2024-03-25 14:05:00"),
        ("3/25/24 2:05 PM", "2024-03-25 14:05:00"),
        ("01.02.2024 14:05", "2024-02-01 14:05:00"),
        ("25-Mar-24 14:05", "2024-03-25 14:05:00"),
        ("March 25, 2024 14:05", "2024-03-25 14:05:00"),
        ("20240325", "2024-03-25 00:00:00"),
        ("45376.586806", "2024-03-25 14:05:00"),
        ("1711375500", "2024-03-25 14:05:00+00:00"),
        ("1711375500000", "2024-03-25 14:05:00+00:00"),
        ("", "None"),
    ],
)
def test_spellings_of_a_time(read_text, text, expected):
    assert str(read_text(table(text))[0].measured_at) == expected


def test_the_order_of_day_and_month_is_never_guessed(read_text, refusal):
    assert "row 2, column 2 ('measured_at'): '01/02/2024'" in refusal(table("01/02/2024"))
    assert read_text(table("01/02/2024"), day_first=True)[0].measured_at.month == 2
    assert read_text(table("01/02/2024"), day_first=False)[0].measured_at.month == 1
    assert read_text(table("01/02/2024", "13/02/2024"))[0].measured_at.month == 2
    assert "--day-first" in refusal(table("24/01/02"))


def test_date_and_time_in_two_columns_are_joined(read_text):
    (scan,) = read_text(table("25.03.2024;14:05:10", header="Date;Time"))
    assert (str(scan.measured_at), scan.tags) == ("2024-03-25 14:05:10", {})


def test_dates_are_found_under_any_header_but_a_duration_is_a_tag(read_text):
    (scan,) = read_text(table("3.5;2024-03-25", header="time;gemessen"))
    assert (scan.measured_at.day, scan.tags) == (25, {"time": 3.5})


@pytest.mark.parametrize("bad", ["soon", "14:05", "2024-02-30", "2024-03-25 10:00 XYZ", "12"])
def test_a_bad_time_names_its_row(refusal, bad):
    assert f"row 3, column 2 ('measured_at'): '{bad}'" in refusal(table("2024-03-25", bad))


def test_times_with_and_without_a_zone_do_not_mix(refusal):
    assert "has no time zone" in refusal(table("2024-03-25 10:00Z", "2024-03-25 11:00"))
