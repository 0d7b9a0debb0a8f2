import ssl
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import httpx
import numpy as np
import pytest
from typer.testing import CliRunner

from tests.e2e.processes import COMMAND, environment, eventually, run
from tests.integration.harness import TOKEN
from tests.servers import free_port, services
from varisource_schemas.client import ClientError, HttpSender, OutgoingScan
from varisource_services.cli import stopping
from varisource_services.cli.main import app
from varisource_services.errors import ServiceError
from varisource_services.runtime import embedded, separate
from varisource_services.runtime.listening import check_not_exposed, tls_of
from varisource_services.settings import Settings

# As docs/guide/running-a-plant.md has them, with a name and address of this machine.
SCAN = OutgoingScan("p1", datetime(2025, 3, 1, tzinfo=UTC), np.arange(8.0))


def settings_for(pki, folder):
    files = {"tls_cert": pki / "server.crt", "tls_key": pki / "server.key", "data_dir": folder}
    others = {"admin_token": TOKEN, "database_url": f"sqlite:///{folder}/plant.db"}
    return {name: str(path) for name, path in files.items()} | others


@contextmanager
def trusting(pki, url, is_running):
    """A client, once the service answers and has the stream `bead`."""

    def answers():
        assert is_running()
        with suppress(httpx.TransportError):
            return client.put("/v1/streams/bead", json={}).is_success

    with httpx.Client(
        base_url=url.replace("http:", "https:"),
        verify=ssl.create_default_context(cafile=pki / "ca.crt"),
        headers={"Authorization": f"Bearer {TOKEN}"},
        timeout=120,
        trust_env=False,
    ) as client:
        eventually(answers)
        yield client


@contextmanager
def secure(command, pki, folder):
    running = services.start(command, settings_for(pki, folder))
    try:
        with trusting(pki, running.url, running.process.is_alive) as client:
            yield client
    finally:
        running.stop()


@pytest.fixture(scope="module")
def https(pki, tmp_path_factory):
    with secure("serve", pki, tmp_path_factory.mktemp("service")) as client:
        yield client


@pytest.fixture
def url(https, monkeypatch):
    monkeypatch.delenv("VARISOURCE_CA_FILE", raising=False)
    return str(https.base_url)


def assert_a_line_can_send(client, pki):
    with HttpSender(str(client.base_url), TOKEN, "bead", ca_file=pki / "ca.crt") as line:
        assert line.send([SCAN])[0].status == "waiting"


def test_the_separate_api_serves_https(pki, tmp_path):
    with secure("api", pki, tmp_path) as client:
        assert_a_line_can_send(client, pki)


def test_several_processes_serve_https(pki, tmp_path):
    port, variables = free_port(), environment(**settings_for(pki, tmp_path))
    command = [COMMAND, "api", "--processes", "2", "--port", str(port)]
    with subprocess.Popen(command, env=variables) as api:
        try:
            with trusting(pki, f"https://127.0.0.1:{port}", lambda: api.poll() is None) as client:
                assert_a_line_can_send(client, pki)
        finally:
            api.terminate()


def test_the_sign_in_cookie_is_for_https_only(https):
    assert "; Secure" in https.post("/v1/session").headers["Set-Cookie"]


def test_send_trusts_the_plants_ca(https, url, pki, tmp_path):
    (parts := tmp_path / "parts.csv").write_text("1,7,3,9,5,6\n2,3,4,5,6,8\n3,5,4,5,6,9\n")
    command = "send", parts, "--stream", "sent", "--url", url
    sent = run(*command, token=TOKEN, ca_file=str(pki / "ca.crt"))
    assert sent.returncode == 0, sent.stderr
    assert https.get("/v1/streams/sent").json()["scans"] == 3


@pytest.mark.parametrize(
    ("ca", "host"), [(None, "127.0.0.1"), ("other.crt", "127.0.0.1"), ("ca.crt", "localhost")]
)
def test_nothing_is_sent_past_a_certificate_that_is_not_trusted(https, url, pki, ca, host):
    line = HttpSender(url.replace("127.0.0.1", host), TOKEN, "bead", ca_file=ca and pki / ca)
    with line, pytest.raises(ClientError, match=r"not trusted.*VARISOURCE_CA_FILE") as refusal:
        line.send([SCAN])
    assert not refusal.value.temporary
    assert https.get("/v1/streams/bead").json()["scans"] == 0


def test_a_client_names_a_bad_ca_file_and_a_missing_s(url, pki, monkeypatch):
    for name, cause in ("absent.crt", "can't be read"), ("ca.key", "holds no certificate"):
        with pytest.raises(ClientError, match=cause):
            HttpSender(url, TOKEN, "bead", ca_file=pki / name)
    monkeypatch.setattr("varisource_schemas.client.over_http.RETRY_SECONDS", ())
    plain = HttpSender(url.replace("https:", "http:"), TOKEN, "bead")
    with plain, pytest.raises(ClientError, match="Does it want https"):
        plain.send([SCAN])


@pytest.mark.parametrize(
    ("cert", "key", "cause"),
    [
        ("server.crt", None, "needs both"),
        ("absent.crt", "server.key", "TLS_CERT, .* can't be read: No such file"),
        ("server.crt", ".", "TLS_KEY, .* can't be read: Is a directory"),
        ("server.key", "server.crt", "holds no certificate in PEM"),
        ("server.der", "server.key", "holds no certificate in PEM"),
        ("server.crt", "server.crt", "holds no private key"),
        ("server.crt", "other.key", "is not that of the first certificate"),
        ("server.crt", "locked.key", "has a passphrase"),
    ],
)
def test_bad_files_are_named(pki, cert, key, cause):
    with pytest.raises(ServiceError, match=cause):
        tls_of(Settings(tls_cert=pki / cert, tls_key=key and pki / key))


@pytest.mark.parametrize("command", ["serve", "api"])
@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.10"])
def test_plain_http_beyond_loopback_is_refused_before_anything_listens(
    command, host, tmp_path, monkeypatch
):
    monkeypatch.setattr(stopping, "SIGNALS", ())
    for module in embedded, separate:
        monkeypatch.setattr(module, "bind", lambda *_: pytest.fail("it would have listened"))
    variables = {"VARISOURCE_DATABASE_URL": f"sqlite:///{tmp_path}/plant.db"}
    variables["VARISOURCE_DATA_DIR"] = str(tmp_path)
    with pytest.raises(ServiceError, match=r"unencrypted.*TLS_CERT.*BEHIND_TLS_PROXY"):
        CliRunner().invoke(app, [command, "--host", host], env=variables, catch_exceptions=False)
    assert list(tmp_path.iterdir()) == []


def test_loopback_tls_or_a_proxy_lifts_the_refusal(pki):
    for host in "127.0.0.1", "127.0.0.2", "localhost", "::1":
        check_not_exposed(host, Settings())
    check_not_exposed("0.0.0.0", Settings(tls_cert=pki / "server.crt", tls_key=pki / "server.key"))
    check_not_exposed("0.0.0.0", Settings(behind_tls_proxy=True))
