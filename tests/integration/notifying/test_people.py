"""E-mail, chat and escalation."""

import json
import logging
import ssl
from contextlib import ExitStack, closing
from datetime import timedelta

import pytest
from aiosmtpd.smtp import AuthResult
from sqlalchemy import select, update
from typer.testing import CliRunner

from tests.integration.harness import column, on_sqlite
from tests.integration.receivers import PRIVATE
from tests.integration.trainers import post
from tests.servers.mail import MailServer
from varisource_services.cli.main import app
from varisource_services.notifying import mailing, posting
from varisource_services.store import tables

HOME = "https://qc.plant.example"
ODD = "<!channel> [a](b) *é* &amp;\r\nBcc: x@y\r\n.\r\n"
A, B, C = (f"{each}@plant.example" for each in "abc")


@pytest.fixture
def mail_server():
    with ExitStack() as servers:
        yield lambda **options: servers.enter_context(closing(MailServer(**options)))


def minutes_pass(plant, minutes):
    times = tables.alarms.c.raised_at, tables.deliveries.c.due_at, tables.deliveries.c.created_at
    with plant.bead.database.write() as connection:
        for time in times:
            for row, was in connection.execute(select(time.table.c.id, time)).all():
                earlier = {time.name: was - timedelta(minutes=minutes)}
                connection.execute(update(time.table).filter_by(id=row).values(earlier))
    plant.deliver()


def trial(plant):
    plant.bead.http.post("/v1/webhooks/andon/trial").raise_for_status()
    plant.deliver()
    return plant.deliveries()[-1]["error"]


def test_an_alarm_and_its_closing_arrive_as_plain_e_mails_with_a_link(plant, mail_server):
    mail = mail_server()
    saved = plant.set(**mail.settings, workbench_url=f"{HOME}/")
    assert (saved["kind"], saved["secret"]) == ("email", None)
    alarm = plant.alarm()
    post(plant.bead, f"/alarms/{alarm}/close", cause=ODD, action="Cleared it.")
    plant.deliver()

    (to, raised), (_, closed) = mail.got
    assert to == [raised["To"]] == mail.settings["recipients"]
    assert raised["Subject"] == f"Alarm {alarm} on bead"
    assert closed["Subject"] == f"Alarm {alarm} on bead was closed"
    assert raised["Message-ID"] == f"<{plant.deliveries()[0]['message_id']}@plant.example>"
    lines = raised.get_content().splitlines()
    assert lines[0] == f"Alarm {alarm} on bead: No part has come."
    assert f"{HOME}/#/streams/bead/alarms/{alarm}" in lines
    assert (closed.get_content_type(), closed["Bcc"]) == ("text/plain", None)
    assert f"Cause: {' '.join(ODD.split())} Action: Cleared it." in closed.get_content()


@on_sqlite
def test_a_refused_recipient_is_named_and_the_others_get_it_once(plant, mail_server):
    mail = mail_server()
    plant.set(**mail.settings | {"recipients": [A, B, C]})
    mail.refusing = {B: 451, C: 550}
    plant.alarm()
    plant.deliver()
    [delivery] = plant.deliveries(state="pending")
    assert delivery["error"] == (
        f"The mail server refused {B} (451), {C} (550). It took the message for the others."
    )
    del mail.refusing[B]
    minutes_pass(plant, 1)
    assert column(plant.deliveries(), "state") == ["failed"]

    plant.set(url=None, recipients=[A, B, "d@plant.example"])
    plant.bead.http.post(f"/v1/webhooks/andon/deliveries/{delivery['id']}/redeliver")
    plant.deliver()
    assert [to for to, _ in mail.got] == [[A], [B], ["d@plant.example"]]
    assert column(plant.deliveries(), "state") == ["delivered"]


@on_sqlite
@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("scheme", ["smtps", "smtp+starttls"])
def test_a_password_goes_only_to_a_trusted_server_and_is_never_shown(
    plant, mail_server, pki, scheme, monkeypatch, caplog, capsys
):
    def check(_server, _session, _envelope, _mechanism, given):
        tried.append(given.password)
        return AuthResult(success=given.password == b"hush/1", handled=False)

    tried, tls = [], ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pki / "server.crt", pki / "server.key")
    secured = {"ssl_context" if scheme == "smtps" else "tls_context": tls}
    mail = mail_server(**secured, authenticator=check, auth_require_tls=False)
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.ERROR, "mail.log")  # the server's own
    caplog.handler.setLevel(logging.DEBUG)

    def sign_in(password, port=mail.port):
        plant.set(**mail.settings | {"url": f"{scheme}://qc:{password}@127.0.0.1:{port}"})
        return trial(plant)

    assert (sign_in("hush%2F1"), tried) == (posting.UNTRUSTED, [])
    trusting = ssl.create_default_context(cafile=pki / "ca.crt")
    monkeypatch.setattr(posting, "trusted", lambda: trusting)
    assert sign_in("hush") == "The mail server refused the user name or password (535)."
    in_clear = mail_server(authenticator=check, auth_require_tls=False)
    tried.clear()
    assert "Check its port and its kind of encryption" in sign_in("hush%2F1", in_clear.port)
    assert tried == in_clear.got == mail.got == []
    assert sign_in("hush%2F1") is None
    assert [message["Subject"] for _, message in mail.got] == ["A trial message from varisource"]
    shown = [plant.webhook(), plant.deliveries(), plant.bead.http.get("/v1/audit").json()]
    assert "hush" not in f"{shown}{caplog.text}{capsys.readouterr()}"


@on_sqlite
def test_a_mail_server_that_is_away_silent_or_refusing_is_told_apart(
    plant, mail_server, monkeypatch
):
    mail = mail_server()
    mail.refusing = {A: 550}
    plant.set(**mail.settings | {"recipients": [A]})
    assert trial(plant) == f"The mail server refused {A} (550)."
    assert PRIVATE not in str(plant.deliveries())
    monkeypatch.setattr(mailing, "TRY_SECONDS", 0.1)
    plant.set(url=plant.receiver.url.replace("http", "smtp"))  # which never greets
    assert trial(plant).startswith("The mail server did not finish within 0.1 seconds.")
    plant.receiver.close()
    assert trial(plant) == "No connection could be made to the mail server."


@on_sqlite
def test_slack_and_teams_get_the_words_as_plain_text_and_the_link_apart(plant):
    for kind in "slack", "teams":
        assert plant.set(kind, f"/{kind}", kind=kind, workbench_url=HOME)["secret"] is None
    alarm = plant.alarm()
    post(plant.bead, f"/alarms/{alarm}/close", cause=ODD, action="& " * 1000)
    plant.deliver()
    closed = {each.path: each.json for each in plant.receiver.got}
    link = f"{HOME}/#/streams/bead/alarms/{alarm}"

    *words, last = column(closed["/slack"]["blocks"], "text")
    assert last == {"type": "mrkdwn", "text": f"<{link}|Open in the workbench>"}
    assert all(each["type"] == "plain_text" and len(each["text"]) <= 3000 for each in words)
    card = closed["/teams"]["attachments"][0]["content"]
    [run] = card["body"][0]["inlines"]
    assert (run["type"], card["actions"][0]["url"]) == ("TextRun", link)
    assert "Cause: \uff1c!channel\uff1e [a](b) *é* &amp; Bcc" in run["text"]
    assert " ".join(column(words, "text")) == run["text"].replace("&", "&amp;")


def test_only_an_alarm_that_nobody_takes_up_escalates_once_to_each_level(plant):
    def told(path):
        return [each.json["text"] for each in plant.receiver.got if each.path == path]

    plant.set("engineer", "/15", escalate_after_minutes=15)
    plant.set("manager", "/60", escalate_after_minutes=60)
    taken, closed, ignored = plant.alarm("ended"), plant.alarm(), plant.alarm()
    minutes_pass(plant, 14)
    assert column(plant.deliveries("engineer"), "state") == ["scheduled"] * 3
    assert (plant.webhook("engineer")["pending"], plant.receiver.got) == (0, [])

    post(plant.bead, f"/alarms/{taken}/acknowledge")
    post(plant.bead, f"/alarms/{closed}/close", cause="Jam", action="Cleared it.")
    minutes_pass(plant, 2)
    minutes_pass(plant, 20)
    post(plant.bead, f"/alarms/{ignored}/acknowledge")
    minutes_pass(plant, 60)
    assert told("/15") == [
        f"Alarm {ignored} on bead was not acknowledged within 15 minutes: No part has come.",
        f"Alarm {ignored} on bead was acknowledged by admin: No part has come.",
    ]
    assert told("/60") == plant.deliveries("manager") == []
    entries = plant.bead.http.get("/v1/audit?action=alarm.escalated").json()["items"]
    assert column(entries, "detail") == [{"alarm": ignored, "to": "engineer"}]


@on_sqlite
def test_an_alarm_that_ended_unseen_escalates_and_says_that_it_is_over(plant):
    plant.set(escalate_after_minutes=1)
    alarm = plant.alarm("ended")
    with plant.bead.database.write() as connection:
        connection.execute(update(tables.alarms).values(ended_at=tables.now()))
    minutes_pass(plant, 600)
    assert [each.json["text"] for each in plant.receiver.got] == [
        f"Alarm {alarm} on bead was not acknowledged within 1 minute. It has ended by itself. "
        "It said: No part has come."
    ]


@on_sqlite
def test_settings_that_cannot_work_are_refused_and_change_nothing(plant):
    by_mail = {"url": "smtp://127.0.0.1:1", "sender": A, "recipients": [B]}
    plant.set(**by_mail)
    before = plant.webhook()
    for name, settings, named in [
        ("new", {"url": by_mail["url"]}, "sender: needed"),
        ("new", by_mail | {"kind": "slack"}, "url: must be http"),
        ("new", {"url": plant.receiver.url, "recipients": [A]}, "recipients: only"),
        ("andon", {"kind": "teams"}, "kind: "),
        ("andon", {"url": plant.receiver.url}, "url: must be smtp"),
        ("andon", {"url": "smtp://qc:hush@127.0.0.1:1"}, "password in clear"),
        ("andon", {"url": "smtps://qc:1/hush@127.0.0.1:1"}, "%2F"),
        ("andon", {"recipients": None}, "recipients: needed"),
        ("andon", {"recipients": [f"{A}\n"]}, "recipients[0]: "),
        ("andon", {"recipients": [A] * 51}, "at most 50"),
        ("andon", {"workbench_url": f"{HOME}|a>"}, "workbench_url: "),
        ("andon", {"escalate_after_minutes": 0}, "escalate_after_minutes: "),
    ]:
        reply = plant.bead.http.put(f"/v1/webhooks/{name}", json=settings)
        assert reply.is_client_error and named in reply.text and "hush" not in reply.text
    assert plant.bead.http.get("/v1/webhooks").json()["items"] == [before]


def test_the_command_line_sets_lists_and_deletes(tmp_path):
    def run(*words, given=None):
        command = ["webhooks", *words, "--data-dir", str(tmp_path)]
        return CliRunner().invoke(app, command, given, catch_exceptions=False).stdout

    settings = {"url": "smtps://qc:hush@127.0.0.1:1", "sender": A, "recipients": [B]}
    assert run("set", "quality", "-", given=json.dumps(settings)) == ""
    assert json.loads(run("list"))["receiver"] == "smtps://127.0.0.1:1"
    run("delete", "quality")
    assert run("list") == ""
