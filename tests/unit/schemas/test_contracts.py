from pathlib import Path

from varisource.calibration.baseline import MIN_PARTS
from varisource.models.base import MAX_SOURCES
from varisource_schemas import sizes
from varisource_schemas.export import export

EXPORTED = Path(__file__).parents[3] / "schemas" / "json"


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_the_exported_json_schema_is_current(tmp_path):
    export(tmp_path)
    assert contents(EXPORTED) == contents(tmp_path), (
        "run: .venv/bin/python -m varisource_schemas.export schemas/json"
    )


def test_a_stream_may_ask_for_what_the_library_can_fit():
    assert (sizes.MIN_BASELINE_PARTS, sizes.MAX_SOURCES) == (MIN_PARTS, MAX_SOURCES)
