import json
import re
import shutil
from urllib.parse import urlsplit

import pytest
import yaml

from tests.deploy.grafana import DASHBOARDS
from tests.deploy.tools import (
    DEPLOY,
    ODD_PASSWORD,
    ROOT,
    attempt,
    check_it_starts,
    output,
    parsed,
    program,
    unknown_variables,
)

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
PASSWORDS = [
    "VARISOURCE_ADMIN_TOKEN",
    "VARISOURCE_SECRET_KEY",
    "POSTGRES_PASSWORD",
    "READER_PASSWORD",
    "GRAFANA_ADMIN_PASSWORD",
]
GIVEN = dict.fromkeys(PASSWORDS, ODD_PASSWORD)


def config(*overrides, env_file="/dev/null"):
    files = [f"--file={DEPLOY}/compose{name}.yaml" for name in ("", *overrides)]
    options = ["--env-file", env_file, "--profile", "demo"]
    return program("docker-compose"), *files, *options, "config", "--format", "json"


def services_of(*overrides, **variables):
    return json.loads(output(*config(*overrides), **GIVEN, **variables))["services"]


def ours(services):
    return {name: each for name, each in services.items() if each["image"].startswith("varisource")}


@pytest.fixture(scope="module")
def plain():
    return services_of()


@pytest.fixture(scope="module")
def full():
    return services_of(".gpu", ".tls", TLS_ADDRESS="127.0.0.2", INGEST_WORKERS="3")


@pytest.mark.parametrize("name", PASSWORDS)
def test_it_refuses_to_start_without_a_password(name):
    result = attempt(*config(), **GIVEN | {name: ""})
    assert result.returncode
    assert name in result.stderr and "make-passwords" in result.stderr


def test_made_passwords_suffice_are_private_and_are_never_replaced(tmp_path):
    script, file = shutil.copy(DEPLOY / "make-passwords", tmp_path), tmp_path / ".env"
    output(script)
    made = file.read_text()
    assert len(set(re.findall(r"=([0-9a-f]{48})$", made, re.M))) == len(PASSWORDS)
    assert file.stat().st_mode & 0o777 == 0o600
    output(*config(env_file=file))
    older = re.sub(r"VARISOURCE_SECRET_KEY=.*\n", "", made).strip()
    file.write_text(older)
    output(script)
    assert re.fullmatch(re.escape(older) + r"\nVARISOURCE_SECRET_KEY=\w{48}\n", file.read_text())


def test_a_password_stands_alone_and_never_in_a_url_or_a_command(full):
    holding = {
        (name, key): value
        for name, service in full.items()
        for key, value in service.get("environment", {}).items()
        if "p@ss" in value
    }
    assert set(holding.values()) == {ODD_PASSWORD.replace("$", "$$")}  # as `config` prints it
    with_key = {name for name, key in holding if key == "VARISOURCE_SECRET_KEY"}
    assert with_key == {"migrate", "api", "api-tls"}
    assert json.dumps(full).count("p@ss") == len(holding)
    assert {key for name, key in holding if name in ("grafana", "line")} == {
        "READER_PASSWORD",
        "GF_SECURITY_ADMIN_PASSWORD",
        "VARISOURCE_TOKEN",
    }


def test_only_loopback_is_published_unless_over_tls(plain, full):
    def published(services):
        return {(n, p["host_ip"]) for n, each in services.items() for p in each.get("ports", [])}

    assert published(plain) == {(n, "127.0.0.1") for n in ("api", "kafka", "grafana", "prometheus")}
    assert published(full) - published(plain) == {("api-tls", "127.0.0.2")}
    assert full["api-tls"]["environment"]["VARISOURCE_TLS_KEY"]
    assert full["api-tls"]["environment"]["VARISOURCE_BEHIND_TLS_PROXY"] == "false"
    for name in "api", "api-tls":
        check_it_starts(full[name]["environment"])


def test_lasting_services_restart_and_have_health_checks(full):
    for name in full.keys() - {"migrate", "reader", "line"}:
        assert full[name]["restart"] == "unless-stopped" and full[name]["healthcheck"]["test"], name
    assert [name for name in full if full[name].get("profiles")] == ["line"]


def test_commands_variables_and_ports_are_the_products(full):
    assert len(ours(full)) == 6
    for name, service in ours(full).items():
        options = parsed(service["command"])
        assert not unknown_variables(service["command"][0], service["environment"]), name
        if check := service.get("healthcheck"):
            url = urlsplit(check["test"][-1])
            assert (url.port, url.path) == (options["port"], "/readyz")
            assert {port["target"] for port in service.get("ports", [])} <= {options["port"]}
    assert parsed(full["line"]["command"])["url"] == f"http://api:{parsed(['api'])['port']}"


def test_the_services_share_one_database_broker_and_blob_volume(plain):
    for name in ("migrate", "api", "ingest", "trainer"):
        variables = plain[name]["environment"]
        mounts = {each["target"]: each.get("source") for each in plain[name]["volumes"]}
        assert mounts[variables["VARISOURCE_BLOB_URL"]] == "blobs"
        assert [variables["VARISOURCE_DATABASE_URL"]] == plain["reader"]["command"]
        advertised = plain["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
        assert f"://{variables['VARISOURCE_KAFKA_BOOTSTRAP']}," in advertised


def test_every_mounted_file_is_there(plain):
    volumes = [volume for service in plain.values() for volume in service.get("volumes", [])]
    sources = [ROOT / volume["source"] for volume in volumes if volume["type"] == "bind"]
    assert sources and all(path.exists() for path in sources)


def test_the_overrides_give_the_trainer_a_gpu_and_add_workers(full):
    [device] = full["trainer"]["deploy"]["resources"]["reservations"]["devices"]
    assert device["capabilities"] == ["gpu"]
    assert full["trainer"]["build"]["args"] == {"VARIANT": "cuda"}
    assert full["ingest"]["scale"] == 3


def test_prometheus_scrapes_each_service_at_its_port(plain):
    scraped = {}
    for job in yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]:
        named = [f"{d['names'][0]}:{d['port']}" for d in job.get("dns_sd_configs", [])]
        scraped[job["job_name"]] = named or job["static_configs"][0]["targets"]
    assert scraped == {
        f"varisource-{name}": [f"{name}:{parsed(plain[name]['command'])['port']}"]
        for name in ("api", "ingest", "trainer")
    }


def test_grafana_is_given_the_data_sources_that_the_dashboards_name(plain):
    file = DEPLOY / "grafana/provisioning/datasources/varisource.yaml"
    sources = yaml.safe_load(file.read_text())["datasources"]
    named = re.findall(r'"datasource": {"type": "(.+?)", "uid": "(.+?)"', json.dumps(DASHBOARDS))
    assert set(named) == {(source["type"], source["uid"]) for source in sources}
    assert sources[1]["user"] == "varisource_reader"
    password = sources[1]["secureJsonData"]["password"]
    assert password.removeprefix("$") in plain["grafana"]["environment"]


def test_the_image_runs_a_real_command_and_not_as_root():
    assert re.findall(r"^USER (.+)", DOCKERFILE, re.M) == ["10001:10001"]
    [command] = map(json.loads, re.findall(r"^CMD (.+)", DOCKERFILE, re.M))
    assert parsed(command)
    assert not unknown_variables(command[0], re.findall(r"VARISOURCE_\w+", DOCKERFILE))
    assert "VARISOURCE_DATA_DIR_LASTS=false" in DOCKERFILE
    assert "BEHIND_TLS_PROXY=" not in DOCKERFILE


def test_the_image_has_the_libraries_that_open3d_is_tested_with():
    [libraries] = re.findall(r"apt_install (libgl1 [\w. -]+?) \|\|", (ROOT / "run").read_text())
    assert libraries in DOCKERFILE
