"""What routing works on: agents' offers, their load, and what a task wants."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from dispatch.rules.breaker import Standing
from dispatch.rules.liveness import Health
from dispatch.rules.scoring import Scored


class Load:
    """Attempts that have not ended, over all workers."""

    def __init__(self, counts: Iterable[tuple[str, str, int]] = ()) -> None:
        self.agents: dict[str, int] = defaultdict(int)
        self.capabilities: dict[str, int] = defaultdict(int)
        self.pairs: dict[tuple[str, str], int] = defaultdict(int)
        for agent_id, capability, count in counts:
            self.add(agent_id, capability, count)

    def add(self, agent_id: str, capability: str, count: int = 1) -> None:
        self.agents[agent_id] += count
        self.capabilities[capability] += count
        self.pairs[agent_id, capability] += count


class Wanted(NamedTuple):
    capability: str
    version: str | None = None
    tenant: str | None = None
    pinned_agent: str | None = None
    source: str = ""
    skills: tuple[str, ...] = ()


class Offer(Struct):
    """One agent, as a provider of one capability, for as long as nothing about it changes."""

    agent_id: str
    skills: frozenset[str]
    versions: frozenset[str | None]
    tenant: str | None
    allowed: bool  # by its owner's serve list
    health: Health
    drained: bool
    listening: bool  # false for a pull agent that is not claiming
    capacity: int
    reported_load: float
    tier: int
    traffic_percent: float | None
    standing: Standing
    successes: Mapping[str, int]  # by source
    valid_until: datetime
    scores: dict[Wanted, dict[int, Scored]] = {}  # by tasks in flight, each worked out once
