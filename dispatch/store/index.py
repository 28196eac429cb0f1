"""The in-process index that authentication, intake and routing read.

Its tables are replaced and never edited, so other threads may read them too.
"""

import functools
import time
from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings as django_settings
from django.utils.module_loading import import_string

from dispatch.models import Agent, ApiKey, Capability, Principal
from dispatch.rules import documents, liveness
from dispatch.rules.breaker import CLEAN, Standing
from dispatch.rules.contracts import Contract
from dispatch.rules.policy import Policy, Settings
from dispatch.rules.routing import Offer, Shortlist, Wanted
from dispatch.rules.scoring import Scorer
from dispatch.rules.task import Task
from dispatch.rules.values import split_skill
from dispatch.store import clock
from dispatch.store.mirror import Fresh, Mirror

PULSE_GAP = timedelta(seconds=2)
_SHORTLIST_LIFE = timedelta(seconds=1)  # failure rates fade meanwhile
_TRUSTED_SECONDS = 3
_TABLES = {"principal": "principals", "key": "keys", "capability": "capabilities", "agent": "agents"} | {
    "instance": "instances",
    "standing": "standings",
    "familiarity": "familiarity",
}


class Presence(NamedTuple):
    health: liveness.Health
    capacity: int
    reported_load: float
    seconds_left: float  # until the health changes, if no heartbeat comes


class Index:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.mirror = Mirror(self._absorb)
        self.settings = Settings()
        self.principals: dict[str, Principal] = {}
        self.keys: dict[str, ApiKey] = {}  # by digest
        self.capabilities: dict[str, Capability] = {}
        self.policies: dict[str, Policy] = {}
        self.agents: dict[str, Agent] = {}
        self.instances: dict[str, dict[str, Any]] = {}  # these three by agent
        self.standings: dict[str, dict[str, Standing]] = {}
        self.familiarity: dict[str, dict[str, int]] = {}
        self.providers: dict[str, dict[str, frozenset[str | None]]] = {}  # capability, agent: versions
        self._skills: dict[str, frozenset[str]] = {}
        self._contracts: dict[tuple[str, str | None], Contract] = {}
        self._shortlists: dict[str, dict[Wanted, tuple[datetime, Shortlist]]] = {}

    async def refresh(self) -> None:
        await self.mirror.refresh()

    @property
    def is_current(self) -> bool:
        """False while changes cannot be read, when a key in the index may have been revoked."""
        return time.monotonic() - self.mirror.refreshed_at < _TRUSTED_SECONDS

    @property
    def operator_id(self) -> str:
        return self.settings.fallback_agent_id

    def policy(self, capability: str) -> Policy:
        return self.policies.get(capability) or Capability().policy(self.settings)

    def contract(self, capability: str, version: str | None) -> Contract | None:
        policy = self.policy(capability)
        if (schema := policy.schema_for(version)) is None:
            return None
        key = capability, version if version in policy.version_schemas else None
        if (contract := self._contracts.get(key)) is None:
            contract = self._contracts[key] = Contract(schema, stored=True)
        return contract

    def may_call(self, principal: str, capability: str) -> bool:
        return (caller := self.principals.get(principal)) is not None and caller.may_call(capability)

    def is_idempotent(self, agent_id: str, endpoint: str | None) -> bool:
        return (agent := self.agents.get(agent_id)) is not None and agent.idempotent and agent.endpoint == endpoint

    def may_fall_back(self, task: Task, capability: str) -> bool:
        if capability not in self.policies or not self.may_call(task.request.principal, capability):
            return False
        contract = self.contract(capability, self.policies[capability].default_version)
        return contract is None or contract.accepts(documents.decode(task.request.payload))

    def standing(self, agent_id: str, capability: str) -> Standing:
        return standings.get(capability, CLEAN) if (standings := self.standings.get(agent_id)) else CLEAN

    def presence(self, agent: Agent, now: datetime) -> Presence:
        if agent.heartbeat_interval is None:
            down = agent.probe_failures >= liveness.PROBE_FAILURES
            return Presence("dead" if down else "healthy", agent.max_concurrency, 0, float("inf"))
        # While no web process could take a heartbeat, time stands still for agents.
        if (pulse_at := self.mirror.pulse_at) is not None:
            now = min(now, pulse_at + PULSE_GAP)
        health: liveness.Health = "dead"
        capacity, busy, seconds_left = 0, 0.0, float("inf")
        for instance in self.instances.get(agent.agent_id, {}).values():
            heard_at = instance.excused_at or instance.last_beat_at
            own, lasts = liveness.health(heard_at, agent.heartbeat_interval, self.settings, now)
            if own != "dead":
                health = "healthy" if "healthy" in (own, health) else "suspect"
                capacity += instance.max_concurrency
                busy += instance.max_concurrency * instance.load_level
                seconds_left = min(seconds_left, lasts)
        return Presence(health, capacity, busy / capacity if capacity else 0, seconds_left)

    def shortlist(self, wanted: Wanted, now: datetime | None = None) -> Shortlist:
        now = now or clock.now()
        cache = self._shortlists.setdefault(wanted.capability, {})
        if (cached := cache.get(wanted)) is not None and now < cached[0]:
            return cached[1]
        if len(cache) > 1000:  # callers choose the wanted skills
            cache.clear()
        offers, valid_until = self._offers(wanted.capability, now)
        shortlist = Shortlist(offers, wanted, self.policy(wanted.capability), _scorer(), now)
        cache[wanted] = valid_until, shortlist
        return shortlist

    def _offers(self, capability: str, now: datetime) -> tuple[list[Offer], datetime]:
        """Also says when the passing of time will next change them."""
        offers, turning_points, seconds_left = [], list[datetime | None](), _SHORTLIST_LIFE.total_seconds()
        for agent_id, versions in self.providers.get(capability, {}).items():
            if (agent := self.agents.get(agent_id)) is None:
                continue
            owner = self.principals.get(agent.owner_id or "")
            presence, standing = self.presence(agent, now), self.standing(agent_id, capability)
            seconds_left = min(seconds_left, presence.seconds_left)
            turning_points += standing.open_until, standing.resting_until, agent.claiming_until
            offers.append(
                Offer(
                    agent_id=agent_id,
                    skills=self._skills.get(agent_id, frozenset()),
                    versions=versions,
                    tenant=owner.tenant if owner else None,
                    allowed=owner.may_serve(capability) if owner else agent.owner_id is None,
                    health=presence.health,
                    drained=agent.drained,
                    listening=agent.kind != "pull" or (agent.claiming_until or now) > now,
                    capacity=presence.capacity,
                    reported_load=presence.reported_load,
                    tier=agent.tier,
                    traffic_percent=agent.traffic_percent,
                    standing=standing,
                    successes=self.familiarity.get(agent_id, {}),
                )
            )
        coming = [moment for moment in turning_points if moment is not None and moment > now]
        return offers, min([now + timedelta(seconds=seconds_left), *coming])

    def _absorb(self, fresh: Fresh) -> None:
        old_agents = self.agents
        for kind, (keys, rows) in fresh.items():
            if kind in _TABLES:
                table = {} if keys is None else dict(getattr(self, _TABLES[kind]))
                for key in keys or ():
                    table.pop(key, None)
                setattr(self, _TABLES[kind], table | rows)
        if "routing" in fresh:
            self.settings = fresh["routing"][1]["1"]
        if "routing" in fresh or "capability" in fresh:
            changed = self.capabilities if "routing" in fresh else fresh["capability"][1]
            self.policies = {
                name: row.policy(self.settings) if name in changed else self.policies[name]
                for name, row in self.capabilities.items()
            }
            self._contracts = {key: kept for key, kept in self._contracts.items() if key[0] not in changed}
        if "agent" in fresh and _skills_differ(old_agents, self.agents, fresh["agent"][0]):
            self._list_providers()
            self._shortlists = {}
        elif fresh.keys() & {"routing", "capability", "principal"}:
            self._shortlists = {}
        for agent_id in {key for keys, _ in fresh.values() for key in keys or ()}:
            for capability in self._skills.get(agent_id, ()):
                self._shortlists.pop(capability, None)

    def _list_providers(self) -> None:
        providers: dict[str, dict[str, frozenset[str | None]]] = defaultdict(dict)
        skills = {}
        for agent_id, agent in self.agents.items():
            versions = _versions_by_name(tuple(agent.skills))
            skills[agent_id] = frozenset(versions)
            for name, offered in versions.items():
                providers[name][agent_id] = offered
        self.providers, self._skills = dict(providers), skills


def _skills_differ(old: dict[str, Agent], new: dict[str, Agent], keys: set[str] | None) -> bool:
    return keys is None or any(key not in old or key not in new or old[key].skills != new[key].skills for key in keys)


@functools.lru_cache(maxsize=16384)
def _versions_by_name(skills: tuple[str, ...]) -> dict[str, frozenset[str | None]]:
    versions: dict[str, frozenset[str | None]] = {}
    for name, version in map(split_skill, skills):
        versions[name] = versions.get(name, frozenset()) | {version}
    return versions


@functools.cache
def _scorer() -> Scorer:
    scorer: Scorer = import_string(django_settings.REACH_SCORER)
    return scorer


index = Index()
