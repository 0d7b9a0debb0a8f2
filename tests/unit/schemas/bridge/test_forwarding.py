import json
import math
import threading
from contextlib import closing, contextmanager

import pytest

from varisource_schemas.bridge.forwarding import LATE, Answer, Forwarder, Ticket
from varisource_schemas.bridge.spool import Spool
from varisource_schemas.client import ClientError
from varisource_schemas.scans import Outcome
from varisource_schemas.sizes import MAX_BODY_BYTES


class Service:
    """It raises whatever `refusal` makes of a request's part ids."""

    def __init__(self, refusal=lambda _: None):
        self.stored, self._refusal = [], refusal

    def post(self, count, media_type, body):
        ids = [scan["part_id"] for scan in json.loads(body)["scans"]]
        if error := self._refusal(ids):
            raise error
        self.stored += ids
        return [Outcome(status="waiting", part_id=each) for each in ids]


@pytest.fixture
def spool(tmp_path):
    with closing(Spool(tmp_path, "weld", megabytes=1)) as spool:
        yield spool


@contextmanager
def forwarding(service, spool, *part_ids):
    stopping = threading.Event()
    forwarder = Forwarder(service, spool, stopping)
    scans = [json.dumps({"part_id": each}).encode() for each in part_ids]
    tickets = [forwarder.submit(scan, math.inf) for scan in scans]
    thread = threading.Thread(target=forwarder.run)
    thread.start()
    try:
        yield [ticket.judged.result(240) for ticket in tickets]
    finally:
        stopping.set()
        forwarder.wake()
        thread.join()


def test_a_pass_that_is_there_but_overdue_is_none():
    on_time, overdue = Ticket(math.inf), Ticket(-math.inf)
    assert on_time.answer() is None
    for ticket in (on_time, overdue):
        ticket.judged.set_result(Answer("pass"))
    assert (on_time.answer(), overdue.answer()) == (Answer("pass"), LATE)


def test_a_message_that_a_proxy_refuses_is_kept_and_holds_up_no_other(spool, tmp_path):
    service = Service(lambda ids: "large" in ids and ClientError("Too large.", status=413))
    with forwarding(service, spool, "a", "large", "b") as answers:
        assert answers[1] == Answer("none", ("Too large.",))
    assert (service.stored, spool.count) == (["a", "b"], 0)
    assert [each.read_text() for each in tmp_path.glob("*.refused")] == ['{"part_id": "large"}']


def test_nothing_is_set_aside_while_every_request_is_refused(spool, tmp_path):
    refusals = iter([None, *[ClientError("No.", temporary=True, status=400)] * 2])
    service = Service(lambda _: next(refusals, None))
    with forwarding(service, spool, "a"):
        assert (service.stored, list(tmp_path.glob("*.refused"))) == (["a"], [])


def test_a_message_over_the_limit_is_kept_without_being_sent(spool, tmp_path):
    message = b" " * MAX_BODY_BYTES
    answer = Forwarder(None, spool, threading.Event()).submit(message, math.inf).answer()
    assert (answer.verdict, spool.count) == ("none", 0)
    assert [each.read_bytes() == message for each in tmp_path.glob("*.refused")] == [True]


def test_a_full_spool_takes_no_more_and_drops_nothing(spool):
    messages = {spool.add(message := bytes([n]) * 400_000): message for n in range(2)}
    with pytest.raises(ClientError, match="is full"):
        spool.add(bytes(400_000))
    assert spool.oldest() == messages
    spool.remove_through(min(messages))
    assert spool.add(bytes(400_000)) > max(messages) and spool.count == 2


def test_two_bridges_cannot_share_a_spool(spool, tmp_path):
    spool.close()
    with closing(Spool(tmp_path, "weld", 1)), pytest.raises(ClientError, match="is in use"):
        Spool(tmp_path, "weld", 1)
