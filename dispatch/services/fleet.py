"""Agents as the API and the console show them."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from dispatch.models import Agent
from dispatch.rules.liveness import Health
from dispatch.rules.offers import Load
from dispatch.store import clock
from dispatch.store.index import index


class AgentView(Struct):
    agent_id: str
    owner: str | None
    kind: str
    endpoint: str | None
    skills: list[str]
    tags: list[str]
    tier: int
    traffic_percent: float | None
    idempotent: bool
    heartbeat_interval: float | None
    options: dict[str, Any]
    drained: bool
    health: Health
    in_flight: int
    max_concurrency: int
    load_level: float
    instances: list[str]
    last_heartbeat_at: datetime | None
    open_breakers: list[str]
    signing_secret: str | None = None  # only in the reply to a registration


def describe_agent(agent: Agent, load: Load) -> AgentView:
    now = clock.now()
    presence, instances = index.presence(agent, now), index.instances.get(agent.pk, {})
    return AgentView(
        agent_id=agent.pk,
        owner=agent.owner_id,
        kind=agent.kind,
        endpoint=agent.endpoint,
        skills=agent.skills,
        tags=agent.tags,
        tier=agent.tier,
        traffic_percent=agent.traffic_percent,
        idempotent=agent.idempotent,
        heartbeat_interval=agent.heartbeat_interval,
        options=agent.options,
        drained=agent.drained,
        health=presence.health,
        in_flight=load.agents.get(agent.pk, 0),
        max_concurrency=presence.capacity or agent.max_concurrency,
        load_level=round(presence.reported_load, 6),
        instances=[instance_id for instance_id in instances if instance_id],
        last_heartbeat_at=max((instance.last_beat_at for instance in instances.values()), default=None),
        open_breakers=[name for name, standing in index.standings.get(agent.pk, {}).items() if standing.is_open(now)],
    )
