"""Which parts an alarm makes suspect. In doubt, a part is one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from varisource.scans import TagValue
from varisource.spc.watch.monitor import GRACE_PARTS, QUIET_PARTS, Signal
from varisource.tags import spelling, value_of
from varisource_schemas.diagnoses import Diagnosis

LEAST_ALLOWANCE = 10  # parts before the earliest likely start, which spans a mould's cavities
PARTS_TO_NARROW = 20  # of the group; with fewer, a smaller move of a second one goes unseen
_RARE_RUN = 0.001  # the chance that good parts are flagged so close together
_LONGEST_RUN = 32
_RATE_MARGIN = 2  # limits from a small baseline may flag more than they were set to


@dataclass(frozen=True)
class SuspectRange:
    """Parts by their numbers, ends included."""

    first: int
    last: int | None  # None while the change goes on
    group: tuple[str, TagValue] | None  # a tag and its value. A part that lacks the tag counts too

    def takes(self, tags: Mapping[str, TagValue]) -> bool:
        """Whether a part within the range is suspect."""
        if self.group is None:
            return True
        own, wanted = (
            spelling(v).casefold() for v in (value_of(tags, self.group[0]), self.group[1])
        )
        return own in ("", wanted)


def suspect_range(
    signal: Signal, diagnosis: Diagnosis, recovered: int | None, repaired: int | None = None
) -> SuspectRange:
    """`recovered` is where the charts ended the alarm, and `repaired` where a person did."""
    earliest = min(diagnosis.start_range[0], diagnosis.first_sequence, signal.began)
    # The longer a change took to show, the longer it may have gone unseen before that.
    first = max(earliest - max(signal.raised - diagnosis.first_sequence, LEAST_ALLOWANCE), 1)
    last = None if repaired is None else repaired + GRACE_PARTS
    if recovered is not None:  # the charts wait out some quiet parts before they say so
        last = max(recovered - QUIET_PARTS, diagnosis.last_sequence or 0, signal.raised)
    narrows = diagnosis.group_only and diagnosis.parts >= PARTS_TO_NARROW
    group = (diagnosis.suspects[0].tag, diagnosis.suspects[0].value) if narrows else None
    return SuspectRange(first, last, group)


def others_changed(flagged: Sequence[int], flag_rate: float) -> bool:
    """Whether a range must not be narrowed after all. `flagged` are the rising numbers of its
    flagged parts that are not of its group.

    A diagnosis compares the groups on one statistic, over the change as a whole, and only for so
    many parts. Flags also show another source, a short burst, and what comes later.
    """
    numbers = np.array(flagged)
    for more in range(1, min(len(numbers), _LONGEST_RUN)):
        expected = _RATE_MARGIN * flag_rate * (numbers[more:] - numbers[:-more]).min()
        if special.pdtrc(more - 1, expected) < _RARE_RUN:
            return True
    return False
