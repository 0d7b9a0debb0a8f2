import os

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from pydantic import ValidationError

from varisource_schemas.kafka import KafkaSettings

LOGIN = {"username": "line", "password": "hunter2"}


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("VARISOURCE_KAFKA_")]:
        monkeypatch.delenv(name)


def test_a_password_turns_tls_on_and_is_never_shown(monkeypatch):
    for name, value in (LOGIN | {"bootstrap": "127.0.0.1:1, [::1]:2"}).items():
        monkeypatch.setenv(f"VARISOURCE_KAFKA_{name.upper()}", value)
    settings = KafkaSettings()
    options = settings.client_options()
    assert options["bootstrap_servers"] == ["127.0.0.1:1", "[::1]:2"]
    assert (options["security_protocol"], options["ssl_check_hostname"]) == ("SASL_SSL", True)
    assert options["sasl_plain_password"] == "hunter2"
    assert "hunter2" not in f"{settings} {options}"
    for client in (KafkaProducer, KafkaConsumer, KafkaAdminClient):
        assert options.keys() <= client.DEFAULT_CONFIG.keys()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (LOGIN | {"security_protocol": "PLAINTEXT"}, "would ignore the username and password"),
        (LOGIN | {"security_protocol": "SSL"}, "would ignore the username and password"),
        ({"password": "hunter2"}, "needs both"),
        ({"username": "line"}, "needs both"),
        ({"key_password": "hunter2"}, "needs its certificate_file"),
        ({"ca_file": __file__, "security_protocol": "PLAINTEXT"}, "would ignore the certificates"),
        (LOGIN | {"ca_file": __file__}, "PEM files"),
        ({"ca_file": "missing.pem"}, "does not point to a file"),
        ({"bootstrap": "SSL://127.0.0.1:9093"}, "host:port"),
        ({"bootstrap": "line:hunter2@127.0.0.1"}, "host:port"),
        ({"bootstrap": "127.0.0.1:99999"}, "host:port"),
        ({"scans_topic": "a b"}, "should match"),
    ],
)
def test_settings_that_would_mislead_are_refused(fields, cause):
    with pytest.raises(ValidationError, match=cause) as caught:
        KafkaSettings(**fields)
    assert "hunter2" not in str(caught.value)


def test_without_a_broker_no_default_host_is_tried():
    with pytest.raises(ValueError, match="VARISOURCE_KAFKA_BOOTSTRAP"):
        KafkaSettings().client_options()
