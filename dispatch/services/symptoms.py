"""Looks for what the alert rules describe. It reads counters and the heads of indexes, so a backlog costs nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from dispatch.rules import alerts
from dispatch.rules.alerts import Counts, Finding
from dispatch.rules.breaker import MAX_PAUSE_SECONDS
from dispatch.store import clock, database, parked, queue
from dispatch.store.index import index

_METRICS = ["submitted", "duplicates", "finished", "parked", "fallbacks", "soft_timeouts", "chain_refused"]
_RECENT = """
    select subject, metric, detail, sum(value)::bigint from dispatch_tally
    where at > %(since)s and (span = 60 and metric = any(%(metrics)s) or span = 10 and metric = 'index')
    group by 1, 2, 3
"""
_EVER = """
    select subject, metric, detail, value::bigint from dispatch_tally
    where span = 0 and metric in ('finished', 'parked') and subject = any(%(names)s)
"""
# A breaker stays on trial until a task comes to try it, which on an idle capability may be never.
_BREAKER_FADES = timedelta(seconds=MAX_PAUSE_SECONDS)
_NAMED_AGENTS = 5


async def find() -> dict[str, dict[str, str]]:
    """Broken rules with their figures, by capability; "" is the service."""
    await index.refresh()
    now = clock.now()
    recent = _counted(await database.fetch(_RECENT, {"since": now - alerts.WINDOW, "metrics": _METRICS}))
    busy = [name for name, counts in recent.items() if name and (counts["finished:failed"] or counts["parked"])]
    ever = _counted(await database.fetch(_EVER, {"names": busy}) if busy else [])
    wanted = {lane.capability for lane in await queue.waiting_lanes()}
    parked_since: dict[str, datetime] = {}
    for name, reason, since in await parked.causes():
        parked_since[name] = min(since, parked_since.get(name, since))
        wanted |= {name} if reason == "no_agent" else set()
    found = {"": dict(alerts.from_index(recent[""]))}
    for name in index.capabilities:
        found[name] = dict([*_from_agents(name, name in wanted, now), *alerts.from_traffic(recent[name], ever[name])])
        if name in parked_since:
            found[name] |= alerts.from_queue(recent[name], now - parked_since[name])
    return {name: findings for name, findings in found.items() if findings}


def _from_agents(capability: str, is_wanted: bool, now: datetime) -> Iterator[Finding]:
    """A capability whose agents have all left, or were drained, is in trouble only once a task wants it."""
    if index.policy(capability).paused:
        return
    agents = [index.agents[agent_id] for agent_id in index.providers.get(capability, ())]
    agents = [agent for agent in agents if not agent.drained]
    alive = {
        agent.pk: index.standing(agent.pk, capability)
        for agent in agents
        if index.presence(agent, now).health != "dead"
    }
    if (agents and not alive) or (is_wanted and all(standing.unreachable for standing in alive.values())):
        yield "no_live_agent", _listed([agent.pk for agent in agents])
    if broken := [agent_id for agent_id, standing in alive.items() if standing.is_open(now - _BREAKER_FADES)]:
        yield "breaker_open", _listed(broken)


def _listed(agent_ids: list[str]) -> str:
    return ", ".join(sorted(agent_ids)[:_NAMED_AGENTS]) + (", ..." if len(agent_ids) > _NAMED_AGENTS else "")


def _counted(rows: list[tuple[str, str, str, int]]) -> dict[str, Counts]:
    counts: dict[str, Counts] = defaultdict(Counter)
    for subject, metric, detail, value in rows:
        counts[subject].update({metric: value, f"{metric}:{detail}": value})
    return counts
