"""Writes dashboards/*.json, with the SQL from queries/. Run it after changing either."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).parent
PROMETHEUS = {"type": "prometheus", "uid": "varisource-prometheus"}
POSTGRES = {"type": "grafana-postgresql-datasource", "uid": "varisource-postgres"}
COLUMNS = 24


def operations() -> Json:
    def rate(by: str, only: str = "") -> str:
        return f"sum by ({by}) (rate(varisource_scans_total{only}[$__rate_interval]))"

    def most(metric: str, by: str = "stream") -> Json:
        return promql(f"max by ({by}) (varisource_{metric})", "{{" + by + "}}")

    delays = "sum by (le) (rate(varisource_score_delay_seconds_bucket[$__rate_interval]))"
    quantiles = [
        promql(f"histogram_quantile({q}, {delays})", name)
        for q, name in ((0.5, "median"), (0.99, "99th percentile"))
    ]
    services = 'sum by (job) (up{job=~"varisource-.+"})'
    firing = 'count(ALERTS{alertname=~"Varisource.+", alertstate="firing"}) or vector(0)'
    trainings = "max by (stream, state) (varisource_training)"
    failures = "max by (stream) (increase(varisource_job_failures_total[1h]))"
    verdicts = "sum by (stream, verdict) (rate(varisource_verdicts_total[$__rate_interval]))"
    panels = [
        stat("Services up", promql(services, "{{job}}"), ("red", 1, "green"), width=12),
        stat("Alerts firing", promql(firing), ("green", 1, "red")),
        stat("Open alarms", promql("sum(max by (stream) (varisource_open_alarms))")),
        graph("Scans a second, by stream", [promql(rate("stream"), "{{stream}}")]),
        graph("Scans a second, by outcome", [promql(rate("outcome"), "{{outcome}}")]),
        graph("From arrival to score", quantiles, "s"),
        graph("Verdicts a second", [promql(verdicts, "{{stream}}: {{verdict}}")], width=COLUMNS),
        graph("Lag in Kafka", [most("lag_messages", "partition")]),
        graph("Results not yet in Kafka", [most("unsent_results")]),
        graph("Time since the last scan", [most("silence_seconds")], "s"),
        graph(
            "Rejections a second", [promql(rate("stream", '{outcome="rejected"}'), "{{stream}}")]
        ),
        table("Open rejections", sql("rejections"), 16, "Among the latest 100,000 rejections."),
        graph("Jobs", [most("jobs", "state")]),
        graph("First trainings", [promql(trainings, "{{stream}}: {{state}}")]),
        graph("Failed jobs in the hour before", [promql(failures, "{{stream}}")]),
        graph("Scans waiting for a model", [most("waiting_scans")]),
        graph("Database", [promql("max(varisource_database_bytes)", "size")], "decbytes"),
        graph("Free space", [promql("varisource:storage_free_bytes", "{{store}}")], "decbytes"),
    ]
    return dashboard("operations", "30s", panels)


def quality() -> Json:
    each_source = {"repeat": "source", "repeatDirection": "v"}
    panels = [
        table("Stream", sql("state"), height=4),
        table("Alarms", sql("alarms"), about="The open ones, and those raised in this range."),
        table("Verdicts", sql("verdicts"), 6, "Of the latest 100,000 parts in this range."),
        table("Failed parts", sql("failures"), 18, "The latest 200 in this range."),
        chart("Source ${source:text}", "source") | each_source,
        chart("T²: all sources together", "t2", COLUMNS // 2),
        chart("Residual: what no source explains", "residual", COLUMNS // 2),
        table("Flagged parts", sql("flags"), 14, "The latest 200 in this range."),
        table("Periods", sql("periods"), 10, "Each has one model and one set of limits."),
    ]
    everything = {"selected": True, "text": ["All"], "value": ["$__all"]}
    variables = [
        variable("stream", "streams"),
        variable("source", "sources") | {"multi": True, "includeAll": True, "current": everything},
    ]
    marks = {
        "name": "Alarms",
        "datasource": POSTGRES,
        "enable": True,
        "iconColor": "red",
        "target": sql("alarm_marks") | {"refId": "Anno"},
    }
    return dashboard("quality", "1m", panels) | {
        "templating": {"list": variables},
        "annotations": {"list": [marks]},
    }


def dashboard(name: str, refresh: str, panels: list[Json]) -> Json:
    """The panels flow from left to right."""
    x = y = 0
    for number, each in enumerate(panels, 1):
        each["id"], place = number, each["gridPos"]
        place |= {"x": x, "y": y}
        x += place["w"]
        if x >= COLUMNS:
            x, y = 0, y + place["h"]
    return {
        "uid": f"varisource-{name}",
        "title": f"varisource: {name}",
        "tags": ["varisource"],
        "schemaVersion": 39,
        "editable": False,
        "graphTooltip": 1,
        "time": {"from": "now-1h" if name == "operations" else "now-8h", "to": "now"},
        "refresh": refresh,
        "links": [{"type": "dashboards", "tags": ["varisource"], "keepTime": True}],
        "panels": panels,
    }


def promql(expression: str, legend: str = "__auto") -> Json:
    return {"datasource": PROMETHEUS, "expr": expression, "legendFormat": legend}


def sql(*names: str, form: str = "table") -> Json:
    query = {"rawSql": _text(*names), "rawQuery": True, "editorMode": "code", "format": form}
    return {"datasource": POSTGRES, **query}


def variable(name: str, query: str) -> Json:
    return {
        "name": name,
        "label": name.capitalize(),
        "type": "query",
        "datasource": POSTGRES,
        "query": _text(query),
        "refresh": 1,
    }


def panel(kind: str, title: str, targets: list[Json], width: int, height: int) -> Json:
    return {
        "type": kind,
        "title": title,
        "datasource": targets[0]["datasource"],
        "gridPos": {"w": width, "h": height},
        "targets": [each | {"refId": chr(ord("A") + n)} for n, each in enumerate(targets)],
    }


def stat(
    title: str, target: Json, colours: tuple[str, int, str] = ("green", 1, "orange"), width: int = 6
) -> Json:
    below, threshold, above = colours
    steps = [{"color": below, "value": None}, {"color": above, "value": threshold}]
    defaults = {"color": {"mode": "thresholds"}, "thresholds": {"mode": "absolute", "steps": steps}}
    return panel("stat", title, [target | {"instant": True, "range": False}], width, 4) | {
        "fieldConfig": {"defaults": defaults, "overrides": []},
        "options": {"reduceOptions": {"calcs": ["lastNotNull"]}, "graphMode": "none"},
    }


def graph(title: str, targets: list[Json], unit: str = "short", width: int = 8) -> Json:
    config = {"defaults": {"unit": unit, "min": 0}, "overrides": []}
    return panel("timeseries", title, targets, width, 8) | {"fieldConfig": config}


def table(title: str, target: Json, width: int = COLUMNS, about: str = "", height: int = 8) -> Json:
    return panel("table", title, [target], width, height) | {"description": about}


def chart(title: str, query: str, width: int = COLUMNS) -> Json:
    limit = {
        "custom.drawStyle": "line",
        "custom.lineInterpolation": "stepAfter",
        "custom.showPoints": "never",
        "color": _fixed("orange"),
    }
    flagged = {"custom.pointSize": 7, "color": _fixed("red")}
    config = {
        "defaults": {"color": _fixed("blue"), "custom": {"drawStyle": "points", "pointSize": 3}},
        "overrides": [
            _override(".* limit", limit),
            _override("usual .*", limit | {"color": _fixed("gray")}),
            _override("undated .*", {"color": _fixed("purple")}),
            _override("flagged", flagged),
        ],
    }
    return panel("timeseries", title, [sql("charted", query, form="time_series")], width, 8) | {
        "description": "The range's latest 2,000 live parts, 1,000 spread over the time before "
        "them, and its latest 1,000 flagged ones. A part is red if any chart flags it. A part "
        "with no time of measurement is purple, and stands where it arrived. Each has the limit "
        "that was applied to it. A source's usual range flags nothing.",
        "fieldConfig": config,
    }


def _fixed(colour: str) -> Json:
    return {"mode": "fixed", "fixedColor": colour}


def _override(fields: str, properties: Json) -> Json:
    return {
        "matcher": {"id": "byRegexp", "options": f"/^{fields}$/"},
        "properties": [{"id": name, "value": value} for name, value in properties.items()],
    }


def _text(*names: str) -> str:
    """Without the comments, in which Grafana would look for quotes and macros too."""
    files = [(HERE / "queries" / f"{name}.sql").read_text() for name in names]
    return "\n".join(line for line in "".join(files).splitlines() if not line.startswith("--"))


def rendered() -> dict[Path, str]:
    return {
        HERE / "dashboards" / f"{make.__name__}.json": json.dumps(make(), indent=2) + "\n"
        for make in (operations, quality)
    }


if __name__ == "__main__":
    for path, text in rendered().items():
        path.write_text(text)
