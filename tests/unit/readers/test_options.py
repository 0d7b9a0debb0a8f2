"""The command line and the API's query are built from `ReadOptions`, and must lead back to it."""

import pytest
import typer
from typer.testing import CliRunner

from varisource.readers import ReadOptions
from varisource_services.cli.reading import with_read_options
from varisource_services.importing.queries import FileRequest

CASES = [
    ("", {}, {}),
    ("--layout long", {"layout": "long"}, {"layout": "long"}),
    ("--skip-rows 2", {"skip_rows": "2"}, {"skip_rows": 2}),
    ("--x-step 0.5", {"x_step": "0.5"}, {"x_step": 0.5}),
    ("--encoding cp1252", {"encoding": "cp1252"}, {"encoding": "cp1252"}),
    ("--no-header", {"header": "false"}, {"header": False}),
    ("--month-first", {"day_first": "false"}, {"day_first": False}),
    ("--no-builtin-codes", {"builtin_codes": "false"}, {"builtin_codes": False}),
    ("--intrinsics 1,2,3,4", {"intrinsics": "1, 2, 3, 4"}, {"intrinsics": (1, 2, 3, 4)}),
    ("--tag-columns a --tag-columns b", {"tag_columns": ["a", "b"]}, {"tag_columns": ("a", "b")}),
]


@pytest.mark.parametrize(("flags", "query", "fields"), CASES)
def test_flags_and_queries_say_the_same(flags, query, fields):
    app, received = typer.Typer(), []

    @app.command()
    @with_read_options
    def command(read_options: ReadOptions) -> None:
        received.append(read_options)

    assert CliRunner().invoke(app, flags.split()).exit_code == 0
    received.append(ReadOptions.as_typed(FileRequest(name="parts.csv", **query).model_dump()))
    assert received == [ReadOptions(**fields)] * 2
