"""A stream whose alarms a test raises by hand, and has delivered."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import update

from tests.integration.harness import Bead
from tests.integration.receivers import Receiver
from varisource_schemas.diagnoses import Diagnosis
from varisource_services.notifying.courier import Courier
from varisource_services.store import alarms, deliveries, streams, tables

ROUGH = Diagnosis(
    **dict.fromkeys(["source", "first_measured_at", "residual_ratio", "share", "pattern"]),
    kind="silence",
    sentence="No part has come.",
    first_sequence=0,
    first_part_id="",
    start_range=(0, 0),
    parts=0,
    moves=[],
    suspects=[],
    advice="",
)


@dataclass
class Plant:
    bead: Bead
    receiver: Receiver

    def set(self, name="andon", path="/in", **settings):
        settings = {"url": self.receiver.url + path} | settings
        return self.bead.http.put(f"/v1/webhooks/{name}", json=settings).raise_for_status().json()

    def alarm(self, *events):
        with self.bead.database.write() as connection:
            alarm = alarms.add(connection, streams.get(connection, "bead").id, None, 0, ROUGH)
            for event in ("raised", *events):
                deliveries.add(connection, "bead", alarm, f"alarm.{event}")
        return alarm

    def describe(self, alarm):
        with self.bead.database.read() as connection:
            return alarms.get(connection, alarm)

    def courier(self):
        return Courier(self.bead.database, self.describe)

    def deliver(self):
        own = self.courier()
        own.deliver_due()
        own.wait()

    def deliveries(self, name="andon", **query):
        return self.bead.http.get(f"/v1/webhooks/{name}/deliveries", params=query).json()["items"]

    def webhook(self, name="andon"):
        return self.bead.http.get(f"/v1/webhooks/{name}").json()

    def a_day_passes(self):
        with self.bead.database.write() as connection:
            earlier = tables.now() - timedelta(days=1)
            connection.execute(update(tables.deliveries).values(due_at=earlier))
