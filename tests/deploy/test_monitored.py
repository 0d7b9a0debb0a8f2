"""The real services under a real Prometheus, read as Grafana would read them."""

import math
import re
import runpy
from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from tests.deploy.grafana import ALWAYS, DASHBOARDS, as_reader, expand, queries, set_up_reader
from tests.deploy.tools import DEPLOY, program
from tests.e2e.processes import eventually
from tests.integration.alarming import Line
from tests.integration.harness import PATH, SETTINGS, START, Bead, column, messages
from tests.integration.trainers import post
from tests.plant import running_plant
from tests.servers.prometheus import running_prometheus

SQL, PROMQL = queries("rawSql"), queries("expr")
SOURCE = SQL["Source ${source:text}"]
UNDATED = "undated part, at its arrival"
SHIFTED = range(201, 231)
SETTLED = (
    "count(min_over_time(up[5s]) == 1) == 3",
    "increase(varisource_score_delay_seconds_count[5m]) > 0",
    'rate(varisource_scans_total{outcome="rejected"}[5m])',
    'ALERTS{alertname="VarisourceTrainingFailed"}',
)


@pytest.fixture(scope="module")
def plant(kafka, postgres, tmp_path_factory):
    """`bead` trains, shifts and takes new limits. `flat` can't be trained."""
    server, url = program("prometheus"), postgres.new_database()
    with running_plant(kafka, url) as plant:
        settings = {"blob_url": tmp_path_factory.mktemp("blobs"), "database_capacity_gb": 100}
        targets = {
            f"varisource-{name}": plant.start(name, **settings).url.removeprefix("http://")
            for name in ("api", "ingest", "trainer")
        }
        with running_prometheus(server, targets) as prometheus:
            plant.add_stream("flat", **SETTINGS)
            plant.add_stream("bead", **SETTINGS | {"baseline_parts": 150, "expected_pace": 60})
            line = Line(Bead(plant.http, plant.database))
            peak = {"quantity": "peak_height", "low": 0.9, "high": 1.8}
            plant.http.put(f"{PATH}/specifications/peak", json=peak).raise_for_status()
            line.send(150, history=True)
            plant.produce([("flat", each) for each in messages(0, 60, z=[1.0] * 20)])
            eventually(lambda: plant.get("streams/bead")["active_model"])
            plant.produce([("bead", each) for each in [*line.messages(50), b"garbage"]])
            plant.drain()
            line.send(len(SHIFTED), shift=8)
            post(line.bead, "/limits", baseline={"latest": 230}, reason="A new nozzle")
            eventually(lambda: prometheus.query("varisource_score_delay_seconds_count > 0"))
            plant.produce([("bead", each) for each in line.messages(20)])
            plant.drain()
            eventually(lambda: prometheus.hold_when(*SETTLED))
            assert set_up_reader(url).returncode == 0
            with as_reader(postgres) as reader:
                yield SimpleNamespace(
                    bead=line.bead, database=plant.database, prometheus=prometheus, reader=reader
                )


def rows(plant, sql, span=ALWAYS, stream="bead", source=1):
    return plant.reader.execute(expand(sql, span, stream=stream, source=source)).fetchall()


def minutes(first, last):
    return START + timedelta(minutes=first), START + timedelta(minutes=last)


def test_the_committed_dashboards_are_what_the_builder_writes():
    built = runpy.run_path(str(DEPLOY / "grafana" / "build.py"))["rendered"]()
    assert {path.stem for path in built} == DASHBOARDS.keys()
    for path, text in built.items():
        assert path.read_text() == text, "run python deploy/grafana/build.py"
    titles = [panel["title"] for each in DASHBOARDS.values() for panel in each["panels"]]
    assert len(set(titles)) == len(titles), "or one query would hide another from these tests"


@pytest.mark.parametrize("place", PROMQL)
def test_every_promql_query_returns_numbers(plant, place):
    series = plant.prometheus.query(PROMQL[place].replace("$__rate_interval", "5m"))
    assert series and all(math.isfinite(float(each["value"][1])) for each in series)


def test_legends_name_labels_that_the_series_have(plant):
    for panel in DASHBOARDS["operations"]["panels"]:
        for target in panel["targets"]:
            if labels := set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))):
                series = plant.prometheus.query(target["expr"].replace("$__rate_interval", "5m"))
                assert labels <= series[0]["metric"].keys(), panel["title"]


def test_every_metric_in_the_rules_exists(plant):
    [group] = yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"]
    expressions = " ".join(rule["expr"] for rule in group["rules"])
    selectors = set(re.findall(r"\b(?:varisource[_:][\w:]+|up\b)(?:{.*?})?", expressions))
    assert len(selectors) > 15
    assert not [each for each in selectors if not plant.prometheus.query(each)]


def test_only_the_failed_training_raises_an_alert(plant):
    firing = plant.prometheus.query('ALERTS{alertstate="firing"}')
    found = [(each["metric"]["alertname"], each["metric"].get("stream")) for each in firing]
    assert [each for each in found if "Storage" not in each[0]] == [  # the disk is not the test's
        ("VarisourceTrainingFailed", "flat")
    ]


@pytest.mark.parametrize("place", SQL)
def test_every_sql_query_returns_data_to_the_reader(plant, place):
    found = rows(plant, SQL[place])
    assert found
    empty = {name for name in found[0] if all(row[name] is None for row in found)}
    assert empty <= {"cause", "action", UNDATED}  # the alarm is still open, and all parts are dated


@pytest.mark.parametrize("source", [[], "", "All", "$__all"])
def test_no_query_fails_for_a_stream_that_has_no_source_to_choose(plant, source):
    found = {place: rows(plant, sql, stream="flat", source=source) for place, sql in SQL.items()}
    assert found["Stream"] and found["variable: source"] == found["Source ${source:text}"] == []


def test_a_variable_is_only_ever_text(plant):
    for sql in SQL.values():
        if "${stream" in sql:
            assert rows(plant, sql, stream="bead' OR 'a' = 'a") == []


@pytest.mark.parametrize("source", [1, 2])
def test_a_source_is_drawn_with_the_limits_of_each_parts_period(plant, source):
    before, after = (
        each["limits"]["sources"][source - 1]
        for each in plant.bead.items("/limits", order="oldest")
    )
    assert before != after
    live = plant.bead.items("/parts", limit=1000, order="oldest")[150:]
    drawn = rows(plant, SOURCE, source=source)
    assert column(drawn, "part") == [part["coordinates"][source - 1] for part in live]
    assert [[row["usual low"], row["usual high"]] for row in drawn] == [before] * 80 + [after] * 20
    assert [row["flagged"] is not None for row in drawn] == column(live, "flag")


def test_the_time_range_narrows_charts_flags_and_marks(plant):
    shifted = minutes(SHIFTED[0], SHIFTED[-1])
    assert len(rows(plant, SOURCE, shifted)) == len(SHIFTED)
    flagged = column(rows(plant, SQL["Flagged parts"], shifted), "part")
    assert flagged == [f"p{n}" for n in reversed(SHIFTED)]
    assert rows(plant, SQL["marks: Alarms"], shifted)
    assert not rows(plant, SQL["marks: Alarms"], minutes(0, 200))


def test_verdicts_are_counted_and_failures_listed_as_the_api_has_them(plant):
    live = plant.bead.items("/parts", limit=1000)[150:]
    span = minutes(0, 1000)
    counted = {row["verdict"]: row["parts"] for row in rows(plant, SQL["Verdicts"], span)}
    assert counted == Counter(column(live, "verdict")) and counted["fail"]
    failed = [part for part in reversed(live) if part["verdict"] == "fail"]
    listed = rows(plant, SQL["Failed parts"], span)
    assert column(listed, "why") == [part["verdict_reasons"][0]["message"] for part in failed]


def test_a_source_goes_by_its_given_name(plant):
    plant.bead.http.put(f"{PATH}/sources/2/name", json={"name": "Nozzle"}).raise_for_status()
    assert rows(plant, SQL["variable: source"])[1] == {
        "__text": "2: Nozzle (samples)",
        "__value": "2",
    }


@pytest.mark.parametrize(("year", "first", "is_dated"), [(1990, 1000, True), (1980, 30_000, False)])
def test_a_long_range_is_thinned_but_covered_and_keeps_an_old_flag(plant, year, first, is_dated):
    """20,000 copies of a part, a minute apart and long before the others."""
    bead = "(SELECT id FROM streams WHERE name = 'bead')"
    numbers = f"generate_series({first + 1}, {first + 20_000}) n"
    copies = f"{numbers} WHERE stream_id = {bead} AND sequence = 240"
    time = f"timestamp '{year}-01-01' + n * interval '1 min'"
    with plant.database.write() as connection:
        connection.exec_driver_sql(
            "INSERT INTO scans (stream_id, sequence, part_id, measured_at, arrived_at, digest, "
            f"history, model_id) SELECT stream_id, n, n, {time if is_dated else 'NULL'}, {time}, "
            f"digest, false, model_id FROM scans, {copies};"
            "INSERT INTO scores (stream_id, sequence, model_id, coordinates, severity, flag, "
            f"reason) SELECT stream_id, n, model_id, coordinates, 0, n = {first + 7}, '' "
            f"FROM scores, {copies}"
        )
    span = START.replace(year=year - 1), START.replace(year=year + 1)
    drawn = rows(plant, SOURCE, span)
    gaps = np.diff(column(drawn, "time"))
    assert len(drawn) == 2000 + 1000 + 1
    assert max(gaps) <= timedelta(minutes=19) and max(gaps[-1999:]) == timedelta(minutes=1)
    assert sum(row["flagged"] is not None for row in drawn) == 1
    assert {(row["part"] is not None, row[UNDATED] is None) for row in drawn} == {(is_dated,) * 2}
    [flagged] = rows(plant, SQL["Flagged parts"], span)
    assert (flagged["measured"] is not None, flagged["arrived"].year) == (is_dated, year)
