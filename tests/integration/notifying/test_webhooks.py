import logging
from base64 import b64encode
from contextlib import closing
from datetime import datetime

from sqlalchemy import update

from tests.integration.harness import PATH, column, messages, on_sqlite
from tests.integration.receivers import PRIVATE, Receiver
from tests.integration.trainers import audit_log, post
from varisource_services.notifying import courier, posting
from varisource_services.store import deliveries, tables, webhooks


@on_sqlite
def test_messages_that_wait_as_their_stream_is_archived_are_still_sent(plant):
    plant.set()
    plant.alarm("ended")
    post(plant.bead, "/archive")
    plant.deliver()
    assert column(plant.deliveries(), "state") == ["delivered"] * 2


def test_an_alarm_reaches_the_webhooks_that_want_it_signed_and_in_order(plant):
    secret = plant.set(streams=["bead"])["secret"]
    plant.set("elsewhere", streams=["rib"])
    alarm = plant.alarm()
    post(plant.bead, f"/alarms/{alarm}/acknowledge")
    post(plant.bead, f"/alarms/{alarm}/close", cause="<!channel>\nJam", action="Cleared it.")
    plant.deliver()

    assert all(each.is_signed_with(secret) for each in plant.receiver.got)
    bodies = [each.json for each in plant.receiver.got]
    assert column(bodies, "type") == ["alarm.raised", "alarm.acknowledged", "alarm.closed"]
    assert bodies[0]["text"] == f"Alarm {alarm} on bead: No part has come."
    assert bodies[2]["text"].endswith("Cause: \uff1c!channel\uff1e Jam. Action: Cleared it.")
    assert [bodies[2]["data"]] == plant.bead.items("/alarms")
    listed = plant.deliveries()
    assert column(listed, "message_id") == [e.headers["webhook-id"] for e in plant.receiver.got]
    assert {(e["state"], e["stream"], e["alarm"]) for e in listed} == {("delivered", "bead", alarm)}
    assert plant.deliveries("elsewhere") == []


@on_sqlite
def test_a_shift_on_the_line_ends_as_a_message(plant, trained):
    plant.set()
    trained.send([scan | {"z": [z + 1 for z in scan["z"]]} for scan in messages(60, 90)])
    [alarm] = trained.items("/alarms")
    plant.deliver()
    assert [each.json["text"] for each in plant.receiver.got] == [
        f"Alarm {alarm['id']} on bead: {alarm['sentence']}"
    ]


def test_a_retry_has_the_same_id_and_body_and_holds_up_only_its_own_alarm(plant):
    plant.set()
    plant.receiver.status = 503
    first = plant.alarm("ended")
    plant.deliver()
    raised, ended = plant.deliveries(state="pending")
    assert (raised["tries"], raised["error"]) == (1, "The receiver answered 503.")
    assert ended["tries"] == 0

    plant.receiver.status = 200
    plant.bead.http.post(f"{PATH}/alarms/{first}/acknowledge").raise_for_status()
    second = plant.alarm()
    plant.deliver()
    plant.a_day_passes()
    plant.deliver()
    got = plant.receiver.got
    assert [(each.json["data"]["id"], each.json["type"][6:]) for each in got[1:]] == [
        (second, "raised"),
        (first, "raised"),
        (first, "ended"),
        (first, "acknowledged"),
    ]
    assert (got[2].body, got[2].headers["webhook-id"]) == (got[0].body, raised["message_id"])
    assert set(column(plant.deliveries(), "error")) == {None}


def test_a_delivery_is_given_up_in_the_end_and_can_be_sent_again(plant, monkeypatch):
    monkeypatch.setattr(courier, "WAITS", courier.WAITS[:2])
    plant.set()
    plant.receiver.status, http = 500, plant.bead.http
    plant.alarm()
    for _ in range(4):
        plant.deliver()
        plant.a_day_passes()
    [failed] = plant.deliveries(state="failed")
    assert (failed["tries"], failed["next_try_at"], len(plant.receiver.got)) == (3, None, 3)
    assert http.get("/v1/webhooks/andon").json()["failed"] == 1

    plant.receiver.status = 204
    again = f"/v1/webhooks/andon/deliveries/{failed['id']}/redeliver"
    assert [http.post(again).status_code for _ in range(2)] == [202, 409]
    plant.deliver()
    assert column(plant.deliveries(), "state") == ["delivered"]
    assert len({(each.body, each.headers["webhook-id"]) for each in plant.receiver.got}) == 1


def test_a_receiver_that_is_gone_gets_nothing_until_its_webhook_is_resumed(plant):
    plant.set()
    plant.receiver.status, http = 410, plant.bead.http
    raised = [plant.alarm(), plant.alarm()]
    for _ in range(2):
        plant.deliver()
        plant.a_day_passes()
    raised.append(plant.alarm())
    plant.deliver()
    assert len(plant.receiver.got) == 1
    assert plant.webhook()["stopped_at"] and plant.webhook()["pending"] == 3
    assert column(plant.deliveries(), "next_try_at") == [None] * 3

    plant.receiver.status = 200
    http.post("/v1/webhooks/andon/trial").raise_for_status()
    plant.deliver()
    assert [each.json["type"] for each in plant.receiver.got[1:]] == ["webhook.trial"]
    assert http.post("/v1/webhooks/andon/resume").json()["stopped_at"] is None
    plant.deliver()
    assert [each.json["data"]["id"] for each in plant.receiver.got[2:]] == raised
    actions = column(audit_log(plant.bead.database), "action")
    assert actions[-3:] == ["webhook.stopped", "webhook.tried", "webhook.resumed"]


def test_what_an_earlier_receiver_answers_late_does_not_stop_the_new_one(plant):
    plant.set()
    plant.alarm()
    with plant.bead.database.write() as connection:
        held = deliveries.claim(connection, "andon")
    plant.set(path="/new")
    with plant.bead.database.write() as connection:
        webhooks.stop(connection, "tester", held)
    assert plant.webhook()["stopped_at"] is None


def test_retry_after_holds_back_all_of_a_webhooks_messages_until_then(plant):
    plant.set()
    plant.receiver.status, plant.receiver.retry_after = 429, "3600"
    raised = [plant.alarm(), plant.alarm()]
    for _ in range(2):
        plant.deliver()
        plant.a_day_passes()  # for the messages, but not for the receiver's hour
    assert len(plant.receiver.got) == 1
    until = plant.webhook()["not_before"]
    assert 3500 < (datetime.fromisoformat(until) - tables.now()).total_seconds() <= 3600
    assert column(plant.deliveries(), "next_try_at") == [until] * 2

    plant.receiver.status = 200
    with plant.bead.database.write() as connection:
        connection.execute(update(tables.webhooks).values(not_before=tables.now()))
    plant.deliver()
    assert [each.json["data"]["id"] for each in plant.receiver.got[1:]] == raised
    assert plant.webhook()["not_before"] is None


def test_deliveries_are_bounded_and_none_that_is_owed_goes_unseen(plant, monkeypatch):
    monkeypatch.setattr(deliveries, "KEPT", {"pending": 3, "failed": 2, "delivered": 1})
    plant.set()
    arrived = [plant.alarm() for _ in range(3)]
    plant.deliver()
    plant.receiver.status = 410
    owed = [plant.alarm() for _ in range(6)]
    plant.deliver()
    assert column(plant.deliveries(state="delivered"), "alarm") == arrived[-1:]
    assert column(plant.deliveries(state="pending"), "alarm") == owed[3:]
    assert column(plant.deliveries(state="failed"), "error") == [deliveries.CROWDED_OUT] * 3
    plant.deliver()
    assert column(plant.deliveries(state="failed"), "alarm") == owed[1:3]
    log = [e["detail"] for e in audit_log(plant.bead.database) if "pruned" in e["action"]]
    assert [(each["given_up"], each["failed_removed"]) for each in log] == [(3, 0), (0, 1)]


def test_a_webhook_keeps_its_streams_until_they_are_reset_or_deleted(plant):
    plant.set(streams=["bead"])
    plant.set("two", streams=["bead", "rib"])
    plant.set("all", streams=["bead"])
    assert plant.set()["streams"] == ["bead"]
    assert plant.set("all", streams=None)["streams"] is None
    post(plant.bead, "/archive")
    plant.bead.http.delete(PATH, params={"confirm": "bead"}).raise_for_status()
    plant.bead.set_up().raise_for_status()
    plant.alarm()
    found = [plant.webhook(name) for name in ("andon", "two", "all")]
    assert [(each["streams"], each["pending"]) for each in found] == [
        ([], 0),
        (["rib"], 0),
        (None, 1),
    ]


def test_couriers_that_share_a_database_send_each_message_once_and_in_order(plant, monkeypatch):
    monkeypatch.setattr(courier, "PATIENCE_SECONDS", 0)
    plant.set()
    raised = [plant.alarm("ended") for _ in range(5)]
    couriers = [plant.courier() for _ in range(3)]
    for each in couriers:
        each.deliver_due()
    for each in couriers:
        each.wait()
    bodies = [each.json for each in plant.receiver.got]
    for alarm in raised:
        its_own = [body["type"] for body in bodies if body["data"]["id"] == alarm]
        assert its_own == ["alarm.raised", "alarm.ended"]


def test_a_delivery_outlives_its_courier_which_then_has_no_say(plant):
    plant.set()
    plant.alarm()
    with plant.bead.database.write() as connection:
        held = deliveries.claim(connection, "andon")
    plant.deliver()
    assert plant.receiver.got == []
    plant.a_day_passes()
    plant.deliver()
    with plant.bead.database.write() as connection:
        assert not deliveries.fix_body(connection, held, "{}")
        deliveries.fail(connection, held, "late", None)
    assert (column(plant.deliveries(), "state"), len(plant.receiver.got)) == (["delivered"], 1)


@on_sqlite
def test_a_receiver_that_hangs_holds_up_neither_another_nor_the_caller(plant, monkeypatch):
    monkeypatch.setattr(courier, "PATIENCE_SECONDS", 0.05)
    plant.set("a-slow-one", "/slow")
    plant.set()
    plant.alarm("ended")
    own, delivered = plant.courier(), 0
    while delivered < 2:
        delivered += own.deliver_due()
    assert column(plant.deliveries(), "state") == ["delivered"] * 2
    slow = plant.deliveries("a-slow-one")
    assert [(each["state"], each["error"]) for each in slow] == [("pending", None)] * 2
    plant.receiver.released.set()
    own.wait()
    assert own.deliver_due() == 2


@on_sqlite
def test_a_trial_says_how_a_receiver_misbehaves_and_repeats_nothing_of_it(plant, monkeypatch):
    def tried(path, **settings):
        plant.set(path=path, **settings)
        trial = plant.bead.http.post("/v1/webhooks/andon/trial").json()
        plant.deliver()
        ended = plant.bead.http.get(f"/v1/webhooks/andon/deliveries/{trial['id']}").json()
        assert ended["state"] == ("failed" if ended["error"] else "delivered")
        return ended["error"]

    assert tried("/endless") is None
    assert plant.receiver.got[0].json["type"] == "webhook.trial"
    assert tried("/garbage") == "The receiver closed the connection, or did not answer in HTTP."
    plant.receiver.status = 307
    assert "redirects are not followed" in tried("/in")
    assert "/moved" not in [each.path for each in plant.receiver.got]
    monkeypatch.setattr(posting, "TRY_SECONDS", 0.3)
    assert tried("/drip") == "The receiver did not answer within 0.3 seconds."
    monkeypatch.undo()
    with closing(Receiver()) as deaf:
        deaf.shutdown()
        deaf.socket.shutdown(2)  # it keeps its port, and takes no connection
        assert tried("", url=deaf.url) == "No connection could be made to the receiver."


@on_sqlite
def test_secrets_are_shown_once_and_reach_no_log(plant, capfd, caplog):
    caplog.set_level(logging.DEBUG)
    http, plant.receiver.status = plant.bead.http, 401
    url = plant.receiver.url.replace("//", "//ada:hush%40one@") + "/hush-two?key=hush-three"
    first = plant.set(url=url)["secret"]
    assert plant.set(url=url, streams=["bead"])["secret"] is None
    second = plant.set(url=url, new_secret=True)["secret"]
    plant.alarm()
    plant.deliver()
    [got] = plant.receiver.got
    assert got.is_signed_with(second) and not got.is_signed_with(first)
    assert got.path == "/hush-two?key=hush-three"
    assert got.headers["authorization"] == f"Basic {b64encode(b'ada:hush@one').decode()}"

    listed = http.get("/v1/webhooks").json()["items"]
    assert column(listed, "receiver") == [plant.receiver.url]
    bad = [http.put("/v1/webhooks/b", json={"url": each}) for each in (f"x{url}", url * 99)]
    assert [reply.status_code for reply in bad] == [422, 422]
    seen = [listed, plant.deliveries(), audit_log(plant.bead.database), *(r.text for r in bad)]
    everything = str([*seen, capfd.readouterr(), caplog.text])
    assert [word for word in ("hush", first, second) if word in everything] == []
    assert PRIVATE not in str(seen)


def test_a_deleted_webhook_gets_nothing_more(plant):
    plant.set()
    plant.alarm()
    assert [plant.bead.http.delete("/v1/webhooks/andon").status_code for _ in "ab"] == [204, 404]
    plant.deliver()
    assert plant.receiver.got == []
    actions = column(audit_log(plant.bead.database), "action")
    assert actions[-2:] == ["webhook.created", "webhook.deleted"]


def test_a_put_keeps_the_url_and_a_second_creator_is_refused(http):
    def put(body, **query):
        return http.put("/v1/webhooks/andon", json=body, params=query)

    assert put({"streams": ["bead"]}).status_code == 422
    assert put({"url": "http://127.0.0.1:1/a"}, based_on=0).status_code == 201
    assert put({"url": "http://127.0.0.1:2/b"}, based_on=0).status_code == 409
    changed = put({"streams": ["bead"], "new_secret": True}).json()
    assert (changed["receiver"], changed["streams"]) == ("http://127.0.0.1:1", ["bead"])
    assert changed["secret"]
