"""Against a scripted server, for the replies that only a proxy or an outage gives."""

import json
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from varisource_schemas.client import DeliveryError, HttpSender, OutgoingScan, over_http
from varisource_schemas.wire import decode, is_binary


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.bodies.append(body)
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        scans = json.loads(body)["scans"] if not is_binary(body) else None
        ids = [scan["part_id"] for scan in scans] if scans else [decode(body).part_id]
        items = [{"status": "waiting", "part_id": part_id} for part_id in ids]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"items": items}).encode() if status == 200 else b"<html>")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(over_http, "RETRY_SECONDS", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.statuses = [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        with HttpSender(f"http://127.0.0.1:{server.server_port}", "any", "bead") as server.sender:
            yield server
        server.shutdown()


def scans(*points):
    return [OutgoingScan(f"p{n}", datetime(2025, 3, 1), np.ones(p)) for n, p in enumerate(points)]


def test_a_large_scan_goes_alone_as_binary_and_the_order_holds(server):
    server.statuses = [502]
    outcomes = server.sender.send(scans(5, 5, 50_000, 5))
    assert [outcome.part_id for outcome in outcomes] == ["p0", "p1", "p2", "p3"]
    assert [is_binary(body) for body in server.bodies] == [False, False, True, False]


@pytest.mark.parametrize(("status", "temporary"), [(503, True), (504, True), (413, False)])
def test_a_failure_midway_names_only_the_scans_that_are_not_stored(server, status, temporary):
    server.statuses = [200, status, status, status]
    with pytest.raises(DeliveryError, match=r"Not delivered: 'p500', 'p501'\.") as caught:
        server.sender.send(scans(*[3] * 502))
    assert (caught.value.temporary, caught.value.status) == (temporary, status)
