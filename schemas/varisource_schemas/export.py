"""Writes the contracts as JSON Schema: `python -m varisource_schemas.export schemas/json`."""

import json
import sys
from pathlib import Path

from pydantic import BaseModel

from varisource_schemas.base import ErrorReply
from varisource_schemas.charts import Chart
from varisource_schemas.jobs import Job, RescoringRequest, TrainingRequest
from varisource_schemas.models import ModelVersion
from varisource_schemas.parts import Part
from varisource_schemas.rejections import Rejection
from varisource_schemas.results import Result
from varisource_schemas.scans import BinaryHeader, Outcome, ScanBatch, ScanMessage
from varisource_schemas.streams import Stream, StreamSettings
from varisource_schemas.tags import TagUpdate

CONTRACTS: dict[str, type[BaseModel]] = {
    "chart": Chart,
    "error": ErrorReply,
    "job": Job,
    "model-version": ModelVersion,
    "outcome": Outcome,
    "part": Part,
    "rejection": Rejection,
    "result": Result,
    "scan-batch": ScanBatch,
    "scan-binary-header": BinaryHeader,
    "scan-message": ScanMessage,
    "stream": Stream,
    "stream-settings": StreamSettings,
    "tag-update": TagUpdate,
    "training-request": TrainingRequest,
    "rescoring-request": RescoringRequest,
}


def export(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, contract in CONTRACTS.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        text = json.dumps(schema | contract.model_json_schema(), indent=2)
        (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    export(Path(sys.argv[1]))
