"""Asks A2A agents about the tasks that they accepted. All it needs is in Postgres, so any worker can carry on."""

import asyncio
import logging
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from dispatch.models import Agent, Slot, TaskState
from dispatch.rules.outcomes import Outcome
from dispatch.services import receipts
from dispatch.store import clock, loop, tasks
from dispatch.store.index import index

log = logging.getLogger(__name__)
ASK_SECONDS = 10
MOST_AT_ONCE = 200
_asking: set[tuple[int, int]] = set()


class Accepted(NamedTuple):
    seq: int
    number: int
    agent_id: str
    capability: str
    reference: str
    expires_at: datetime
    cancelled: bool


def accepted_attempts() -> list[Accepted]:
    """A random choice when there are too many, so that each gets its turn."""
    agents = [agent_id for agent_id, agent in index.agents.items() if agent.kind == Agent.Kind.A2A]
    slots = Slot.objects.filter(worker_id=0, agent_id__in=agents, reference__isnull=False)
    marked = slots.annotate(cancelled=Exists(TaskState.objects.filter(pk=OuterRef("seq"), status="cancelled")))
    return [Accepted(*row) for row in marked.order_by("?").values_list(*Accepted._fields)[:MOST_AT_ONCE]]


async def start(attempts: list[Accepted]) -> None:
    """Does not wait for the answers, or one slow agent would hold up all upkeep."""
    for attempt in attempts:
        if (key := (attempt.seq, attempt.number)) not in _asking:
            _asking.add(key)
            loop.spawn(_follow(attempt))


async def _follow(attempt: Accepted) -> None:
    try:
        a2a = await loop.imported("dispatch.transports.a2a")
        async with asyncio.timeout(ASK_SECONDS):
            outcome: Outcome = await a2a.follow(index.agents[attempt.agent_id], attempt.reference, attempt.cancelled)
        if outcome.kind != "accepted" or _needs_more_time(attempt):
            task = (await tasks.by_seq([attempt.seq]))[attempt.seq]
            await receipts.settle(task, task.attempts[attempt.number - 1].attempt_id, outcome)
    except Exception as error:  # the next run asks again, until `receipt_timeout_ms` makes the outcome unknown
        log.debug("%s did not say what became of its task %s: %r", attempt.agent_id, attempt.reference, type(error))
    finally:
        _asking.discard((attempt.seq, attempt.number))


def _needs_more_time(attempt: Accepted) -> bool:
    """Renewing only now and then saves a write for each question. A cancelled task is let run out."""
    patience = timedelta(milliseconds=index.policy(attempt.capability).receipt_timeout_ms)
    return not attempt.cancelled and attempt.expires_at - clock.now() < patience * 0.9
