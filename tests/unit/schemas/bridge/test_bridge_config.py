import re
import threading
from pathlib import Path

import pytest

from varisource_schemas.bridge.config import read_config
from varisource_schemas.bridge.mqtt import MqttDoor
from varisource_schemas.client import ClientError

MANUAL = Path(__file__).parents[4] / "docs" / "guide" / "connecting-a-line.md"
START = 'url = "http://127.0.0.1:1"\nstream = "weld"\n'
MQTT = '[mqtt]\nhost = "127.0.0.1"\n'
OPCUA = (
    '[opcua]\nurl = "opc.tcp://127.0.0.1:1"\n'
    'trigger = "i=1"\ndone = "i=2"\nverdict = "i=3"\npart_id = "i=4"\n'
)
OPEN = OPCUA + 'security = "none"\n'
PROFILE = 'profile = {z = "i=5", x = "i=6"}\n'


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("VARISOURCE_TOKEN", "hunter2")

    def read(text):
        (tmp_path / "bridge.toml").write_text(text, encoding="utf-8-sig")  # as Notepad saves it
        return read_config(tmp_path / "bridge.toml")

    return read


def test_the_manuals_examples_are_read_with_paths_beside_the_file(read, tmp_path):
    for name in ("bridge.crt", "bridge.key", "plc.der"):
        (tmp_path / name).touch()
    start, opcua, channels, mqtt = re.findall(r"```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    config = read(start + opcua)
    assert (config.spool, config.opcua.key_file) == (tmp_path / "spool", tmp_path / "bridge.key")
    assert "hunter2" not in repr(config)
    without_profile = re.sub(r"\[opcua.profile][^[]*", "", opcua)
    assert list(read(start + without_profile + channels).opcua.channels) == ["force", "travel"]
    assert read(start + mqtt).mqtt.tls


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "give either [mqtt] or [opcua]"),
        (MQTT + OPEN + PROFILE, "give either [mqtt] or [opcua]"),
        ("url = 2\n", "is not TOML"),
        ("deadline_seconds = nan\n" + MQTT, "deadline_seconds"),
        ("deadline_seconds = 0.01\n" + OPEN + PROFILE, "poll_seconds must be less"),
        (MQTT + 'pasword = "hunter2"', "mqtt.pasword: Extra inputs"),
        (MQTT + 'password = "hunter2"', "a password needs its username"),
        (MQTT + 'verdicts_topic = "a/#"', "wildcard"),
        (MQTT + 'ca_file = "ca.crt"', "there is no file"),
        (MQTT + 'ca_file = "bridge.toml"', "readable PEM"),
        (MQTT + 'ca_file = "bridge.toml"\ntls = false', "would ignore the certificates"),
        (OPCUA + PROFILE, "give certificate_file, key_file and server_certificate_file"),
        (OPEN + PROFILE + 'server_certificate_file = "bridge.toml"', "would ignore"),
        (OPEN, "give either [opcua.profile] or"),
        (OPEN + PROFILE + "dx = 1", "give either x, or x0 and dx"),
        (OPEN.replace("//", "//me:hunter2@") + PROFILE, "opcua.url"),
    ],
)
def test_a_mistake_is_named_without_any_secret(read, text, said):
    with pytest.raises(ClientError, match=re.escape(said)) as refusal:
        read(START + text)
    assert "hunter2" not in str(refusal.value)


def test_the_bridge_would_not_hear_its_own_verdicts_as_scans(read):
    config = read(START + MQTT + 'scans_topic = "varisource/weld/#"')
    with pytest.raises(ClientError, match="must not overlap"):
        MqttDoor(config.mqtt, "weld", 1, None, threading.Event())
