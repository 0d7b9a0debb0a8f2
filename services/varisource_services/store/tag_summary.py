"""The tags that a stream's latest scans have, with their commonest values."""

import re
from collections import Counter, defaultdict

from sqlalchemy import Connection, select

from varisource_schemas.series import TagCount, TagSummary, TagUse
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import tags

TAGGED_SCANS = 5_000
MOST_TAG_NAMES = 100
MOST_TAG_VALUES = 20
_NUMBER = re.compile(r"-?[0-9]")


def of_stream(connection: Connection, stream: StreamState) -> TagSummary:
    latest = range(1, stream.last_sequence + 1)[-TAGGED_SCANS:]
    query = select(*tags.c["name", "value", "is_text"]).where(
        tags.c.stream_id == stream.id, tags.c.sequence.between(latest.start, latest.stop - 1)
    )
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    worded = set()
    # Counted here: to group them, a planner walks the index by name through the whole stream.
    for name, value, is_text in connection.execute(query):
        counts[name][value] += 1
        if is_text or not _NUMBER.match(value):
            worded.add(name)
    commonest = sorted(counts, key=lambda name: (-counts[name].total(), name))[:MOST_TAG_NAMES]
    items = [
        TagUse(
            name=name,
            distinct=len(counts[name]),
            numeric=name not in worded,
            values=[
                TagCount(value=v, scans=n) for v, n in counts[name].most_common(MOST_TAG_VALUES)
            ],
        )
        for name in sorted(commonest)
    ]
    return TagSummary(scans=len(latest), items=items)
