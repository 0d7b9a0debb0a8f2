import json
import os
import signal
import ssl
import subprocess
import sys
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from types import SimpleNamespace

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.e2e.bridge.plant import PATIENT, TOO_HIGH, Bridge, opcua, openssl
from tests.e2e.processes import eventually
from tests.e2e.test_installing import CHECKOUT, uv
from tests.integration.harness import HEIGHTS, START, column, message
from tests.servers.certificates import NEW_KEY, SERVER, make_certificates
from tests.servers.mosquitto import password_file, running_mosquitto
from varisource_schemas.wire import OutgoingScan, encode_binary

PASSWORD = "s3cret-0f-the-bridge"


class Line:
    """A scanner and a gate, on MQTT 3.1.1 as most PLCs are."""

    def __init__(self, stream):
        self._topic, self.verdicts, self.status = f"varisource/{stream}", SimpleQueue(), {}
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.reconnect_delay_set(0.1, 0.1)
        self.client.on_connect = lambda *_: self.client.subscribe(f"{self._topic}/+", qos=1)
        self.client.on_message = self._hear

    def _hear(self, _, __, heard):
        if heard.topic.endswith("/verdicts"):
            self.verdicts.put(json.loads(heard.payload))
        elif heard.topic.endswith("/status"):
            self.status = json.loads(heard.payload)

    def is_ready(self):
        return self.status.get("ready")

    def publish(self, scan, **options):
        payload = json.dumps(scan) if isinstance(scan, dict) else scan
        return self.client.publish(f"{self._topic}/scans", payload, qos=1, **options)

    def accepted(self, scans):
        for sent in [self.publish(scan) for scan in scans]:
            sent.wait_for_publish(240)

    def verdict(self):
        return self.verdicts.get(timeout=240)

    def measure(self, scan):
        self.publish(scan)
        return self.verdict()


@contextmanager
def connected(broker, stream, context=None, login=None):
    line = Line(stream)
    if context:
        line.client.tls_set_context(context)
        line.client.username_pw_set(*login)
    line.client.connect("127.0.0.1", broker.port)
    line.client.loop_start()
    try:
        eventually(line.client.is_connected)
        yield line
    finally:
        line.client.disconnect()
        line.client.loop_stop()


def mqtt(broker, more="tls = false"):
    return f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\n{more}\n'


@pytest.fixture
def broker(tmp_path):
    with running_mosquitto(tmp_path) as running:
        yield running


def test_each_message_gets_its_verdict_and_a_bad_one_spoils_no_other(
    plant, trained, broker, tmp_path
):
    two_in_one = f"{json.dumps(message(103))},{json.dumps(message(104))}"
    sent = [
        message(100),
        message(101, z=TOO_HIGH.tolist(), part_id='A/#+"\n é'),
        b"\xff\x00 no JSON",
        two_in_one,
        message(105, z="none"),
        encode_binary(OutgoingScan("binary", START, HEIGHTS[106])),
        b"\xef\xbb\xbf" + json.dumps(message(107)).encode(),
    ]
    with (
        Bridge(tmp_path, plant, trained, mqtt(broker)) as bridge,
        connected(broker, trained) as line,
    ):
        bridge.until(line.is_ready)
        line.accepted(sent)
        verdicts = [line.verdict() for _ in sent]
        bridge.process.terminate()
        assert bridge.exit_code() == 0
        eventually(lambda: line.status == {"online": False, "ready": False})
    named = {"part_id": "p100", "measured_at": sent[0]["measured_at"]}
    assert verdicts[0] == named | {"verdict": "pass", "late": False, "reasons": []}
    assert [(each["part_id"], each["verdict"]) for each in verdicts[1:]] == [
        ('A/#+"\n é', "fail"),
        (None, "none"),
        (None, "none"),
        ("p105", "none"),
        ("binary", "pass"),
        ("p107", "pass"),
    ]
    assert "above the limit" in verdicts[1]["reasons"][0]
    assert plant.part_ids(trained)[-4:] == ["p100", 'A/#+"\n é', "binary", "p107"]
    kept = column(plant.items(trained, "rejections"), "payload")
    assert len(kept) == 3
    assert json.dumps({"not_a_scan_message": "\xff\x00 no JSON"}) in kept


def test_a_good_part_that_waited_at_the_broker_is_late(plant, trained, broker, tmp_path):
    with (
        Bridge(tmp_path, plant, trained, mqtt(broker)) as bridge,
        connected(broker, trained) as line,
    ):
        bridge.until(line.is_ready)
        bridge.kill()
        eventually(lambda: not line.status["online"])
        line.accepted([message(200)])
        bridge.start()
        late = line.verdict()
        assert (late["part_id"], late["verdict"], late["late"]) == ("p200", "none", True)
        bridge.until(line.is_ready)
        assert line.measure(message(201))["verdict"] == "pass"
    assert plant.part_ids(trained)[-2:] == ["p200", "p201"]


def test_no_scan_is_lost_under_kills_of_the_bridge_the_service_and_the_broker(
    plant, broker, tmp_path
):
    stream = plant.new_stream(baseline_parts=10_000)
    scans = [message(number, z=[number, 1, 2]) for number in range(700)]
    bridge = Bridge(tmp_path, plant, stream, mqtt(broker), deadline=0.2)
    with bridge, connected(broker, stream) as line:
        bridge.until(line.is_ready)
        for start in (0, 100, 200):  # in mid-flow
            for scan in scans[start : start + 100]:
                line.publish(scan)
            while line.verdict()["part_id"] != f"p{start + 10}":
                pass
            bridge.kill()
            bridge.start()

        line.accepted(scans[300:350])
        plant.kill()
        line.accepted(scans[350:400])
        while (last := line.verdict())["part_id"] != "p399":
            pass
        assert (last["verdict"], last["late"]) == ("none", True)
        bridge.until(lambda: line.status.get("spooled", 0) >= 50 and not line.is_ready())

        os.kill(bridge.process.pid, signal.SIGSTOP)  # the broker's scans go unacknowledged
        line.accepted(scans[400:500])
        for _ in range(2):  # Mosquitto confirms first, and saves before it reads on
            line.accepted([scans[499]])
        bridge.kill()
        broker.kill()
        bridge.start()
        bridge.says("no connection to the broker")
        broker.start()
        plant.start()
        eventually(line.client.is_connected)
        line.accepted(scans[500:600])
        bridge.until(lambda: "p599" in plant.part_ids(stream))
        assert plant.part_ids(stream) == column(scans[:600], "part_id")

        # In mid-flow, a broker can lose what it has confirmed: the line repeats the unanswered.
        unanswered = {scan["part_id"]: scan for scan in scans[600:]}
        for scan in unanswered.values():
            line.publish(scan)
        while len(unanswered) == 100:
            unanswered.pop(line.verdict()["part_id"], None)
        broker.kill()
        broker.start()

        def all_are_answered():
            with suppress(Empty):
                while unanswered:
                    unanswered.pop(line.verdicts.get(timeout=1)["part_id"], None)
            for scan in unanswered.values():
                line.publish(scan)
            return not unanswered

        bridge.until(all_are_answered)
        bridge.until(lambda: len(plant.part_ids(stream)) >= len(scans))
    assert sorted(plant.part_ids(stream)) == sorted(column(scans, "part_id"))
    assert plant.items(stream, "rejections") == []


def test_the_light_package_runs_it_and_names_a_missing_extra(plant, trained, broker, tmp_path):
    uv("venv", "--python", sys.executable, "env", cwd=tmp_path)
    light = "--constraint", CHECKOUT / "constraints.txt", f"{CHECKOUT}/schemas[mqtt]"
    uv("pip", "install", "--python", "env", *light, cwd=tmp_path)

    def start(door):
        bridge = Bridge(tmp_path, plant, trained, door)
        bridge.configure()
        bridge.variables.pop("PYTHONPATH", None)
        command = tmp_path / "env" / "bin" / "varisource", "bridge", bridge.config
        return subprocess.Popen(command, env=bridge.variables, stderr=subprocess.PIPE, text=True)

    with start(opcua(SimpleNamespace(url=f"opc.tcp://127.0.0.1:{broker.port}"))) as lacking:
        assert "pip install './schemas[opcua]'" in lacking.communicate()[1]
    assert lacking.returncode == 1
    with start(mqtt(broker)) as running, connected(broker, trained) as line:
        try:
            eventually(lambda: line.is_ready() or running.poll())
            assert line.measure(message(400))["verdict"] == "pass"
        finally:
            running.terminate()
            print(running.communicate()[1])
    assert running.returncode == 0


def test_tls_and_logins_are_checked_and_no_secret_is_logged(plant, trained, tmp_path):
    openssl(
        make_certificates(tmp_path),
        f"{NEW_KEY} {SERVER.replace('serverAuth', 'clientAuth')} -keyout own.key -out own.crt",
    )
    users = password_file(
        tmp_path / "users", {"bridge": PASSWORD, "line": "other", "mute": PASSWORD}
    )
    (tmp_path / "rights").write_text("user bridge\ntopic #\nuser line\ntopic #\n")
    secure = (
        f"cafile {tmp_path}/ca.crt\ncertfile {tmp_path}/server.crt\n"
        f"keyfile {tmp_path}/server.key\nrequire_certificate true\npassword_file {users}\n"
        f"acl_file {tmp_path}/rights"
    )
    own = 'username = "bridge"\ncertificate_file = "own.crt"\nkey_file = "own.key"\n'
    trusting = own + 'ca_file = "ca.crt"'
    context = ssl.create_default_context(cafile=tmp_path / "ca.crt")
    context.load_cert_chain(tmp_path / "own.crt", tmp_path / "own.key")
    with running_mosquitto(tmp_path, secure) as broker:

        def bridge(settings, **secrets):
            secrets = {"mqtt_password": PASSWORD} | secrets
            return Bridge(tmp_path, plant, trained, mqtt(broker, settings), PATIENT, **secrets)

        assert "is not trusted" in bridge(own).refusal()
        assert "was refused: Not authorized" in bridge(trusting, mqtt_password="no").refusal()
        assert "Let this user write to" in bridge(trusting.replace("bridge", "mute")).refusal()
        assert "token" in bridge(trusting, token="not-a-token").refusal()
        with (
            bridge(trusting) as running,
            connected(broker, trained, context, ("line", "other")) as line,
        ):
            running.until(line.is_ready)
            assert line.measure(message(300))["verdict"] == "pass"
    assert PASSWORD not in running.log and running.variables["VARISOURCE_TOKEN"] not in running.log
