"""Writes the contracts as JSON Schema: `python -m varisource_schemas.export schemas/json`."""

import json
import sys
from pathlib import Path

from pydantic import BaseModel

from varisource_schemas.access import AuditEntry, Holder, NewToken, Token, TokenRequest
from varisource_schemas.alarms import Alarm, AlarmDetail, Closing
from varisource_schemas.base import ErrorReply
from varisource_schemas.batches import ScanBatch
from varisource_schemas.blobs import BlobAddress
from varisource_schemas.capability import CapabilityStudy, Specification, StoredSpecification
from varisource_schemas.charts import Chart, TextbookChart
from varisource_schemas.containment import (
    Containment,
    Decision,
    DecisionRequest,
    ListedPart,
    PartState,
)
from varisource_schemas.events import EventRequest, LineEvent
from varisource_schemas.exploring import SourceMove, SurfaceDrawing, Sweep, ViewPicture
from varisource_schemas.gauge_studies import StoredGaugeStudy
from varisource_schemas.imports import FileReading, Imported, RecipePreview
from varisource_schemas.jobs import Job, RescoringRequest, TrainingRequest
from varisource_schemas.limits import ChartPeriod, LimitsRequest
from varisource_schemas.models import ModelVersion
from varisource_schemas.parts import Part
from varisource_schemas.plant import StreamGlance
from varisource_schemas.rejections import Rejection
from varisource_schemas.results import Result
from varisource_schemas.rules import Rules, RulesVersion
from varisource_schemas.scans import BinaryHeader, Outcome, ScanMessage
from varisource_schemas.series import Series, TagSummary
from varisource_schemas.shapes import (
    ChannelShape,
    DecodeRequest,
    ReferenceSurface,
    ScanDetail,
    Shape,
    Surface,
)
from varisource_schemas.sources import Naming, SourceName, StreamDrivers
from varisource_schemas.streams import StreamChange, StreamDetail, StreamSettings
from varisource_schemas.surfaces import ReferenceMessage, SurfaceHeader, SurfaceMessage
from varisource_schemas.tags import TagUpdate
from varisource_schemas.webhooks import (
    Delivery,
    SavedWebhook,
    Webhook,
    WebhookMessage,
    WebhookSettings,
)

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
    "stream": StreamDetail,
    "stream-change": StreamChange,
    "stream-settings": StreamSettings,
    "tag-update": TagUpdate,
    "training-request": TrainingRequest,
    "rescoring-request": RescoringRequest,
    "surface-message": SurfaceMessage,
    "surface-binary-header": SurfaceHeader,
    "reference-message": ReferenceMessage,
    "blob-address": BlobAddress,
    "audit-entry": AuditEntry,
    "holder": Holder,
    "new-token": NewToken,
    "token": Token,
    "token-request": TokenRequest,
    "decode-request": DecodeRequest,
    "reference-surface": ReferenceSurface,
    "scan-detail": ScanDetail,
    "shape": Shape,
    "channel-shape": ChannelShape,
    "surface": Surface,
    "series": Series,
    "tag-summary": TagSummary,
    "stream-glance": StreamGlance,
    "file-reading": FileReading,
    "recipe-preview": RecipePreview,
    "imported": Imported,
    "sweep": Sweep,
    "source-move": SourceMove,
    "surface-drawing": SurfaceDrawing,
    "view-picture": ViewPicture,
    "alarm": Alarm,
    "alarm-detail": AlarmDetail,
    "containment": Containment,
    "decision": Decision,
    "decision-request": DecisionRequest,
    "listed-part": ListedPart,
    "part-state": PartState,
    "closing": Closing,
    "limits-request": LimitsRequest,
    "chart-period": ChartPeriod,
    "textbook-chart": TextbookChart,
    "specification": Specification,
    "stored-specification": StoredSpecification,
    "rules": Rules,
    "rules-version": RulesVersion,
    "capability-study": CapabilityStudy,
    "gauge-study": StoredGaugeStudy,
    "webhook-settings": WebhookSettings,
    "webhook": Webhook,
    "saved-webhook": SavedWebhook,
    "delivery": Delivery,
    "webhook-message": WebhookMessage,
    "event-request": EventRequest,
    "line-event": LineEvent,
    "naming": Naming,
    "source-name": SourceName,
    "stream-drivers": StreamDrivers,
}


def export(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, contract in CONTRACTS.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        text = json.dumps(schema | contract.model_json_schema(), indent=2)
        (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    export(Path(sys.argv[1]))
