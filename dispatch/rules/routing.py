"""Which agents may take a task, and in what order."""

import functools
import itertools
import math
import random
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter

from dispatch.rules.breaker import CLEAN
from dispatch.rules.offers import Load, Offer, Wanted
from dispatch.rules.policy import Policy
from dispatch.rules.scoring import Scored, Scorer, Signals, score

KEPT_CANDIDATES = 5
_by_score = attrgetter("score")


class Shortlist:
    """The offers for one kind of task at one moment. Only the load changes from task to task."""

    def __init__(self, offers: Sequence[Offer], wanted: Wanted, policy: Policy, scorer: Scorer, now: datetime) -> None:
        self.wanted, self.policy, self.scorer, self.now = wanted, policy, scorer, now
        self.excluded = {offer.agent_id: why for offer in offers if (why := self._unfit(offer))}
        self.present = self._remaining(offers)
        if any(offer.health == "healthy" for offer in self.present):
            self.excluded |= {offer.agent_id: "suspect" for offer in self.present if offer.health == "suspect"}
            self.present = self._remaining(self.present)
        unusual = [offer for offer in self.present if offer.standing is not CLEAN or not offer.listening]
        self.excluded |= {offer.agent_id: why for offer in unusual if (why := self._away(offer))}
        self._open = {offer.agent_id: offer for offer in self._remaining(self.present)}
        self._dependable = any(offer.listening and not offer.standing.on_trial for offer in self.present)
        self._trials = any(offer.standing.on_trial for offer in unusual)
        self._tiers = len({offer.tier for offer in self.present}) > 1
        self._canaries = {
            offer.agent_id: offer.traffic_percent for offer in self.present if offer.traffic_percent is not None
        }
        self._by_score_alone = scorer is score and not (self._trials or self._tiers or self._canaries)

    def _remaining(self, offers: Sequence[Offer]) -> Sequence[Offer]:
        return [offer for offer in offers if offer.agent_id not in self.excluded] if self.excluded else offers

    def _unfit(self, offer: Offer) -> str | None:
        _, version, tenant, pinned_agent, _, _ = self.wanted
        if pinned_agent is not None and pinned_agent != offer.agent_id:
            return "pinned_elsewhere"
        if not offer.allowed:
            return "not_allowed"
        if offer.tenant is not None and offer.tenant != tenant:
            return "other_tenant"
        if version is not None and version not in offer.versions:
            stands_for_default = None in offer.versions and version == self.policy.default_version
            if not stands_for_default:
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
        for offer in self._open.values():
            room += self._free_slots(offer, load)
            if room >= enough:
                return enough
        return room

    def eligible(self, load: Load) -> list[Scored]:
        """Best first, ties at random."""
        offers = [offer for offer in self._open.values() if self._free_slots(offer, load)]
        if self._tiers and offers:
            lowest = min(offer.tier for offer in offers)
            offers = [offer for offer in offers if offer.tier == lowest]
        random.shuffle(offers)
        return sorted(
            (self._score(offer, load.agents[offer.agent_id]) for offer in offers), key=_by_score, reverse=True
        )

    def choose(self, load: Load, tried: Sequence[str]) -> list[Scored]:
        """The winner, then the best of the rest; empty if nobody can take the task now."""
        if self._by_score_alone and not tried:
            return self._best_few(load)
        ranked = pool = self.eligible(load)
        if tried:
            untried = [entry for entry in ranked if entry.agent_id not in tried]
            pool = untried or [entry for entry in ranked if entry.agent_id != tried[-1]] or ranked
        winner = self._canary_share(pool)[:1]
        return [*winner, *(entry for entry in ranked if entry is not winner[0])][:KEPT_CANDIDATES]

    def exclusions(self, load: Load) -> dict[str, str]:
        """Why each agent that is not eligible is not."""
        eligible = {entry.agent_id for entry in self.eligible(load)}
        return self.excluded | {
            agent_id: "standby" if self._free_slots(offer, load) else "no_free_slot"
            for agent_id, offer in self._open.items()
            if agent_id not in eligible
        }

    def _best_few(self, load: Load) -> list[Scored]:
        """The head of `eligible` without scoring every agent: under our own scorer, load can only lower a score."""
        idle, in_flight = self._when_idle, load.agents
        best, to_beat = list[Scored](), -math.inf
        first = int(random.random() * self._leaders)  # start anywhere among the equally good
        for position in itertools.chain(range(first, self._leaders), range(first), range(self._leaders, len(idle))):
            ceiling, agent_id, capacity, scores = idle[position]
            if ceiling <= to_beat:
                break
            if (count := in_flight.get(agent_id, 0)) < capacity:
                entry = scores.get(count) or self._score(self._open[agent_id], count)
                if entry.score > to_beat:
                    best.append(entry)
                    if len(best) >= KEPT_CANDIDATES:
                        best.sort(key=_by_score, reverse=True)
                        to_beat = best[KEPT_CANDIDATES - 1].score
        return sorted(best, key=_by_score, reverse=True)[:KEPT_CANDIDATES]

    @functools.cached_property
    def _when_idle(self) -> list[tuple[float, str, int, dict[int, Scored]]]:
        """Best first: each agent's score with nothing in flight, its id, its capacity and its scores by load."""
        ranked = [
            (self._score(offer, 0).score, offer.agent_id, offer.capacity, offer.scores[self.wanted])
            for offer in self._open.values()
        ]
        return sorted(ranked, key=lambda entry: random.random() * 1e-7 - entry[0])

    @functools.cached_property
    def _leaders(self) -> int:
        return sum(entry[0] == self._when_idle[0][0] for entry in self._when_idle)

    def _canary_share(self, ranked: list[Scored]) -> list[Scored]:
        """Each canary gets its share whatever its score, and the rest only when no other agent is eligible."""
        roll = random.random() * 100
        for entry in ranked if self._canaries else ():
            roll -= self._canaries.get(entry.agent_id, 0)
            if roll < 0:
                return [entry]
        return [entry for entry in ranked if entry.agent_id not in self._canaries] or ranked

    def _free_slots(self, offer: Offer, load: Load) -> int:
        free = offer.capacity - load.agents[offer.agent_id]
        if self._trials and offer.standing.on_trial:
            free = min(free, 1 - load.pairs[offer.agent_id, self.wanted.capability])
        return free if free > 0 else 0

    def _score(self, offer: Offer, in_flight: int) -> Scored:
        wanted = self.wanted
        scores = offer.scores.setdefault(wanted, {})
        if in_flight not in scores:
            skills = {wanted.capability, *wanted.skills}
            signals = Signals(
                offer.agent_id,
                len(skills & offer.skills) / len(skills),
                offer.successes.get(wanted.source, 0),
                max(offer.reported_load, in_flight / offer.capacity),
                offer.standing.failure_rate(self.now),
            )
            scores[in_flight] = Scored.of(signals, self.policy.weights, self.scorer)
        return scores[in_flight]
