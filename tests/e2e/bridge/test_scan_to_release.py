"""The whole way, with every part of it real but the PLC."""

from contextlib import closing

from tests.e2e.bridge.plant import Bridge, opcua
from tests.integration.alarming import GOOD, fitted
from tests.integration.harness import column
from tests.servers.mail import MailServer
from tests.servers.plc import running_plc
from varisource_schemas.client import HttpSender

SHIFT = 3 * GOOD.std(axis=0)
LIMIT = 3.5


def test_from_a_plc_to_a_fail_an_alarm_an_e_mail_held_parts_and_their_release(plant, tmp_path):
    stream = plant.new_stream()
    path = f"/streams/{stream}"
    model = plant.http.post(f"{path}/models", content=fitted().to_bytes()).json()["id"]
    plant.call("POST", f"{path}/models/{model}/promote")
    plant.call("PUT", f"{path}/specifications/peak", {"quantity": "peak_height", "high": LIMIT})
    with (
        closing(MailServer()) as mail,
        running_plc() as plc,
        Bridge(tmp_path, plant, stream, opcua(plc)) as bridge,
        HttpSender(plant.url, plant.line_token(stream), stream) as packing,
    ):
        plant.call("PUT", "/webhooks/quality", mail.settings)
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
