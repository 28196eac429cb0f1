"""Long polls that hold no database connection: Redis wakes them, and one shared query backs that up."""

import asyncio
import contextlib
from collections.abc import Iterable, Iterator

from dispatch.store import database

POLL_SECONDS = 1


class Watchers:
    def __init__(self, poll_sql: str) -> None:
        self._poll_sql = poll_sql
        self._events: dict[str, set[asyncio.Event]] = {}

    @contextlib.contextmanager
    def watch(self, key: str) -> Iterator[asyncio.Event]:
        """Start to watch before you read, or a change between the two is missed."""
        event = asyncio.Event()
        self._events.setdefault(key, set()).add(event)
        try:
            yield event
        finally:
            self._events[key].discard(event)
            if not self._events[key]:
                del self._events[key]

    def wake(self, keys: Iterable[str]) -> None:
        for key in keys:
            for event in self._events.get(key, ()):
                event.set()

    async def poll(self) -> None:
        if self._events:
            rows = await database.fetch(self._poll_sql, {"keys": database.as_json(list(self._events))})
            self.wake(key for (key,) in rows)


rested = Watchers("""
    select task_id from json_array_elements_text(%(keys)s) watched(task_id) where (
        select status from dispatch_taskstate
        where seq = (select seq from dispatch_task where task_id = watched.task_id)
    ) not in ('pending', 'retry', 'running')
""")
offered = Watchers("""
    select distinct agent_id from json_array_elements_text(%(keys)s) watched(agent_id)
    join dispatch_slot using (agent_id) where worker_id = 0 and offered
""")
