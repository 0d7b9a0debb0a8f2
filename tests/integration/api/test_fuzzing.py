"""For a deeper search, set FUZZ_EXAMPLES to the number of requests per route and mode."""

import os
from collections import defaultdict

import schemathesis
import trimesh
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error

from tests.integration.harness import TOKEN, message
from tests.integration.housings import PATH, SETTINGS, Housing, fitted, frames, packed
from tests.repeats import as_csv, repeats

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 4))
REAL = {
    "stream": "bead",
    "part_id": "p1",
    "name": "ada",
    "statistic": "source_1",
}  # and 1 for any id
OF_SURFACES = {
    "GET /v1/streams/{stream}/models/{model}/surface": {"stream": "housing", "model": 2},
    "GET /v1/streams/{stream}/models/{model}/drawing": {"stream": "housing", "model": 2},
    "GET /v1/streams/{stream}/scans/{sequence}/pictures": {"stream": "housing"},
    "GET /v1/streams/{stream}/nominal": {"stream": "housing"},
}


def fuzz(operation, mode):
    """Return the statuses of the replies."""
    real = {each.name: REAL.get(each.name, 1) for each in operation.path_parameters}
    real |= OF_SURFACES.get(operation.label, {})
    statuses = set()

    @settings(
        max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
    )
    @given(operation.as_strategy(mode), st.sampled_from([real, real, {"stream": "bead"}, {}]))
    def check(case, kept):
        case.path_parameters |= {name: kept[name] for name in kept.keys() & real.keys()}
        response = case.call(headers={"Authorization": f"Bearer {TOKEN}"})
        case.validate_response(response, checks=[not_a_server_error])
        statuses.add(response.status_code)

    check()
    return statuses


def furnish(stream):
    """No courier runs here, so no webhook is ever called."""
    http = stream.http
    http.put("/v1/webhooks/ada", json={"url": "http://127.0.0.1:9/"}).raise_for_status()
    http.post("/v1/webhooks/ada/trial").raise_for_status()
    stream.send([message(n, z=[1.5 * z for z in message(n)["z"]]) for n in range(110, 130)])
    limits = {"quantity": "peak_height", "low": 0.5}
    http.put("/v1/streams/bead/specifications/ada", json=limits).raise_for_status()
    study = as_csv(repeats(2, 1, 2))
    http.post("/v1/streams/bead/gauge-studies?name=a.csv", content=study).raise_for_status()


def test_no_request_gets_a_server_error(trained):
    trained.send([message(100, tags={"lot": "A"}), message(101, z=[None] * 50), {"z": "bad"}])
    trained.http.post("/v1/tokens", json={"name": "ada", "role": "viewer"}).raise_for_status()
    trained.http.put(PATH, json=SETTINGS).raise_for_status()
    Housing(trained.http).promote(fitted())
    Housing(trained.http).send(packed(frames()[0]))
    mesh = trimesh.creation.box().export(file_type="stl")
    trained.http.put(f"{PATH}/nominal?format=stl", content=mesh).raise_for_status()
    furnish(trained)
    schema = schemathesis.openapi.from_asgi("/openapi.json", trained.http.app)
    schema.config.generation.update(with_security_parameters=False)
    statuses = defaultdict(set)
    operations = [each.ok() for each in schema.include(path_regex="^/v1/").get_all_operations()]
    # What takes things away comes last, so that the rest finds them.
    last = "archive", "DELETE", "dismiss"
    operations.sort(key=lambda each: [word in each.label for word in last])
    for operation in operations:
        statuses[operation.label] |= fuzz(operation, GenerationMode.POSITIVE)
        if operation.path_parameters or operation.query or operation.body:
            statuses[operation.label] |= fuzz(operation, GenerationMode.NEGATIVE)

    never_served = [label for label in statuses if "GET" in label and 200 not in statuses[label]]
    assert never_served == []
    assert not any(401 in seen for seen in statuses.values())
