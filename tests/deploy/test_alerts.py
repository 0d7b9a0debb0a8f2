from pathlib import Path

import yaml

from tests.deploy.tools import DEPLOY, output, program

CASES = Path(__file__).with_name("alert_cases.yml")


def test_prometheus_takes_the_configuration():
    output(program("promtool"), "check", "config", DEPLOY / "prometheus" / "prometheus.yml")


def test_alerts_fire_when_they_should_and_only_then():
    output(program("promtool"), "test", "rules", CASES)


def test_every_alert_fires_in_some_case_and_is_documented():
    [group] = yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"]
    alerts = {rule["alert"] for rule in group["rules"] if "alert" in rule}
    cases = yaml.safe_load(CASES.read_text())["tests"]
    checks = [check for case in cases for check in case.get("alert_rule_test", [])]
    assert alerts == {check["alertname"] for check in checks if check.get("exp_alerts")}
    manual = (DEPLOY.parent / "docs" / "guide" / "running-a-plant.md").read_text()
    assert not [name for name in alerts if f"`{name.removeprefix('Varisource')}`" not in manual]
