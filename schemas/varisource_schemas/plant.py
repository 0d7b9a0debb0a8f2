"""How each stream is doing, at a glance."""

from datetime import datetime

from pydantic import Field

from varisource_schemas.base import Page
from varisource_schemas.series import AlarmSpan
from varisource_schemas.streams import Stream


class StreamGlance(Stream):
    recent_scans: int = Field(description="`rate`, `flagged` and `trend` rest on these latest.")
    rate: float | None = Field(description="Live parts an hour, by their times of measurement.")
    heard_at: datetime | None = Field(description="When a live scan last came, or it was resumed.")
    silent: bool = Field(description="A silence has raised an alarm, and still lasts.")
    flagged: float | None = Field(description="The share of the recent scans.")
    trend: list[float] = Field(description="The highest severity of each run of recent scans.")
    top_alarm: AlarmSpan | None = Field(description="The newest open one, or else acknowledged.")
    rejections: int = Field(description="Those that wait, counted up to 1,000.")


class Plant(Page[StreamGlance]):
    stray_rejections: int = Field(description="Those that wait under no stream, up to 1,000.")
