import asyncio
import gzip
import json
import re

import httpx
import pytest

from tests.integration.harness import BASELINE, PATH, TOKEN, message
from varisource_schemas.base import ErrorReply
from varisource_schemas.sizes import MAX_BATCH_SCANS, MAX_BODY_BYTES


def test_every_bad_request_gets_the_one_error_shape(bead):
    scans = f"{PATH}/scans"
    cases = [
        ("GET", "/nowhere", "", 404),
        ("PATCH", PATH, "", 405),
        ("GET", "/v1/streams/other", "", 404),
        ("POST", "/v1/streams/other/scans", '{"scans": []}', 404),
        ("PUT", "/v1/streams/two words", "{}", 422),
        ("PUT", PATH, "{", 422),
        ("PUT", PATH, '{"baseline_parts": NaN}', 422),
        ("PUT", PATH, '{"recipe": {"crop": [0, Infinity]}}', 422),
        ("PUT", PATH, r'{"unit": "\ud800", "\ud800": 1}', 422),
        ("PUT", PATH, r'{"method": "\ud800"}', 422),
        ("PATCH", f"{PATH}/parts/p0", '{"tags": {"oven": NaN}}', 422),
        ("PATCH", f"{PATH}/parts/p0", r'{"tags": {"oven": "\ud800"}}', 422),
        ("PATCH", f"{PATH}/parts/p0", r'{"tags": {"\ud800": 1}}', 422),
        ("PATCH", f"{PATH}/parts/p0", r'{"tags": {"oven": "\u0000"}}', 422),
        ("PATCH", f"{PATH}/parts/p0", b'{"tags": {"oven": "\xff"}}', 422),
        ("PATCH", f"{PATH}/parts/p0", "[" * 100_000, 422),
        ("PATCH", f"{PATH}/parts/p0", json.dumps({"tags": dict.fromkeys(range(10**5), 1)}), 422),
        ("POST", scans, "", 422),
        ("POST", scans, "[]", 422),
        ("POST", scans, '{"scans": NaN}', 422),
        ("POST", scans, '{"scans": [], "history": 1}', 422),
        ("POST", scans, '{"scans": [1], "scans": []}', 422),
        ("POST", scans, "[" * 100_000, 422),
        ("POST", scans, json.dumps({"scans": [0] * (MAX_BATCH_SCANS + 1)}), 422),
        ("GET", f"{PATH}/parts?cursor=abc", "", 422),
        ("GET", f"{PATH}/parts?limit=0", "", 422),
        ("GET", f"{PATH}/parts?tag=cavity", "", 422),
        ("GET", f"{PATH}/parts?since=9999-12-31T23:59:59-05:00", "", 422),
        ("GET", f"{PATH}/parts?tag=a:%00", "", 422),
        ("GET", f"{PATH}/parts?coordinate=1::", "", 422),
        ("GET", f"{PATH}/parts?coordinate=0:1:2", "", 422),
        ("GET", f"{PATH}/parts?coordinate=1:2:1", "", 422),
        ("GET", f"{PATH}/parts?coordinate=1:nan:", "", 422),
        ("GET", f"{PATH}/parts?coordinate=1::1e999", "", 422),
        ("GET", f"{PATH}/parts?model=1", "", 404),
        ("GET", f"{PATH}/parts.csv?model={2**31}", "", 422),
        ("GET", "/v1/streams/other/parts.parquet", "", 404),
        ("GET", "/static-offline-docs/a%00b", "", 404),
        ("GET", f"{PATH}/parts/a%00b", "", 422),
        ("GET", f"{PATH}/parts/nobody", "", 404),
        ("GET", f"{PATH}/models/{10**30}", "", 422),
        ("GET", f"{PATH}/rejections/1/payload", "", 404),
    ]
    for method, path, body, status in cases:
        response = bead.http.request(method, path, content=body)
        assert response.status_code == status, (method, path, body[:50])
        assert "\n" not in ErrorReply.model_validate_json(response.content).error.message


def test_json_is_taken_under_curls_default_content_type(http):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert http.put(PATH, content='{"unit": "mm"}', headers=headers).json()["unit"] == "mm"


@pytest.mark.parametrize("declared", [False, True])
def test_a_huge_body_gets_413_before_it_is_read_whole(http, declared):
    chunk, sent = b" " * 2**20, 0
    headers = {"Authorization": f"Bearer {TOKEN}"}
    if declared:
        headers["Content-Length"] = str(4 * MAX_BODY_BYTES)

    async def body():
        nonlocal sent
        while sent < 4 * MAX_BODY_BYTES:
            sent += len(chunk)
            yield chunk

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(http.app)) as client:
            url = f"http://testserver{PATH}/scans"
            return await client.post(url, content=body(), headers=headers)

    assert asyncio.run(post()).status_code == 413
    assert sent == (0 if declared else MAX_BODY_BYTES + len(chunk))


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_gzip_body_is_taken_within_the_limit(bead):
    def post(body, encoding="gzip"):
        headers = {"Content-Encoding": encoding}
        return bead.http.post(f"{PATH}/scans", content=body, headers=headers).json()

    plain = json.dumps({"scans": [message(0)]}).encode()
    packed = gzip.compress(plain)
    for damaged in (plain, packed[:-4], packed + packed):
        assert post(damaged)["error"]["code"] == "invalid"
    assert post(gzip.compress(b" " * (MAX_BODY_BYTES + 1), 1))["error"]["code"] == "too_large"
    assert post(packed, "br")["error"]["code"] == "unsupported_encoding"
    assert post(packed)["items"][0]["status"] == "waiting"


def test_metrics_count_outcomes_and_show_the_streams_state(trained):
    trained.send([message(0), message(100), 42])
    lines = trained.http.get("/metrics").text.splitlines()
    for outcome, count in {"waiting": BASELINE, "scored": 1, "duplicate": 1, "rejected": 1}.items():
        assert f'varisource_scans_total{{outcome="{outcome}",stream="bead"}} {count}.0' in lines
    assert 'varisource_active_model{stream="bead"} 1.0' in lines
    assert 'varisource_waiting_scans{stream="bead"} 0.0' in lines


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_only_readiness_depends_on_the_database(http, database):
    assert http.get("/readyz").status_code == 200
    with database.write() as connection:
        connection.exec_driver_sql("DROP TABLE streams")
    assert (http.get("/healthz").status_code, http.get("/readyz").status_code) == (200, 503)


def test_the_openapi_document_has_every_schema_that_it_refers_to(http):
    document = http.get("/openapi.json")
    referred = set(re.findall(r'"\$ref":"#/components/schemas/(.*?)"', document.text))
    assert "ScanMessage" in referred
    assert referred <= document.json()["components"]["schemas"].keys()
