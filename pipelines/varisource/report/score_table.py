"""Scores as a CSV file that is safe to open in a spreadsheet."""

import re
from collections.abc import Sequence

import pandas as pd

from varisource.scans import Scan
from varisource.scoring.assessment import Columns

_FORMULA = re.compile(r"(?![+-]?[\d.]+\Z)(\s*[=+\-@]|[\t\r])")


def scores_csv(scans: Sequence[Scan], assessed: Columns) -> bytes:
    """part_id, measured_at if there are times, the tags, and then the columns of `assessed`."""
    columns: dict[str, list[object]] = {"part_id": [scan.part_id for scan in scans]}
    if any(scan.measured_at for scan in scans):
        columns["measured_at"] = [s.measured_at and s.measured_at.isoformat() for s in scans]
    for tag in dict.fromkeys(tag for scan in scans for tag in scan.tags):
        name = str(spreadsheet_text(tag))
        while name in columns or name in assessed:
            name = f"tag_{name}"
        columns[name] = [scan.tags.get(tag) for scan in scans]
    known = pd.DataFrame(
        {name: list(map(spreadsheet_text, values)) for name, values in columns.items()},
        dtype=object,
    )
    scores = pd.DataFrame({name: assessed[name] for name in assessed})
    if "verdict_reasons" in scores:  # one may start with a channel's name
        scores["verdict_reasons"] = scores["verdict_reasons"].map(spreadsheet_text)
    return str(pd.concat([known, scores], axis=1).to_csv(index=False)).encode()


def spreadsheet_text(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running a user's text as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
