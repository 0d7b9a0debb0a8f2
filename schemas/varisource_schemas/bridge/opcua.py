"""The OPC UA door: the handshake with a PLC.

The PLC fills in a scan and sets `trigger` to a new number. The bridge writes `verdict`, and then
copies that number to `done`. So a verdict can't be taken for another part's, as it can with bits.
"""

import asyncio
import hashlib
import logging
import math
import threading
import time
from concurrent import futures
from dataclasses import replace
from datetime import UTC, datetime

from asyncua import ua

from varisource_schemas.bridge.config import OpcUaConfig
from varisource_schemas.bridge.forwarding import Answer, Forwarder, Ticket
from varisource_schemas.bridge.link import Link
from varisource_schemas.bridge.opcua_session import Session, open_session
from varisource_schemas.bridge.plc_scans import PlcScan, scan_nodes
from varisource_schemas.client.errors import ClientError
from varisource_schemas.wire import encode

IDLE = 0
CODES = {"none": 0, "pass": 1, "fail": 2}  # so that a variable that was reset passes nothing
HEARTBEAT_SECONDS = 1
HEARTBEATS = 100  # then it starts again, which fits any integer type
_WHOLE = ("SByte", "Byte", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64")

log = logging.getLogger(__name__)


class OpcUaDoor:
    def __init__(
        self, config: OpcUaConfig, deadline: float, forwarder: Forwarder, stopping: threading.Event
    ) -> None:
        self._config, self._deadline, self._forwarder = config, deadline, forwarder
        self._link, self._stopping = Link(f"the PLC at {config.url}", stopping), stopping
        self._beat = 0

    def run(self) -> None:
        self._link.keep(lambda: asyncio.run(self._serve()))

    async def _serve(self) -> None:
        async with open_session(self._config) as plc:
            await self._check_nodes(plc)
            try:
                await self._follow(plc)
            finally:
                if self._config.ready:
                    await asyncio.gather(
                        plc.write(self._config.ready, False), return_exceptions=True
                    )

    async def _check_nodes(self, plc: Session) -> None:
        config = self._config
        written = [node for node in (config.done, config.verdict, config.heartbeat) if node]
        if len({config.trigger, *written}) <= len(written):
            raise ClientError("trigger, done, verdict and heartbeat must be different nodes.")
        types = {node: await plc.find(node, node in written) for node in (config.trigger, *written)}
        for node, found in types.items():
            if found.name not in _WHOLE:
                raise ClientError(f"{node} is a {found.name}. It must be an integer.")
        if types[config.done] != types[config.trigger]:
            raise ClientError(f"{config.done} must have the same type as {config.trigger}.")
        if config.ready and await plc.find(config.ready, written=True) != ua.VariantType.Boolean:
            raise ClientError(f"{config.ready} must be a Boolean.")
        for node in scan_nodes(config):
            await plc.find(node)

    async def _follow(self, plc: Session) -> None:
        config = self._config
        seen = await self._number(plc, config.done)
        polled = next_beat = -math.inf  # so a trigger that is already waiting is late
        ticket: Ticket | None = None
        while not self._stopping.is_set():
            before, polled = polled, time.monotonic()
            trigger = await self._number(plc, config.trigger)
            if trigger != seen:
                if seen != IDLE and trigger > seen + 1:
                    log.warning("The trigger went from %d to %d: parts were missed.", seen, trigger)
                seen = trigger
                ticket = await self._take(plc, trigger, before) if trigger != IDLE else None
                if trigger == IDLE:
                    await self._answer(plc, IDLE, Answer("none"))
            elif ticket and (answer := ticket.answer()):
                await self._answer(plc, trigger, answer)
                ticket = None
            if polled >= next_beat:
                await self._report(plc)
                next_beat = polled + HEARTBEAT_SECONDS
                self._link.works()
            if ticket:
                await asyncio.to_thread(futures.wait, [ticket.judged], config.poll_seconds)
            else:
                await asyncio.sleep(config.poll_seconds)

    async def _take(self, plc: Session, trigger: int, since: float) -> Ticket | None:
        """Read the scan and spool it. `since` is the earliest that it can have been triggered."""
        read = PlcScan(self._config, await plc.read(scan_nodes(self._config)))
        if await self._number(plc, self._config.trigger) != trigger:
            log.warning("The PLC gave up on trigger %d while its scan was being read.", trigger)
            return None
        due, scan = since + self._deadline, read.scan
        fingerprint = hashlib.sha256(b"%d %b" % (trigger, encode(scan))).digest()
        if math.isfinite(since):
            scan = replace(scan, measured_at=datetime.now(UTC))
        elif self._forwarder.spool.was_latest(fingerprint):
            return Ticket(due, scan.part_id)  # it was taken, and only its answer was lost
        ticket = self._forwarder.submit(encode(scan), due, fingerprint)
        if read.problems:
            ticket = Ticket(due, scan.part_id)
            ticket.judged.set_result(Answer("none", tuple(read.problems)))
        return ticket

    async def _answer(self, plc: Session, trigger: int, answer: Answer) -> None:
        """In two requests, since a server may carry out the writes of one in any order."""
        await plc.write(self._config.verdict, CODES[answer.verdict])
        await plc.write(self._config.done, trigger)

    async def _report(self, plc: Session) -> None:
        self._beat = self._beat % HEARTBEATS + 1
        if self._config.ready:
            await plc.write(self._config.ready, self._forwarder.is_ready)
        if self._config.heartbeat:
            await plc.write(self._config.heartbeat, self._beat)

    async def _number(self, plc: Session, node: str) -> int:
        number = (await plc.read([node]))[node]
        if not isinstance(number, int):
            raise ClientError(f"{node} has no good value. Is the PLC running?", temporary=True)
        return number
