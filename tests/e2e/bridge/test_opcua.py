import re
from contextlib import closing
from pathlib import Path

import pytest

from tests.e2e.bridge.plant import TOO_HIGH, Bridge, opcua, openssl
from tests.e2e.processes import eventually
from tests.integration.alarming import GOOD, fitted
from tests.integration.harness import HEIGHTS, column
from tests.servers.mail import MailServer
from tests.servers.plc import ROOM, running_plc
from varisource_schemas.client import HttpSender
from varisource_schemas.wire import decode

MANUAL = Path(__file__).parents[3] / "docs" / "guide" / "connecting-a-line.md"
PASSWORD = "s3cret-0f-the-bridge"
SHIFT = 3 * GOOD.std(axis=0)


@pytest.fixture(scope="module")
def one_plc():
    with running_plc() as plc:
        yield plc


@pytest.fixture
def plc(one_plc):
    for name, value in {"Trigger": 0, "Done": 0, "Verdict": 0, "Ready": False}.items():
        one_plc[name] = value
    one_plc.writes.clear()
    return one_plc


def test_a_trigger_gets_its_verdict_and_then_its_number(plant, trained, plc, tmp_path):
    with Bridge(tmp_path, plant, trained, opcua(plc)) as bridge:
        bridge.until(lambda: plc["Ready"] and plc["Heartbeat"])
        assert plc.measure("good \0\0", HEIGHTS[100], Cavity=3) == "pass"
        assert plc.measure("high", TOO_HIGH) == "fail"
        assert plc.measure("no cavity", HEIGHTS[101], Cavity=None) == "none"
        assert plc.measure("too long", HEIGHTS[102], Points=ROOM + 1) == "none"
        assert plc.measure("no curve", HEIGHTS[103], Z=None) == "none"
        assert plc.measure("", HEIGHTS[104]) == "none"
        assert plc.measure("again", HEIGHTS[105]) == "pass"
        plc["Trigger"] = 0
        assert plc.verdict() == "none"
        bridge.process.terminate()
        assert bridge.exit_code() == 0
    assert not plc["Ready"]
    assert [name for name, _ in plc.writes if name in ("Verdict", "Done")] == [
        "Verdict",
        "Done",
    ] * 8
    stamps = {(each.SourceTimestamp, each.ServerTimestamp) for _, each in plc.writes}
    assert stamps == {(None, None)}
    assert plant.part_ids(trained)[-4:] == ["good", "high", "no cavity", "again"]
    [good] = [part for part in plant.items(trained, "parts") if part["part_id"] == "good"]
    assert good["tags"] == {"cavity": 3, "oil": 40.1} and good["measured_at"]
    rejected = column(plant.items(trained, "rejections"), "part_id")
    assert sorted(rejected, key=str) == [None, "no curve", "too long"]


def test_channels_are_cut_to_their_points(plant, plc, tmp_path):
    stream = plant.new_stream()
    force = 'z = "ns=2;s=Z", x = "ns=2;s=Travel", points = "ns=2;s=Points", unit = "kN"'
    curves = f'channels.force = {{{force}}}\nchannels.travel = {{z = "ns=2;s=Travel"}}'
    with Bridge(tmp_path, plant, stream, opcua(plc, curves=curves)) as bridge:
        bridge.until(lambda: plc["Ready"])
        assert plc.measure("P88", [0.5, 4.3, 2], Travel=[0.0, 1.5, 2.0, 9.0]) == "none"
    stored = decode(plant.http.get(f"/streams/{stream}/scans/1/message").content).channels
    force = stored["force"]
    assert (list(force.z), list(force.x), force.unit) == ([0.5, 4.3, 2], [0, 1.5, 2], "kN")
    assert list(stored["travel"].z) == [0, 1.5, 2, 9]


def test_no_scan_is_lost_or_doubled_and_none_passes_late(plant, trained, plc, tmp_path):
    before, spool = len(plant.part_ids(trained)), tmp_path / "spool" / f"{trained}.db-wal"
    with Bridge(tmp_path, plant, trained, opcua(plc)) as bridge:
        bridge.until(lambda: plc["Ready"])
        plant.kill()
        bridge.until(lambda: not plc["Ready"])
        plc.trigger("unanswered", HEIGHTS[200])
        bridge.until(lambda: b"unanswered" in spool.read_bytes())
        beat = plc["Heartbeat"]
        bridge.until(lambda: plc["Heartbeat"] != beat)  # so that write has been committed
        bridge.restart(deadline=0.2)
        assert plc.verdict() == "none"
        assert plc.measure("in the outage", HEIGHTS[201]) == "none"
        bridge.kill()

        plant.start()
        plc.trigger("with no bridge", HEIGHTS[202])
        bridge.restart()
        assert plc.verdict() == "none"
        bridge.until(lambda: plc["Ready"])
        plc.cut_connections()
        bridge.until(lambda: bridge.log.count("Connected to the PLC") > 1)
        assert plc.measure("after it all", HEIGHTS[203]) == "pass"
    expected = ["unanswered", "in the outage", "with no bridge", "after it all"]
    assert plant.part_ids(trained)[before:] == expected


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ({"part_id": "PartID"}, "The PLC has no variable ns=2;s=PartID."),
        ({"verdict": "Points"}, "The PLC doesn't let ns=2;s=Points be written."),
        ({"trigger": "Ready"}, "ns=2;s=Ready is a Boolean. It must be an integer."),
    ],
)
def test_a_wrong_node_is_named_at_the_start(plant, trained, plc, tmp_path, mistake, said):
    assert Bridge(tmp_path, plant, trained, opcua(plc, **mistake)).refusal() == f"error: {said}"
    assert plc.writes == []


def test_a_secure_session_needs_the_login_and_the_plcs_own_certificate(plant, trained, tmp_path):
    [make] = re.findall(r"^openssl (.*?)\n```", MANUAL.read_text(), re.MULTILINE | re.DOTALL)
    make = make.replace("\\\n", "")
    openssl(tmp_path, make, make.replace("bridge", "plc"))
    own = 'username = "bridge"\ncertificate_file = "bridge.crt"\nkey_file = "bridge.key"\n'
    with running_plc((tmp_path / "plc.crt", tmp_path / "plc.key"), ("bridge", PASSWORD)) as plc:

        def bridge(server, password=PASSWORD):
            door = opcua(plc, f'{own}server_certificate_file = "{server}"')
            return Bridge(tmp_path, plant, trained, door, opcua_password=password)

        assert "BadUserAccessDenied" in bridge("plc.crt", "wrong").refusal()
        with bridge("bridge.crt") as misled:
            misled.says("that server_certificate_file is the PLC's")
        assert plc.writes == []
        with bridge("plc.crt") as running:
            eventually(lambda: plc["Ready"])
            assert plc.measure("secure", HEIGHTS[300]) == "pass"
    assert PASSWORD not in running.log


def test_from_a_plc_to_a_fail_an_alarm_an_e_mail_held_parts_and_their_release(plant, plc, tmp_path):
    stream = plant.new_stream()
    path = f"/streams/{stream}"
    model = plant.http.post(f"{path}/models", content=fitted().to_bytes()).json()["id"]
    plant.call("POST", f"{path}/models/{model}/promote")
    plant.call("PUT", f"{path}/specifications/peak", {"quantity": "peak_height", "high": 3.5})
    with (
        closing(MailServer()) as mail,
        Bridge(tmp_path, plant, stream, opcua(plc)) as bridge,
        HttpSender(plant.url, plant.line_token(stream), stream) as packing,
    ):
        plant.call("PUT", "/webhooks/quality", mail.settings | {"streams": [stream]})
        bridge.until(lambda: plc["Ready"])
        good, shifted = [f"G{n}" for n in range(30)], [f"S{n}" for n in range(10)]
        assert set(map(plc.measure, good, GOOD)) == {"pass"}
        assert plant.items(stream, "alarms") == mail.got == []

        # The process shifts. Its parts stay within the limit, but for the last.
        assert set(map(plc.measure, shifted, GOOD[30:] + SHIFT)) == {"pass"}
        assert plc.measure("too high", GOOD[40] + 4 * SHIFT) == "fail"
        [alarm] = column(plant.items(stream, "alarms"), "id")
        [(to, e_mail)] = bridge.until(lambda: mail.got)
        assert to == mail.settings["recipients"]
        assert e_mail["Subject"] == f"Alarm {alarm} on {stream}"

        def decide(action, **which):
            decision = {"action": action, "alarm": alarm, "reason": "Gauged.", **which}
            plant.call("POST", f"{path}/decisions", decision)

        def states():
            found = map(packing.part_state, [good[0], shifted[0], "next", "too high"])
            return [(each.state, each.may_pass) for each in found]

        decide("hold")
        assert plc.measure("next", GOOD[41] + SHIFT) == "pass"
        held = column(plant.items(stream, "held-parts"), "part_id")
        assert {*shifted, "too high", "next"} <= set(held)
        assert states() == [("clear", True), *[("held", False)] * 3]

        plant.call("POST", f"{path}/alarms/{alarm}/close", {"cause": "Wear.", "action": "Mended."})
        decide("scrap", only={"verdict": "fail"})
        decide("release")
        assert plant.items(stream, "held-parts") == []
        assert states() == [("clear", True), *[("released", True)] * 2, ("scrapped", False)]
