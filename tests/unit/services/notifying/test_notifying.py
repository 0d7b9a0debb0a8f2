"""Nothing here opens a connection."""

import socket
from datetime import datetime, timedelta
from ipaddress import ip_address
from unittest.mock import Mock

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from varisource_services.errors import ServiceError
from varisource_services.notifying import addresses, courier, mailing, posting, signing
from varisource_services.notifying.addresses import DeliveryError
from varisource_services.notifying.posting import pause_asked
from varisource_services.store import webhooks


@pytest.fixture
def network(monkeypatch):
    """Names resolve to `network.found`, and requests end up in `network.requests`."""

    class Network:
        def __init__(self):
            self.found, self.requests, self.down = [], [], set()

    fake = Network()

    async def handle(_, request):
        fake.requests.append(request)
        if request.url.host in fake.down:
            raise httpx.ConnectError("refused")
        return httpx.Response(204)

    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [((a, 0),) for a in fake.found])
    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", handle)
    return fake


def test_the_signature_is_that_of_the_standards_test_vector():
    secret, message = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek"
    assert signing.signed_headers(secret, message, 1614265330, b'{"test": 2432232314}') == {
        "webhook-id": message,
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }


def test_the_waits_grow_and_fill_about_a_day():
    assert list(courier.WAITS) == sorted(set(courier.WAITS))
    assert timedelta(hours=23) < sum(courier.WAITS, timedelta()) < timedelta(hours=26)


@pytest.mark.parametrize(
    ("kind", "examples"),
    [
        (
            "a link-local",
            "169.254.7.7 fe80::1 ::ffff:169.254.7.7 64:ff9b::a9fe:707 2002:a9fe:707::",
        ),
        ("an unspecified", "0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0"),
        ("a multicast", "224.0.0.1 ff02::1"),
        (None, "127.0.0.1 ::1 10.1.2.3 192.168.0.9 fd12::1 203.0.113.5"),
    ],
)
def test_only_addresses_that_no_receiver_has_are_refused(kind, examples):
    assert {addresses.refusal(ip_address(each)) for each in examples.split()} == {kind}


@pytest.mark.parametrize(
    "start",
    [
        *("ftp://host", "file://", "host", "http://", "http://host:0", "http://host:70000"),
        *(
            "http://ho st",
            "http://169.254.7.7",
            "http://[fe80::1]",
            "http://0xA9FE0707",
            "http://0",
            "mailto://host",
            "slack://host",
        ),
    ],
)
def test_a_url_that_cannot_be_used_is_refused_without_being_repeated(start):
    with pytest.raises(ServiceError, match=r"^url: ") as refusal:
        addresses.check(f"{start}/hush")
    assert "hush" not in str(refusal.value)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(["http://", "https://u:p@", "http://[", "http://xn--", "smtps://u:", ""]),
    st.text(),
)
def test_any_url_is_refused_or_has_an_origin_without_its_secrets(start, rest):
    try:
        addresses.check(start + rest)
    except ServiceError:
        return
    shown = httpx.URL(webhooks.origin(start + rest))
    assert (shown.userinfo, shown.raw_path) == (b"", b"/")


def test_a_name_with_one_refused_address_gets_no_request(network):
    network.found = ["10.0.0.8", "169.254.7.7"]
    with pytest.raises(DeliveryError, match="resolves to a link-local address"):
        posting.post("http://andon.example/in", {}, b"{}")
    assert network.requests == []


def test_a_mail_server_has_the_same_guard_and_is_reached_at_the_checked_address(
    network, monkeypatch
):
    connect = Mock(side_effect=ConnectionRefusedError)
    monkeypatch.setattr(socket, "create_connection", connect)
    held = Mock(recipients=["a@b"], reached=None, sender="c@d", key="k", created_at=datetime.now())
    for network.found, cause in [
        (["10.0.0.8", "fe80::1"], "link-local"),
        (["10.0.0.8"], "No conn"),
    ]:
        with pytest.raises(DeliveryError, match=cause):
            mailing.send("smtps://mail.example", held, b'{"subject": "", "text": ""}')
    assert [call.args[0] for call in connect.call_args_list] == [("10.0.0.8", 465)]
    network.found = ["fe80::1"]
    with pytest.raises(ServiceError, match="link-local"):
        addresses.check("smtp://[fe80::1]")


def test_the_request_goes_to_a_checked_address_under_the_receivers_name(network):
    network.found, network.down = ["fd12::8", "10.0.0.8"], {"fd12::8"}
    posting.post("https://andon.example:8443/in?key=1", {}, b"{}")
    first, second = network.requests
    assert (first.url.host, second.url) == ("fd12::8", "https://10.0.0.8:8443/in?key=1")
    assert second.headers["host"] == "andon.example:8443"
    assert second.extensions["sni_hostname"] == "andon.example"


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [
        ("120", 120),
        ("Sun, 06 Nov 1994 08:51:37 GMT", 120),
        ("Sunday, 06-Nov-94 08:51:37 GMT", 120),
        ("Sun Nov  6 08:51:37 1994", 120),
        ("9" * 5000, 86_400),
        *((text, None) for text in ("", "0", "-5", "soon", "nan", "Sun, 06 Nov 1994 08:00:00 GMT")),
    ],
    ids=lambda value: str(value)[:30],
)
def test_retry_after_is_read_in_each_of_its_forms_by_the_receivers_clock(asked, seconds):
    headers = httpx.Headers({"Retry-After": asked, "Date": "Sun, 06 Nov 1994 08:49:37 GMT"})
    pause = pause_asked(headers)
    assert (pause and pause.total_seconds()) == seconds
