import io
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from urllib.parse import quote

import httpx
import pandas as pd

from tests.e2e.processes import eventually, run, running_processes, serve
from tests.integration.harness import BASELINE, SETTINGS, column, message, messages


def create(service, stream, scans):
    service.http.put(f"/v1/streams/{stream}", json=SETTINGS).raise_for_status()
    service.http.post(f"/v1/streams/{stream}/scans", json={"scans": scans}).raise_for_status()


def test_a_killed_server_leaves_no_trainer_and_picks_up_where_it_was(tmp_path):
    with serve(tmp_path) as first:
        trainer = first.trainer()
        create(first, "bead", messages(0, BASELINE))
        eventually(lambda: first.get("bead")["training"]["state"] != "queued")
        first.process.kill()
    eventually(lambda: trainer not in running_processes())
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(first.token.encode() in file.read_bytes() for file in files)

    with serve(tmp_path, "--new-token") as second:
        second.await_model("bead")
        assert second.get("bead")["scored"] == BASELINE
        old_token = {"Authorization": f"Bearer {first.token}"}
        assert second.http.get("/v1/streams", headers=old_token).status_code == 401
        os.kill(second.process.pid, signal.SIGINT)
        second.process.join()
        assert second.process.exitcode == 0


def test_a_server_killed_in_mid_request_keeps_all_that_it_acknowledged(tmp_path):
    acknowledged = []

    def send_until_cut_off(service, line):
        with suppress(httpx.TransportError):
            for batch in count():
                scans = [message(n, part_id=f"{line}-{batch}-{n}") for n in range(50)]
                reply = service.http.post("/v1/streams/bead/scans", json={"scans": scans})
                acknowledged.extend(column(reply.raise_for_status().json()["items"], "part_id"))

    with serve(tmp_path) as first, ThreadPoolExecutor(3) as lines:
        create(first, "bead", messages(0, BASELINE))
        first.await_model("bead")
        sending = [lines.submit(send_until_cut_off, first, line) for line in range(3)]
        eventually(lambda: len(acknowledged) > 500 or any(each.done() for each in sending))
        first.process.kill()
        assert [each.result() for each in sending] == [None] * 3

    with serve(tmp_path, known_token=first.token) as second:
        parts = pd.read_csv(io.BytesIO(second.http.get("/v1/streams/bead/parts.csv").content))
        assert second.get("bead/charts")["items"][0]["parts"] == len(parts)
    assert set(acknowledged) <= set(parts.part_id)
    assert parts.part_id.is_unique
    assert parts.source_1.notna().all()


def test_a_killed_trainer_is_replaced(service):
    os.kill(service.trainer(), signal.SIGKILL)
    create(service, "after-a-kill", messages(0, BASELINE))
    assert service.await_model("after-a-kill")


def test_the_environment_names_the_token_and_the_database(service, service_folder):
    assert service.token not in service.banner
    assert [file.name for file in service_folder.glob("*.db")] == ["elsewhere.db"]


def test_a_port_or_a_folder_in_use_gets_one_line(service, service_folder, tmp_path):
    port = service.http.base_url.port
    for options, cause in [
        (("--data-dir", tmp_path, "--port", port), f"port {port}: Address already in use"),
        (("--data-dir", service_folder, "--port", 0), "in use by another varisource serve"),
    ]:
        result = run("serve", *options)
        [line] = result.stderr.splitlines()
        assert cause in line
        assert result.returncode == 1


def test_an_id_is_unescaped_only_once(service):
    create(service, "ids", [message(0, part_id="a%2Fb/c")])
    assert service.get(f"ids/parts/{quote('a%2Fb/c', safe='')}")["part_id"] == "a%2Fb/c"


def test_the_api_docs_work_offline(service, browser):
    with browser.new_context() as context:
        page, outside = context.new_page(), []

        def block(route):
            outside.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith(service.url), block)
        page.goto(f"{service.url}/docs")
        page.get_by_role("button", name="Authorize").click()
        page.locator(".modal-ux input").fill(service.token)
        page.locator(".modal-ux button.authorize").click()
        page.locator(".modal-ux button.btn-done").click()
        for operation, status in [("streams-set_up_stream", 201), ("scans-send_scans", 200)]:
            panel = page.locator(f"#operations-{operation}")
            panel.locator(".opblock-summary-control").click()
            panel.get_by_role("button", name="Try it out").click()
            panel.get_by_placeholder("stream").fill("from-the-docs")
            with page.expect_response("**/v1/**") as reply:
                panel.get_by_role("button", name="Execute").click()
            assert reply.value.status == status
    assert service.get("from-the-docs")["scans"] == 1
    assert outside == []
