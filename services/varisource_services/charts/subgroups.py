"""The live scans under a stream's present limits, in the order that charts take them."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from sqlalchemy import Connection

from varisource_services.store import periods
from varisource_services.store.parts import PartFilter, Search
from varisource_services.store.queries import Window
from varisource_services.store.streams import StreamState

WARM_UP_POINTS = 1_000
SUBGROUPS_PER_BLOCK = 10_000


@dataclass(frozen=True)
class Pass:
    """The subgroups that one page of a chart is worked out from, as sequence numbers."""

    subgroups: list[list[int]]
    from_the_start: bool


def plan_pass(
    connection: Connection, stream: StreamState, only: PartFilter, window: Window, size: int
) -> Pass:
    """The window's subgroups, and up to `WARM_UP_POINTS` before them.

    Subgroups are counted off anew in each block of sequence numbers, so that every page agrees on
    them without counting a whole period. A block's last one may be short.
    """
    origin, length = periods.charts_began(connection, stream.id), SUBGROUPS_PER_BLOCK * size
    search = Search.plan(connection, stream, replace(only, live=True), origin)
    wanted = replace(window, limit=(window.limit + WARM_UP_POINTS + 1) * size)
    found, earlier = search.page(connection, wanted)
    if not found:
        return Pass([], True)
    found.reverse()

    def block(sequence: int) -> int:
        return (sequence - origin) // length

    if earlier and size > 1 and (lead := range(origin + block(found[0]) * length, found[0])):
        found = [*search.within(connection, lead, length), *found]
    blocks = [list(members) for _, members in groupby(found, block)]
    subgroups = [some[at : at + size] for some in blocks for at in range(0, len(some), size)]
    end = min(window.after or np.inf, stream.last_sequence + 1)
    if len(subgroups[-1]) < size and block(int(end)) == block(found[-1]):
        subgroups.pop()  # it is still filling
    kept = subgroups[-window.limit - WARM_UP_POINTS :]
    return Pass(kept, not earlier and len(kept) == len(subgroups))
