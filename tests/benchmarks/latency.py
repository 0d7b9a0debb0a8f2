"""From the last byte of one scan to its stored verdict, beside a bare route that inserts a row."""

import multiprocessing
import time
from contextlib import closing
from http.client import HTTPConnection
from statistics import median, quantiles
from urllib.parse import urlsplit

import httpx
import uvicorn
from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import create_engine, make_url, text

from tests.benchmarks.harness import print_table
from tests.benchmarks.ingest import message, model
from tests.e2e.processes import eventually
from tests.plant import AUTHORIZATION
from tests.servers import free_port, services
from tests.servers.postgres import running_postgres

REQUESTS, WARM_UP = 2_000, 200
RULES = {
    "peak": {"quantity": "peak_height", "high": 100},
    "flank": {"quantity": "window", "span": [20, 60], "low": -100, "high": 100},
}


def serve_bare(url, port):
    """The same server, driver and database, with a commit that reaches the disk."""
    app, engine = FastAPI(), create_engine(make_url(url).set(drivername="postgresql+psycopg"))
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE bare (id serial PRIMARY KEY, body bytea)"))

    def insert(body):
        with engine.begin() as connection:
            connection.execute(text("INSERT INTO bare (body) VALUES (:body)"), {"body": body})

    @app.post("/rows")
    async def add_row(request: Request):
        await run_in_threadpool(insert, await request.body())
        return {"status": "stored"}

    uvicorn.run(app, port=port, log_level="warning")


def set_up(url):
    """Return the header of a line's token, which unlike the admin's is looked up each time."""
    with httpx.Client(base_url=f"{url}/v1", headers=AUTHORIZATION, trust_env=False) as http:
        http.put("/streams/rib", json={}).raise_for_status()
        version = http.post("/streams/rib/models", content=model().to_bytes()).json()["id"]
        http.post(f"/streams/rib/models/{version}/promote").raise_for_status()
        for name, each in RULES.items():
            http.put(f"/streams/rib/specifications/{name}", json=each).raise_for_status()
        line = {"name": "line", "role": "line", "streams": ["rib"]}
        return {"Authorization": f"Bearer {http.post('/tokens', json=line).json()['token']}"}


def milliseconds(server, path, body, headers, expected):
    """With the plainest client, whose own time would otherwise flatter the ratio."""
    server.request("POST", path, body, headers)
    start = time.perf_counter()
    reply = server.getresponse().read()
    took = 1000 * (time.perf_counter() - start)
    assert expected in reply, reply
    return took


def main(parts):
    model()
    with running_postgres() as postgres:
        url, port = postgres.new_database(), free_port()
        token = AUTHORIZATION["Authorization"].removeprefix("Bearer ")
        api = services.start("api", {"database_url": url, "admin_token": token})
        process = multiprocessing.get_context("spawn").Process(target=serve_bare, args=(url, port))
        process.start()
        bare = services.Running(process, f"http://127.0.0.1:{port}")
        try:
            eventually(lambda: api.status("/readyz") == 200 and bare.status("/docs") == 200)
            times = in_turn(bare.url, api.url, set_up(api.url))
        finally:
            api.kill()
            bare.kill()
    figures = {name: (median(each), quantiles(each, n=100)[-1]) for name, each in times.items()}
    usual = figures["a bare route"]
    print_table(
        f"One scan of 200 points over HTTP, {REQUESTS:,} times",
        ["", "median", "99th percentile"],
        [
            [name, *(f"{ms:.1f} ms ({ms / its:.1f})" for ms, its in zip(own, usual, strict=True))]
            for name, own in figures.items()
        ],
    )


def in_turn(bare_url, api_url, headers):
    """So that whatever else the machine does weighs on each alike."""
    bare, api = (HTTPConnection(urlsplit(each).netloc) for each in (bare_url, api_url))
    routes = {
        "a bare route": (bare, "/rows", b"stored"),
        "a verdict, not stored": (api, "/v1/streams/rib/score", b'"verdict":"pass"'),
        "a stored verdict": (api, "/v1/streams/rib/scans", b'"verdict":"pass"'),
    }
    times = {name: [] for name in routes}
    with closing(bare), closing(api):
        for number in range(WARM_UP + REQUESTS):
            body = b'{"scans":[%s]}' % message(number)
            for name, (server, path, expected) in routes.items():
                times[name].append(milliseconds(server, path, body, headers, expected))
    return {name: each[WARM_UP:] for name, each in times.items()}
