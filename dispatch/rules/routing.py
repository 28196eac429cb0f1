"""Which agents may take a task, and in what order."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple

from dispatch.rules.breaker import Standing
from dispatch.rules.liveness import Health
from dispatch.rules.policy import Policy
from dispatch.rules.scoring import Scored, Scorer, Signals

KEPT_CANDIDATES = 5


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


class Offer(NamedTuple):
    """One agent, as a provider of one capability."""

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


class Wanted(NamedTuple):
    capability: str
    version: str | None = None
    tenant: str | None = None
    pinned_agent: str | None = None
    source: str = ""
    skills: tuple[str, ...] = ()


class Candidate:
    """An offer with its scores by tasks in flight, each worked out once."""

    __slots__ = ("agent_id", "offer", "scores")

    def __init__(self, offer: Offer) -> None:
        self.agent_id, self.offer = offer.agent_id, offer
        self.scores: dict[int, Ranked] = {}


class Ranked(NamedTuple):
    score: float
    scored: Scored
    offer: Offer
    stored: bytes


_by_score = itemgetter(0)


class Shortlist:
    """The offers for one kind of task at one moment. Only the load changes from task to task."""

    def __init__(self, offers: Sequence[Offer], wanted: Wanted, policy: Policy, scorer: Scorer, now: datetime) -> None:
        self.wanted, self.policy, self.scorer, self.now = wanted, policy, scorer, now
        self.excluded = {offer.agent_id: why for offer in offers if (why := self._unfit(offer))}
        fit = [offer for offer in offers if offer.agent_id not in self.excluded]
        if any(offer.health == "healthy" for offer in fit):
            self.excluded |= {offer.agent_id: "suspect" for offer in fit if offer.health == "suspect"}
        self.present = [offer for offer in fit if offer.agent_id not in self.excluded]
        self.excluded |= {offer.agent_id: why for offer in self.present if (why := self._away(offer))}
        self._candidates = [Candidate(offer) for offer in self.present if offer.agent_id not in self.excluded]
        self._dependable = any(offer.listening and not offer.standing.on_trial for offer in self.present)
        self._trials = any(candidate.offer.standing.on_trial for candidate in self._candidates)
        self._tiers = len({candidate.offer.tier for candidate in self._candidates}) > 1
        self._canaries = any(candidate.offer.traffic_percent is not None for candidate in self._candidates)

    def _unfit(self, offer: Offer) -> str | None:
        wanted = self.wanted
        # An offer without a version stands for the default one.
        unversioned = None in offer.versions and wanted.version == self.policy.default_version
        if wanted.pinned_agent not in (None, offer.agent_id):
            return "pinned_elsewhere"
        if not offer.allowed:
            return "not_allowed"
        if offer.tenant not in (None, wanted.tenant):
            return "other_tenant"
        if wanted.version is not None and wanted.version not in offer.versions and not unversioned:
            return "other_version"
        if offer.health == "dead":
            return "dead"
        return "drained" if offer.drained else None

    def _away(self, offer: Offer) -> str | None:
        if offer.standing.is_open(self.now):
            return "breaker_open"
        if offer.standing.is_resting(self.now):
            return "resting"
        return None if offer.listening else "not_claiming"

    def has_somebody(self, load: Load) -> bool:
        """A busy agent is somebody. One that cannot be reached, or has yet to pass its trial, is not."""
        return self._dependable or any(
            load.agents[offer.agent_id] for offer in self.present if not offer.standing.on_trial
        )

    def room(self, load: Load, enough: int) -> int:
        """Free slots, counted no further than `enough`."""
        room = 0
        for candidate in self._candidates:
            offer = candidate.offer
            free = max(offer.capacity - load.agents[offer.agent_id], 0)
            room += (free > 0 and not self._in_trial(offer, load)) if offer.standing.on_trial else free
            if room >= enough:
                return enough
        return room

    def eligible(self, load: Load) -> list[Ranked]:
        """Best first, ties at random."""
        in_flight, candidates = load.agents, self._candidates
        if self._trials:
            candidates = [candidate for candidate in candidates if not self._in_trial(candidate.offer, load)]
        ranked = [
            candidate.scores.get(count) or self._score(candidate, count)
            for candidate in candidates
            if (count := in_flight[candidate.agent_id]) < candidate.offer.capacity
        ]
        if self._tiers and ranked:
            lowest = min(entry.offer.tier for entry in ranked)
            ranked = [entry for entry in ranked if entry.offer.tier == lowest]
        ranked.sort(key=_by_score, reverse=True)
        return _tie_broken(ranked)

    def choose(self, load: Load, tried: Sequence[str]) -> list[Ranked]:
        """The winner, then the best of the rest; empty if nobody can take the task now."""
        ranked = pool = self.eligible(load)
        if tried and ranked:
            untried = [entry for entry in ranked if entry.offer.agent_id not in tried]
            pool = _tie_broken(untried) or [entry for entry in ranked if entry.offer.agent_id != tried[-1]] or ranked
        if self._canaries:
            pool = _canary_share(pool)
        if not pool or pool[0] is ranked[0]:
            return ranked[:KEPT_CANDIDATES]
        return [pool[0], *(entry for entry in ranked if entry is not pool[0])][:KEPT_CANDIDATES]

    def exclusions(self, load: Load) -> dict[str, str]:
        """Why each agent that is not eligible is not."""
        eligible = {entry.offer.agent_id for entry in self.eligible(load)}
        others = {
            offer.agent_id: "no_free_slot"
            if load.agents[offer.agent_id] >= offer.capacity or self._in_trial(offer, load)
            else "standby"
            for offer in self.present
            if offer.agent_id not in eligible
        }
        return others | self.excluded

    def _in_trial(self, offer: Offer, load: Load) -> bool:
        return offer.standing.on_trial and load.pairs[offer.agent_id, self.wanted.capability] > 0

    def _score(self, candidate: Candidate, in_flight: int) -> Ranked:
        offer, wanted = candidate.offer, self.wanted
        skills = {wanted.capability, *wanted.skills}
        signals = Signals(
            offer.agent_id,
            len(skills & offer.skills) / len(skills),
            offer.successes.get(wanted.source, 0),
            max(offer.reported_load, in_flight / offer.capacity),
            offer.standing.failure_rate(self.now),
        )
        scored = Scored.of(signals, self.policy.weights, self.scorer)
        entry = candidate.scores[in_flight] = Ranked(scored.score, scored, offer, scored.stored())
        return entry


def _tie_broken(ranked: list[Ranked]) -> list[Ranked]:
    ties = 1
    while ties < len(ranked) and ranked[ties].score == ranked[0].score:
        ties += 1
    if ties > 1:
        winner = int(random.random() * ties)
        ranked[0], ranked[winner] = ranked[winner], ranked[0]
    return ranked


def _canary_share(ranked: list[Ranked]) -> list[Ranked]:
    """Each canary gets its share whatever its score, and the rest only when no other agent is eligible."""
    roll = random.random() * 100
    for entry in ranked:
        roll -= entry.offer.traffic_percent or 0
        if roll < 0:
            return [entry]
    return _tie_broken([entry for entry in ranked if entry.offer.traffic_percent is None]) or ranked
