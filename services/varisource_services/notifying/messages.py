"""A message's body, in the form that its kind of receiver reads."""

import json
import textwrap

from varisource_schemas.alarms import Alarm
from varisource_schemas.webhooks import WebhookMessage
from varisource_services.notifying.wording import Notice, notice_of
from varisource_services.store.deliveries import HeldDelivery

# Chat tools read <...> in `text` as a link or a mention, and tags and notes come from outside.
_AS_PLAIN_TEXT = str.maketrans("<>", "\N{FULLWIDTH LESS-THAN SIGN}\N{FULLWIDTH GREATER-THAN SIGN}")
_SLACK_SECTION = 3_000  # characters; Slack refuses a longer one
_OPEN = "Open in the workbench"


def compose(delivery: HeldDelivery, alarm: Alarm | None) -> str:
    notice = notice_of(delivery, alarm)
    text = notice.text.translate(_AS_PLAIN_TEXT)
    match delivery.kind:
        case "signed":
            return WebhookMessage(
                type=delivery.event, timestamp=delivery.created_at, text=text, data=alarm
            ).model_dump_json()
        case "email":
            return json.dumps({"subject": notice.title, "text": _letter(delivery, alarm, notice)})
        case "slack":
            return json.dumps(_for_slack(notice.title, text, notice.link))
        case "teams":
            return json.dumps(_for_teams(text, notice.link))


def _letter(delivery: HeldDelivery, alarm: Alarm | None, notice: Notice) -> str:
    paragraphs = [
        notice.text,
        alarm and f"It was raised on {alarm.raised_at:%Y-%m-%d at %H:%M} UTC.",
        notice.link and f"{_OPEN}:\n{notice.link}",
        f'-- \nSent by varisource to the recipients of "{delivery.webhook}". '
        "An admin can change them, under Admin, Webhooks.",
    ]
    return "\n\n".join(each for each in paragraphs if each)


def _for_slack(title: str, text: str, link: str | None) -> dict[str, object]:
    """The outer `text` is what a phone's notification shows."""
    pieces = textwrap.wrap(text.replace("&", "&amp;"), _SLACK_SECTION)
    texts = [{"type": "plain_text", "text": each, "emoji": False} for each in pieces]
    if link:
        texts.append({"type": "mrkdwn", "text": f"<{link}|{_OPEN}>"})
    blocks = [{"type": "section", "text": each} for each in texts]
    return {"text": title, "mrkdwn": False, "blocks": blocks}


def _for_teams(text: str, link: str | None) -> dict[str, object]:
    """An Adaptive Card. A `TextBlock` would be read as Markdown, and a `TextRun` is not."""
    card = {
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}],
        "actions": [{"type": "Action.OpenUrl", "title": _OPEN, "url": link}] if link else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}
