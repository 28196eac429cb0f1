"""Gives up on tasks that nobody could take for `no_agent_timeout_ms`."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from dispatch.rules import lanes, lifecycle
from dispatch.rules.lanes import Lane
from dispatch.rules.offers import Load, Wanted
from dispatch.rules.task import Change, Task
from dispatch.store import queue, transitions
from dispatch.store.index import PULSE_GAP, index

_LOOK_EVERY = timedelta(seconds=0.2)
_FORGET_AFTER = timedelta(seconds=10)


class Vigil:
    """The clock runs for a whole lane and in memory, so a backlog costs no writes. A restart lengthens the wait."""

    def __init__(self) -> None:
        self._deserted: dict[Lane, tuple[datetime, datetime]] = {}  # since when, and when last seen so
        self._looked_at: datetime | None = None

    async def keep(self, waiting: Iterable[Lane], load: Load, now: datetime) -> None:
        if self._looked_at is not None and timedelta() <= now - self._looked_at < _LOOK_EVERY:
            return
        self._looked_at = now
        if now - (index.mirror.pulse_at or now) > PULSE_GAP:
            return  # no web process runs, so no agent can claim or register
        # A lane is empty for a moment while its one task tries an unreachable agent.
        self._deserted = {lane: seen for lane, seen in self._deserted.items() if now - seen[1] < _FORGET_AFTER}
        for lane in waiting:
            policy = index.policy(lane.capability)
            if policy.paused or index.shortlist(Wanted(*lane[:4], lane.principal), now).has_somebody(load):
                self._deserted.pop(lane, None)
                continue
            since = self._deserted.get(lane, (now,))[0]
            self._deserted[lane] = since, now
            if since <= (cutoff := now - timedelta(milliseconds=policy.no_agent_timeout_ms)):
                await _abandon(lane, cutoff, now)


async def _abandon(lane: Lane, cutoff: datetime, now: datetime) -> None:
    def decide(task: Task) -> Change | None:
        still_there = task.state.since <= cutoff and lanes.lane_of(task.request, task.state) == lane
        return lifecycle.abandon(task, index, now) if still_there else None

    if seqs := await queue.waiting_since(lane, cutoff):
        await transitions.transact_all(seqs, decide)
