"""The MQTT door: scans in and verdicts out, at QoS 1."""

import json
import logging
import math
import socket
import ssl
import threading
import time
from collections import deque
from datetime import UTC, datetime
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from varisource_schemas.bridge.config import MqttConfig
from varisource_schemas.bridge.forwarding import Answer, Forwarder, Ticket
from varisource_schemas.bridge.link import Link
from varisource_schemas.client.errors import ClientError

KEEPALIVE_SECONDS = 10
STATUS_SECONDS = 1
NEVER_EXPIRES = 2**32 - 1
UNACKNOWLEDGED_SCANS = 1000  # in an outage each takes a deadline, and the usual 20 would queue
BUSY_REASONS = ("Server unavailable", "Server busy", "Connection rate exceeded")
OFFLINE = b'{"online": false, "ready": false}'

log = logging.getLogger(__name__)


class MqttDoor:
    def __init__(
        self,
        config: MqttConfig,
        stream: str,
        deadline: float,
        forwarder: Forwarder,
        stopping: threading.Event,
    ) -> None:
        self.config, self.deadline, self.forwarder = config, deadline, forwarder
        self.client_id = config.client_id or f"varisource-{stream}"
        self.scans_topic = config.scans_topic or f"varisource/{stream}/scans"
        self.verdicts_topic = config.verdicts_topic or f"varisource/{stream}/verdicts"
        self.status_topic = config.status_topic or f"varisource/{stream}/status"
        self.port = config.port or (8883 if config.tls else 1883)
        self.link = Link(f"the broker at {config.host}:{self.port}", stopping)
        self.stopping = stopping
        own = {self.verdicts_topic, self.status_topic}
        if len(own) < 2 or any(topic_matches_sub(self.scans_topic, topic) for topic in own):
            raise ClientError(
                "scans_topic, verdicts_topic and status_topic must not overlap, "
                "or the bridge would take its own messages for scans."
            )

    def run(self) -> None:
        self.link.keep(lambda: _Connection(self).serve())


class _Connection:
    """Each has a client of its own, since paho would send an old connection's verdicts again.

    The bridge listens to its own status. A scan that comes while that is overdue has waited
    behind it at the broker, so its verdict is late, however quick the service is.
    """

    def __init__(self, door: MqttDoor) -> None:
        self._door = door
        self._waiting: deque[tuple[MQTTMessage, Ticket | None]] = deque()
        self._statuses: dict[bytes, float] = {}  # those not heard back yet, and when they left
        self._heard_until = self._next_status = -math.inf
        self._subscribed = False
        self._said: set[str] = set()
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            door.client_id,
            protocol=MQTTProtocolVersion.MQTTv5,
            manual_ack=True,
        )
        if door.config.tls:
            client.tls_set_context(door.config.tls_context())
        if door.config.username:
            password = door.config.password.get_secret_value() if door.config.password else None
            client.username_pw_set(door.config.username, password)
        client.will_set(door.status_topic, OFFLINE, qos=1, retain=True)
        client.on_socket_open = _send_at_once
        client.on_connect, client.on_subscribe = self._connected, self._check_subscription
        client.on_message, client.on_publish = self._received, self._check_delivery

    def serve(self) -> None:
        door, client = self._door, self._client
        session = _properties(
            PacketTypes.CONNECT,
            SessionExpiryInterval=NEVER_EXPIRES,
            ReceiveMaximum=UNACKNOWLEDGED_SCANS,
        )
        try:
            host = door.config.host
            client.connect(
                host, door.port, KEEPALIVE_SECONDS, clean_start=False, properties=session
            )
            while not door.stopping.is_set():
                if client.loop(0.002 if self._waiting else 0.1):
                    raise ConnectionResetError("it hung up")
                self._answer()
                self._report()
        except ssl.SSLCertVerificationError as error:
            raise ClientError(
                f"The certificate of {door.link.name} is not trusted: "
                f"{error.verify_message.rstrip('.')}. It must be current and name this host. "
                "If the plant's own CA signed it, give that CA's certificate as ca_file."
            ) from error
        except (OSError, UnicodeError) as error:
            message = f"There is no connection to {door.link.name}: {error}."
            if isinstance(error, ConnectionResetError | ssl.SSLError):
                message += (
                    " If that lasts, check tls, the port and certificate_file, and that no other "
                    f"client has the id {door.client_id!r}."
                )
            raise ClientError(message, temporary=isinstance(error, OSError)) from error
        finally:
            with_will = ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message")
            client.disconnect(with_will)

    def _connected(
        self, client: Client, _: Any, flags: ConnectFlags, reason: ReasonCode, __: Any
    ) -> None:
        if reason.is_failure:
            raise ClientError(
                f"The login to {self._door.link.name} was refused: {reason}. "
                "Check the username and password, and that the broker speaks MQTT 5.",
                temporary=str(reason) in BUSY_REASONS,
            )
        if not flags.session_present:
            log.warning("The broker has no session of this bridge, so it kept no scans for it.")
        # A retained scan would come again with each connection.
        only_new = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        try:
            client.subscribe(
                [(self._door.scans_topic, only_new), (self._door.status_topic, only_new)]
            )
        except ValueError:
            raise ClientError(f"{self._door.scans_topic!r} is no MQTT topic filter.") from None

    def _check_subscription(
        self, _: Client, __: Any, ___: int, reasons: list[ReasonCode], ____: Any
    ) -> None:
        topics = self._door.scans_topic, self._door.status_topic
        for topic, reason in zip(topics, reasons, strict=False):
            if reason.value != 1:
                raise ClientError(f"The broker won't give {topic!r} at QoS 1: {reason}.")
        self._subscribed = True

    def _check_delivery(self, _: Client, __: Any, ___: int, reason: ReasonCode, ____: Any) -> None:
        if reason.is_failure:
            raise ClientError(
                f"The broker refuses a verdict or a status: {reason}. Let this user write to "
                f"{self._door.verdicts_topic!r} and {self._door.status_topic!r}."
            )

    def _received(self, client: Client, _: Any, message: MQTTMessage) -> None:
        payload = bytes(message.payload)
        if message.topic == self._door.status_topic:
            if (sent := self._statuses.get(payload)) is not None:
                self._statuses = {text: at for text, at in self._statuses.items() if at > sent}
                self._heard_until = sent + 2 * STATUS_SECONDS
                self._door.link.works()
            # MQTT wants acknowledgements in the order of the messages.
            self._waiting.append((message, None))
            return
        if not message.qos:
            self._warn_once("Scans come at QoS 0, which loses them in an outage. Use QoS 1.")
        due = min(time.monotonic(), self._heard_until) + self._door.deadline
        self._waiting.append((message, self._door.forwarder.submit(payload, due)))

    def _answer(self) -> None:
        """The verdict goes first, so that the broker repeats a scan that got none."""
        while self._waiting:
            message, ticket = self._waiting[0]
            if ticket:
                if (answer := ticket.answer()) is None:
                    return
                # Or the broker would keep a `pass` for a gate that is away.
                expiry = math.ceil(self._door.deadline)
                fresh = _properties(PacketTypes.PUBLISH, MessageExpiryInterval=expiry)
                text = _verdict_message(ticket, answer)
                self._client.publish(self._door.verdicts_topic, text, qos=1, properties=fresh)
            self._client.ack(message.mid, message.qos)
            self._waiting.popleft()

    def _report(self) -> None:
        now, forwarder = time.monotonic(), self._door.forwarder
        if not self._subscribed or now < self._next_status:
            return
        if len(self._statuses) >= KEEPALIVE_SECONDS / STATUS_SECONDS:
            del self._statuses[next(iter(self._statuses))]
            self._warn_once(
                "The bridge doesn't hear its own status, so every verdict is none. Unless it is "
                f"working off a backlog, let this user read {self._door.status_topic!r}."
            )
        status = {
            "online": True,
            "ready": forwarder.is_ready and now < self._heard_until,
            "spooled": forwarder.spool.count,
            "time": datetime.now(UTC).isoformat(),
        }
        text = json.dumps(status).encode()
        self._statuses[text], self._next_status = now, now + STATUS_SECONDS
        self._client.publish(self._door.status_topic, text, qos=1, retain=True)

    def _warn_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            log.warning("%s", line)


def _verdict_message(ticket: Ticket, answer: Answer) -> str:
    """It names the scan in the line's own spelling, so that a PLC can compare the text."""
    named = {"part_id": ticket.part_id, "measured_at": ticket.measured_at}
    fields = {name: each if type(each) in (str, int) else None for name, each in named.items()}
    return json.dumps(
        fields | {"verdict": answer.verdict, "late": answer.late, "reasons": answer.reasons}
    )


def _properties(packet: int, **values: int) -> Properties:
    properties = Properties(packet)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(properties, name, value)
    return properties


def _send_at_once(_: Client, __: Any, connection: Any) -> None:
    """Nagle's algorithm would hold a verdict back for 40 ms."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
