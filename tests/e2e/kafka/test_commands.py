"""What only the whole commands show."""

import re
import subprocess

import httpx

from tests.e2e.processes import COMMAND, environment, eventually, run, serve
from tests.integration.harness import column, message, messages
from tests.plant import AUTHORIZATION
from tests.servers import free_port


def test_serve_consumes_and_publishes_on_sqlite(plant, model, tmp_path):
    settings = {k: str(v) for k, v in plant.settings.items() if k != "database_url"}
    with serve(tmp_path, **settings) as service:
        service.http.put("/v1/streams/bead", json={})
        service.http.post("/v1/streams/bead/models", content=model.to_bytes())
        service.http.post("/v1/streams/bead/models/1/promote").raise_for_status()
        plant.produce([("bead", scan) for scan in messages(0, 3)])
        assert column(eventually(plant.results), "part_id")[0] == "p0"
    assert service.process.exitcode == 0


def test_one_scrape_covers_all_of_the_apis_processes(plant):
    port, settings = free_port(), {k: str(v) for k, v in plant.settings.items()}
    command = [COMMAND, "api", "--processes", "2", "--port", str(port)]
    with subprocess.Popen(command, env=environment(**settings)) as api:

        def request(method, path, **body):  # each on a new connection, so any process may take it
            transport = httpx.HTTPTransport(retries=9)
            with httpx.Client(transport=transport, headers=AUTHORIZATION, timeout=120) as http:
                return http.request(method, f"http://127.0.0.1:{port}{path}", **body)

        try:
            for sent in range(1, 31):
                request("POST", "/v1/streams/bead/scans", json={"scans": [message(sent)]})
                scrape = request("GET", "/metrics").text
                assert re.findall(r"^varisource_scans_total\S+ (\S+)", scrape, re.M) == [
                    f"{sent}.0"
                ]
        finally:
            api.terminate()
    assert api.returncode == 0


def test_a_missing_or_unsafe_setting_gets_one_line_without_the_password():
    unsafe = {"kafka_password": "hunter2", "kafka_security_protocol": "PLAINTEXT"}
    for command, settings, cause in [
        ("trainer", {}, "VARISOURCE_DATABASE_URL"),
        ("ingest", {}, "VARISOURCE_KAFKA_BOOTSTRAP"),
        ("ingest", unsafe, "would ignore"),
    ]:
        [line] = run(command, **settings).stderr.splitlines()
        assert cause in line
        assert "hunter2" not in line
