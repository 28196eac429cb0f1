"""One round of routing: from a survey of the lanes to the attempts that will be committed."""

import functools
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from dispatch.models import Agent
from dispatch.rules import attempts, ids, lanes, lifecycle
from dispatch.rules.lanes import Lane
from dispatch.rules.offers import Load, Wanted
from dispatch.rules.scoring import Scored
from dispatch.rules.task import WAITING, Attempt, Change, Task
from dispatch.rules.values import MIB
from dispatch.store.index import index
from dispatch.worker.budget import Budget

MAX_TASKS = 256
MAX_BYTES = 8 * MIB
OFFER_LIFE = timedelta(seconds=5)


@functools.lru_cache
def _start_within(timeout_ms: int) -> timedelta:
    """Long enough for clocks that differ, and short enough for an operator to wait out."""
    return timedelta(milliseconds=min(max(timeout_ms, 5_000), 30_000))


class Claim:
    def __init__(self, load: Load, tokens: dict[str, float], budget: Budget, now: datetime) -> None:
        self.load, self.tokens, self.budget, self.now = load, tokens, budget, now
        self.changes: list[Change] = []
        self.agents: dict[int, Agent] = {}  # by task, as they stood when chosen
        self.served: Counter[Lane] = Counter()
        self.was_full = False
        self._picked: Counter[str] = Counter()

    def pick(
        self, heads: Mapping[Lane, list[tuple[int, int]]], last_served: Mapping[Lane, int]
    ) -> list[tuple[int, Lane]]:
        """The tasks worth reading, in the order in which they deserve a slot."""
        picks, room = list[tuple[int, Lane]](), MAX_BYTES
        for seq, size, lane in lanes.in_turn(
            {lane: self._within_limits(lane, heads[lane]) for lane in heads}, last_served
        ):
            picks.append((seq, lane))
            room -= size
            if len(picks) == MAX_TASKS or room <= 0:
                self.was_full = True
                break
        return picks

    def _within_limits(self, lane: Lane, head: list[tuple[int, int]]) -> Iterator[tuple[int, int, Lane]]:
        name, policy = lane.capability, index.policy(lane.capability)
        if not index.may_call(lane.principal, name):
            yield from ((seq, size, lane) for seq, size in head)  # to be failed
            return
        if policy.paused or not self.budget.admits(name):
            return
        shortlist = index.shortlist(Wanted(*lane[:4], lane.principal), self.now)
        allowed = min(self.tokens.get(name, MAX_TASKS), (policy.max_concurrency or 1e9) - self.load.capabilities[name])
        for seq, size in head[: shortlist.room(self.load, len(head))]:
            if self._picked[name] + 1 > allowed:
                return
            self._picked[name] += 1
            yield seq, size, lane

    def route(self, task: Task, lane: Lane) -> None:
        request, state = task.request, task.state
        if state.status not in WAITING or lanes.lane_of(request, state) != lane or self._not_yet_due(task):
            return  # it moved between the survey and the read
        if (change := self._stop(task)) is None and self.budget.admits(state.capability):
            wanted = Wanted(*lane[:4], request.source, tuple(request.skills))
            if ranked := index.shortlist(wanted, self.now).choose(self.load, state.tried):
                change = self._start(task, ranked)
        if change is not None:
            self.changes.append(change)
            self.served[lane] += 1

    def _not_yet_due(self, task: Task) -> bool:
        return task.state.due_at is not None and task.state.due_at > self.now

    def _stop(self, task: Task) -> Change | None:
        state = task.state
        if not index.may_call(task.request.principal, state.capability):
            return lifecycle.stop(task, "not_allowed", self.now)
        if state.effect_possible and not index.is_idempotent(state.pinned_agent or "", state.pinned_endpoint):
            return lifecycle.stop(task, "outcome_unknown", self.now)
        return None if state.deadline is None else lifecycle.expire(task, self.now)

    def _start(self, task: Task, ranked: list[Scored]) -> Change:
        state, now = task.state, self.now
        agent = self.agents[state.seq] = index.agents[ranked[0].agent_id]
        policy, pulls = index.policy(state.capability), agent.kind == "pull"
        attempt = Attempt(
            seq=state.seq,
            number=state.attempt_count + 1,
            attempt_id=ids.random_id(),
            agent_id=agent.agent_id,
            owner=agent.owner_id,
            capability=state.capability,
            endpoint=agent.endpoint,
            side_effect=policy.side_effect,
            idempotent=agent.idempotent,
            started_at=now,
            start_before=now + (2 * OFFER_LIFE if pulls else _start_within(policy.timeout_ms)),
            expires_at=now + OFFER_LIFE if pulls else None,
            candidates=f"[{','.join([entry.stored() for entry in ranked])}]",
        )
        self.load.add(agent.agent_id, state.capability)
        if state.capability in self.tokens:
            self.tokens[state.capability] -= 1
        if not pulls:
            self.budget.take(agent.agent_id, state.capability, task.request.size)
        return attempts.start(task, attempt)
