import asyncio
import threading
from itertools import count

import pytest

from varisource_services.api.sharing import SharedReadings


def test_those_who_ask_during_a_reading_share_the_next_though_one_leaves():
    shared, numbers = SharedReadings(), count(1)
    begun, may_end = threading.Event(), threading.Event()

    def read():
        begun.set()
        may_end.wait()
        return next(numbers)

    async def ask():
        first = asyncio.create_task(shared.get("plant", read))
        await asyncio.to_thread(begun.wait)
        keys = ("plant", "plant", "plant", "archived")
        leaving, *later = (asyncio.create_task(shared.get(key, read)) for key in keys)
        await asyncio.sleep(0)
        leaving.cancel()
        await asyncio.wait([leaving])
        may_end.set()
        return await asyncio.gather(first, *later)

    assert asyncio.run(ask()) == [1, 2, 2, 3]


def test_a_failed_reading_is_not_kept():
    shared = SharedReadings()
    with pytest.raises(ZeroDivisionError):
        asyncio.run(shared.get("plant", lambda: 1 / 0))
    assert asyncio.run(shared.get("plant", lambda: b"{}")) == b"{}"
