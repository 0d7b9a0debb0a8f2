"""What a message says, whichever way it goes."""

from dataclasses import dataclass
from datetime import timedelta

from varisource_schemas.alarms import Alarm
from varisource_services.store.deliveries import HeldDelivery


@dataclass(frozen=True)
class Notice:
    title: str  # holds no tag or note, so it is safe in a header and in markup
    text: str  # one line
    link: str | None


def notice_of(delivery: HeldDelivery, alarm: Alarm | None) -> Notice:
    if alarm is None:
        text = f"This is a trial message from varisource to the webhook {delivery.webhook}."
        return Notice("A trial message from varisource", text, delivery.workbench_url)
    which = f"Alarm {alarm.id} on {alarm.stream}"
    news, rest = _news(delivery, alarm)
    link = delivery.workbench_url and (
        f"{delivery.workbench_url.rstrip('/')}/#/streams/{alarm.stream}/alarms/{alarm.id}"
    )
    return Notice(which + news, " ".join((which + news + rest).split()), link)


def _news(delivery: HeldDelivery, alarm: Alarm) -> tuple[str, str]:
    """What follows the alarm's name: in a title, and after that in the text."""
    change = f": {alarm.sentence} {alarm.advice if alarm.knobs else ''}"
    match delivery.event:
        case "alarm.acknowledged":
            return " was acknowledged", f" by {alarm.acknowledged_by}: {alarm.sentence}"
        case "alarm.ended":  # another alarm may go on, so this says nothing of the line
            return " has ended", f". It said: {alarm.sentence}"
        case "alarm.closed":
            outcome = f"Cause: {_ended(alarm.cause)} Action: {_ended(alarm.action)}"
            return " was closed", f" by {alarm.closed_by}. {outcome}"
        case "alarm.escalated":
            minutes = round((delivery.created_at - alarm.raised_at) / timedelta(minutes=1))
            news = f" was not acknowledged within {minutes} minute{'s' * (minutes != 1)}"
            over = f". It has ended by itself. It said: {alarm.sentence}"
            return news, over if alarm.ended_at and not alarm.accepted else change
        case _:
            return "", change


def _ended(note: str | None) -> str:
    return note if note and note[-1] in ".!?" else f"{note}."
