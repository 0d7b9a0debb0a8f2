import json
import tomllib
from functools import cache

import kubernetes_validate
import pytest
import yaml

from tests.deploy.grafana import DASHBOARDS
from tests.deploy.tools import (
    DEPLOY,
    ROOT,
    attempt,
    check_it_starts,
    output,
    parsed,
    program,
    unknown_variables,
)

CHART = DEPLOY / "helm" / "varisource"
LEAST = "image.repository=plant/varisource,existingSecret=s,database.url=postgresql://v@db/plant"
VALUES = {
    "least": "monitoring.operator=true",
    "most": "kafka.bootstrap=kafka:9092,kafka.username=u,kafka.caSecret=ca,ingest.replicas=3,"
    "trainer.gpu.enabled=true,trainer.gpu.runtimeClassName=nvidia,trainer.nodeSelector.pool=gpu,"
    "ingress.enabled=true,ingress.host=quality.example,ingress.tlsSecret=tls,reader.enabled=true,"
    "monitoring.operator=true,monitoring.dashboards=true,monitoring.labels.release=p,"
    "database.capacityGB=200,keepScansDays=90,blobs.existingClaim=mine,"
    "extraEnv[0].name=PGSSLROOTCERT,extraEnv[0].value=/db/ca.crt,"
    "extraVolumes[0].name=db,extraVolumes[0].secret.secretName=db,"
    "extraVolumeMounts[0].name=db,extraVolumeMounts[0].mountPath=/db",
    "bucket": "blobs.url=s3://plant/varisource,extraEnvFrom[0].secretRef.name=aws,"
    "kafka.bootstrap=kafka:9092,ingest.autoscaling.enabled=true,image.pullSecrets[0].name=pull",
}
SECRETS = "PASSWORD", "TOKEN", "KEY"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
for_each = pytest.mark.parametrize("values", VALUES)


def template(settings):
    return program("helm"), "template", "plant", CHART, "--set", LEAST, "--set", settings


@cache
def render(settings):
    return [each for each in yaml.safe_load_all(output(*template(settings))) if each]


def rendered(values):
    return render(VALUES[values])


def of_kind(values, kind):
    found = [each for each in rendered(values) if each["kind"] == kind]
    return {each["metadata"]["name"].rpartition("-")[2]: each for each in found}


def pods(values):
    workloads = of_kind(values, "Deployment") | of_kind(values, "Job")
    return {name: each["spec"]["template"] for name, each in workloads.items()}


def containers(pod):
    return pod["spec"].get("initContainers", []) + pod["spec"]["containers"]


def test_the_chart_lints_and_is_of_this_release():
    output(program("helm"), "lint", "--strict", CHART, "--set", LEAST)
    release = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == release


@pytest.mark.parametrize(
    ("values", "version"), [("least", "1.27"), ("most", "1.34"), ("bucket", "1.34")]
)
def test_what_it_renders_is_valid_kubernetes(values, version):
    for each in rendered(values):
        if not each["apiVersion"].startswith("monitoring.coreos.com"):  # these have no schema here
            kubernetes_validate.validate(each, version, strict=True)


@for_each
def test_commands_variables_and_ports_are_the_products(values):
    for name, pod in pods(values).items():
        container = containers(pod)[0]
        assert container["args"] == [name]
        options = parsed(container["args"])
        assert not unknown_variables(name, [variable["name"] for variable in container["env"]])
        if name != "migrate":
            assert container["ports"] == [{"name": "http", "containerPort": options["port"]}]
            assert container["livenessProbe"]["httpGet"] == {"path": "/healthz", "port": "http"}
            assert container["readinessProbe"]["httpGet"] == {"path": "/readyz", "port": "http"}


@for_each
def test_pods_are_confined_mount_what_they_have_and_take_secrets_by_reference(values):
    for pod in pods(values).values():
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert pod["spec"]["enableServiceLinks"] is False
        mounted = {mount["name"] for each in containers(pod) for mount in each["volumeMounts"]}
        assert mounted == {volume["name"] for volume in pod["spec"]["volumes"]}
        for container in containers(pod):
            assert container["securityContext"]["readOnlyRootFilesystem"]
            secrets = [v for v in container["env"] if v["name"].endswith(SECRETS)]
            assert {secret["valueFrom"]["secretKeyRef"]["name"] for secret in secrets} == {"s"}


@for_each
def test_the_service_leads_to_the_api_alone(values):
    wanted = of_kind(values, "Service")["api"]["spec"]["selector"].items()
    assert [n for n, p in pods(values).items() if wanted <= p["metadata"]["labels"].items()] == [
        "api"
    ]


def test_only_the_api_and_the_migration_get_the_key():
    given = {name: str(containers(pod)[0]["env"]) for name, pod in pods("most").items()}
    assert {name for name in given if "VARISOURCE_SECRET_KEY" in given[name]} == {"api", "migrate"}


def test_only_a_trainer_asks_for_a_gpu_and_only_if_told_to():
    def with_gpu(values):
        each = [containers(pod)[0] for pod in pods(values).values()]
        return [c for c in each if "nvidia.com/gpu" in c["resources"]["limits"]]

    [trainer] = with_gpu("most")
    assert trainer["args"] == ["trainer"] and trainer["image"].endswith("-cuda")
    assert not with_gpu("least")


def test_workers_need_a_broker_and_scale_by_hand_or_by_load():
    assert "ingest" not in of_kind("least", "Deployment")
    assert of_kind("most", "Deployment")["ingest"]["spec"]["replicas"] == 3
    scaled = of_kind("bucket", "Deployment")["ingest"]
    target = of_kind("bucket", "HorizontalPodAutoscaler")["ingest"]["spec"]["scaleTargetRef"]
    assert "replicas" not in scaled["spec"] and target["name"] == scaled["metadata"]["name"]


def test_a_volume_is_claimed_only_without_a_bucket_or_a_claim():
    assert [bool(of_kind(each, "PersistentVolumeClaim")) for each in VALUES] == [True, False, False]


def test_the_default_volume_is_one_that_any_class_gives_and_its_pods_share_a_node():
    def terms(settings):
        workloads = [each for each in render(settings) if each["kind"] == "Deployment"]
        return [
            pod["spec"].get("affinity", {}).get("podAffinity", {}).get(REQUIRED, [])
            for pod in (each["spec"]["template"] for each in workloads)
        ]

    claim = of_kind("least", "PersistentVolumeClaim")["blobs"]
    assert claim["spec"]["accessModes"] == ["ReadWriteOnce"]
    [[term], [same]] = terms(VALUES["least"])
    assert term == same and term["topologyKey"] == "kubernetes.io/hostname"
    [among] = term["labelSelector"]["matchExpressions"]
    for name in "api", "trainer":
        labels = pods("least")[name]["metadata"]["labels"]
        assert term["labelSelector"]["matchLabels"].items() <= labels.items()
        assert labels[among["key"]] in among["values"]
    own = terms(f"api.affinity.podAffinity.{REQUIRED}[0].topologyKey=zone")
    assert own == [[{"topologyKey": "zone"}, term], [term]]
    for spread in "blobs.accessMode=ReadWriteMany", "blobs.url=s3://plant":
        assert terms(spread) == [[], []]


def test_the_api_starts_and_is_closed_unless_something_does_the_tls():
    api = pods("least")["api"]
    check_it_starts({each["name"]: each.get("value") for each in containers(api)[0]["env"]})
    policy = of_kind("least", "NetworkPolicy")["api"]["spec"]
    assert policy["podSelector"]["matchLabels"].items() <= api["metadata"]["labels"].items()
    [[peer]] = (rule["from"] for rule in policy["ingress"])
    assert peer["podSelector"]["matchLabels"] == {"app.kubernetes.io/name": "prometheus"}
    for opened in VALUES["most"], "api.behindTlsProxy=true":
        assert "NetworkPolicy" not in [each["kind"] for each in render(opened)]


def test_the_rules_the_dashboards_and_the_role_are_those_of_compose():
    def rules(values):
        return of_kind(values, "PrometheusRule")["varisource"]["spec"]

    committed = yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())
    assert rules("most") == committed
    kept = rules("least")["groups"][0]["rules"]
    left_out = [rule["alert"] for rule in committed["groups"][0]["rules"] if rule not in kept]
    assert left_out == ["VarisourceIngestMissing"]
    maps = of_kind("most", "ConfigMap")
    assert list(map(json.loads, maps["dashboards"]["data"].values())) == list(DASHBOARDS.values())
    assert maps["migrate"]["data"]["reader.sql"] == (DEPLOY / "postgres/reader.sql").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("existingSecret=", "Set existingSecret"),
        ("image.repository=", "Set image.repository"),
        ("database.url=postgresql://v:a/b@db/plant", "Take the password out"),
        ("database.url=sqlite:///plant.db", "must start with postgresql://"),
        ("ingress.enabled=true,ingress.host=quality.example", "Set ingress.tlsSecret"),
        ("blobs.url=s3://plant,blobs.existingClaim=mine", "not both"),
        ("trainer.gpu.enabled=true", "may have no GPU"),
        ("ingest.replica=2", "replica"),
    ],
)
def test_unsafe_missing_or_misspelt_values_are_refused(settings, message):
    result = attempt(*template(settings))
    assert result.returncode and message in result.stderr
