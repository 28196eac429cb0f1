"""The in-process index that authentication, intake and routing read.

Its tables are replaced and never edited, so other threads may read them too.
"""

import functools
import threading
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
from dispatch.rules.offers import Offer, Wanted
from dispatch.rules.policy import Policy, Settings
from dispatch.rules.routing import Shortlist
from dispatch.rules.scoring import Scorer
from dispatch.rules.task import Task
from dispatch.rules.values import split_skill
from dispatch.store import bus, clock
from dispatch.store.mirror import Fresh, Mirror

PULSE_GAP = timedelta(seconds=2)
_OFFER_LIFE = timedelta(seconds=20)
_FADING_OFFER_LIFE = timedelta(seconds=1)  # while a failure rate falls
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
        self._loop_thread = threading.get_ident()
        self._offers: dict[str, dict[str, Offer]] = {}
        self._shortlists: dict[str, dict[Wanted, tuple[datetime, Shortlist]]] = {}

    async def refresh(self) -> None:
        await self.mirror.refresh()

    async def announce_change(self) -> None:
        """After a write to the configuration: the writer's next request sees it, and workers look again."""
        bus.publish("work")
        await self.refresh()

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
        now, name = now or clock.now(), wanted.capability
        # Another thread could store what it built from tables that have been replaced meanwhile.
        caching = threading.get_ident() == self._loop_thread
        shortlists = self._shortlists.setdefault(name, {}) if caching else {}
        if (cached := shortlists.get(wanted)) is not None and now < cached[0]:
            return cached[1]
        if len(shortlists) > 1000:  # callers choose the wanted skills
            self._forget(name)
        kept, agents, offers = self._offers.setdefault(name, {}) if caching else {}, self.agents, []
        for agent_id, versions in self.providers.get(name, {}).items():
            if (offer := kept.get(agent_id)) is None or offer.valid_until <= now:
                if agent_id not in agents:
                    continue
                offer = kept[agent_id] = self._offer(agents[agent_id], name, versions, now)
            offers.append(offer)
        shortlist = Shortlist(offers, wanted, self.policy(name), _scorer(), now)
        shortlists[wanted] = min([offer.valid_until for offer in offers], default=now + _OFFER_LIFE), shortlist
        return shortlist

    def _offer(self, agent: Agent, capability: str, versions: frozenset[str | None], now: datetime) -> Offer:
        agent_id, owner = agent.agent_id, self.principals.get(agent.owner_id or "")
        presence, standing = self.presence(agent, now), self.standing(agent_id, capability)
        life = _FADING_OFFER_LIFE if standing.failure_rate(now) else _OFFER_LIFE
        valid_until = now + timedelta(seconds=min(presence.seconds_left, life.total_seconds()))
        for turning_point in (standing.open_until, standing.resting_until, agent.claiming_until):
            if turning_point is not None and now < turning_point < valid_until:
                valid_until = turning_point
        return Offer(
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
            valid_until=valid_until,
        )

    def _forget(self, capability: str) -> None:
        self._offers.pop(capability, None)
        self._shortlists.pop(capability, None)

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
            for name in changed:
                self._forget(name)
        old_skills = self._skills
        if "agent" in fresh and _skills_differ(old_agents, self.agents, fresh["agent"][0]):
            self._list_providers()
        if "principal" in fresh:  # which includes every full read
            self._offers, self._shortlists = {}, {}
        for agent_id in {key for keys, _ in fresh.values() for key in keys or ()}:
            for name in {*old_skills.get(agent_id, ()), *self._skills.get(agent_id, ())}:
                self._offers.get(name, {}).pop(agent_id, None)
                self._shortlists.pop(name, None)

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
