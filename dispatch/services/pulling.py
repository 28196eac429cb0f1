"""Pull agents collect what the router has offered them."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from dispatch.models import Agent, Principal
from dispatch.rules import attempts, ids
from dispatch.rules.outcomes import Outcome
from dispatch.rules.problems import Problem
from dispatch.rules.requests import Claim
from dispatch.rules.task import Change, Task
from dispatch.services.registry import owned_agent
from dispatch.store import bus, clock, database, heartbeats, loop, transitions, watchers
from dispatch.store.index import index
from dispatch.transports.delivery import envelope

GRACE_SECONDS = 2  # an agent counts as claiming for this long between two claims
_HORIZON_SECONDS = 8  # and is marked so for at most this long at a time, in case this process dies
_FIRST_OFFER_SECONDS = 0.25

_COLLECTABLE = """
    select seq, offered from dispatch_slot
    where worker_id = 0 and agent_id = %(agent_id)s and (offered and expires_at > now() or reference = %(claim_id)s)
    order by offered, expires_at, seq limit %(most)s
"""


async def claim(caller: Callable[[], Awaitable[Principal]], agent_id: str, wanted: Claim) -> list[dict[str, Any]]:
    """`caller` is asked again and again: during a long poll a key may be revoked, or the agent's id change hands."""
    wait = wanted.wait
    agent = await owned_agent(await caller(), agent_id)
    if agent.kind != Agent.Kind.PULL:
        raise Problem("invalid_request", f"`{agent_id}` has an endpoint; register it without one to claim tasks.")
    if agent.claiming_until is None or agent.claiming_until < clock.now():
        wait = max(wait, _FIRST_OFFER_SECONDS)  # nothing can have been offered yet
    time = asyncio.get_running_loop().time
    accepted = Outcome("accepted", reference=wanted.claim_id or ids.random_id(), wait_ms=wanted.timeout_ms)
    end = time() + wait
    with watchers.offered.watch(agent_id) as offered:
        offered.set()
        while True:
            await _keep_claiming(agent_id, end - time())
            if offered.is_set():
                offered.clear()
                if deliveries := await _collect(agent_id, wanted.max, accepted):
                    return deliveries
            if time() >= end:
                return []
            await loop.wait_for(offered, min(end - time(), 1))
            await owned_agent(await caller(), agent_id)


async def _keep_claiming(agent_id: str, left: float) -> None:
    if (agent := index.agents.get(agent_id)) is None:
        raise Problem("not_found", f"`{agent_id}` has left; register it again.")
    if agent.claiming_until is None or agent.claiming_until < clock.now() + timedelta(seconds=GRACE_SECONDS):
        await heartbeats.mark_claiming(agent_id, min(max(left, 1), _HORIZON_SECONDS) + GRACE_SECONDS)
        bus.publish("work")


async def _collect(agent_id: str, most: int, accepted: Outcome) -> list[dict[str, Any]]:
    claim_id = accepted.reference

    def decide(task: Task) -> Change | None:
        attempt, state, now = task.attempts[-1], task.state, clock.now()
        if not attempt.offered or attempt.agent_id != agent_id:
            return None
        in_time = state.status == "running" and (state.deadline is None or now < state.deadline)
        outcome = accepted if in_time else Outcome("refused", cause="us")
        return attempts.settle(task, attempt, outcome, index, now)

    while slots := await database.fetch(_COLLECTABLE, {"agent_id": agent_id, "claim_id": claim_id, "most": most}):
        repeated = [seq for seq, offered in slots if not offered]
        tasks = await transitions.transact_all(repeated or [seq for seq, _ in slots], decide)
        mine = [task for task in tasks if task.state.status == "running" and task.attempts[-1].reference == claim_id]
        if mine or repeated:  # otherwise another replica was quicker
            return [envelope(task, task.attempts[-1]) for task in mine]
    return []
