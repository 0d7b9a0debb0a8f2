"""What Grafana does with a dashboard's queries, and the role that it runs them as."""

import json
import re
from datetime import UTC, datetime

import psycopg
from psycopg.rows import dict_row

from tests.deploy.tools import DEPLOY, ODD_PASSWORD, attempt
from tests.servers.postgres import find_programs

DASHBOARDS = {
    path.stem: json.loads(path.read_text())
    for path in sorted((DEPLOY / "grafana" / "dashboards").glob("*.json"))
}
ALWAYS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC))


def queries(key):
    """Every query of one language, `expr` or `rawSql`, by where it stands."""
    found = {}
    for dashboard in DASHBOARDS.values():
        for panel in dashboard["panels"]:
            for n, target in enumerate(panel["targets"]):
                found[panel["title"] + "'" * n] = target.get(key)
        for marks in dashboard.get("annotations", {}).get("list", []):
            found[f"marks: {marks['name']}"] = marks["target"].get(key)
        for variable in dashboard.get("templating", {}).get("list", []):
            found[f"variable: {variable['name']}"] = key == "rawSql" and variable["query"]
    return {place: query for place, query in found.items() if query}


def expand(sql, span=ALWAYS, **variables):
    """Only the one macro and the one quoting that are known here; anything else is an error."""
    assert "$" not in re.sub(r"\$__timeFilter\([\w.]+\)|\$\{\w+:sqlstring\}", "", sql), sql
    since, until = (f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in span)
    sql = re.sub(r"\$__timeFilter\(([\w.]+)\)", rf"\1 BETWEEN '{since}' AND '{until}'", sql)

    def quoted(match):
        given = variables[match[1]]
        values = given if isinstance(given, list) else [given]
        return ",".join("'" + str(value).replace("'", "''") + "'" for value in values)

    return re.sub(r"\$\{(\w+):sqlstring\}", quoted, sql)


def set_up_reader(url, password=ODD_PASSWORD, **variables):
    script = DEPLOY / "postgres" / "reader.sql"
    psql = (find_programs() / "initdb").resolve().with_name("psql")
    return attempt(
        psql, "--no-psqlrc", "--file", script, url, READER_PASSWORD=password, **variables
    )


def as_reader(postgres, database="postgres", password=ODD_PASSWORD):
    return psycopg.connect(
        host="127.0.0.1",
        port=postgres.port,
        dbname=database,
        user="varisource_reader",
        password=password,
        autocommit=True,
        row_factory=dict_row,
    )
