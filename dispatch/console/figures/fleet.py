"""The agents' health, and how well they cover the capabilities."""

from collections import Counter

from django.db.models import Count, Q, Sum

from dispatch.console.figures.traffic import recent_tallies
from dispatch.models import Slot
from dispatch.store import clock
from dispatch.store.index import Presence, index

_ENOUGH_TRIES = 3


def presences() -> dict[str, Presence]:
    now = clock.now()
    return {agent_id: index.presence(agent, now) for agent_id, agent in index.agents.items()}


def in_flight() -> Counter[str]:
    return Counter(dict(Slot.objects.values_list("agent_id").annotate(Count("seq"))))


def live_providers(fleet: dict[str, Presence]) -> Counter[str]:
    """For each capability, how many agents are alive and not drained."""
    drained = {agent_id for agent_id, agent in index.agents.items() if agent.drained}
    alive = {agent_id for agent_id, presence in fleet.items() if presence.health != "dead"} - drained
    return Counter({name: len(alive.intersection(agents)) for name, agents in index.providers.items()})


def fruitless(fleet: dict[str, Presence]) -> set[str]:
    """Agents that look alive, but have lately been given work and finished none of it."""
    tallies, _seconds = recent_tallies("agent_attempts")
    finished = Count("value", filter=Q(detail__in=("succeeded", "rejected")))
    by_agent = tallies.values("subject").annotate(tries=Sum("value"), finished=finished)
    failing = by_agent.filter(tries__gte=_ENOUGH_TRIES, finished=0).values_list("subject", flat=True)
    return {agent_id for agent_id in failing if agent_id in fleet and fleet[agent_id].health != "dead"}


def broken() -> set[str]:
    """Agents that a breaker has taken out for some capability, and that have yet to pass its trial."""
    return {
        agent_id
        for agent_id, standings in index.standings.items()
        if agent_id in index.agents and any(standing.open_until for standing in standings.values())
    }
