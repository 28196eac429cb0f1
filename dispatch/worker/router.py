"""Claims waiting tasks and hands them to the courier."""

import asyncio
import itertools
import time
from datetime import datetime

from dispatch.rules import rates
from dispatch.rules.lanes import Lane
from dispatch.rules.offers import Load
from dispatch.rules.outcomes import Outcome
from dispatch.store import aftermath, buckets, clock, database, locks, loop, queue, tasks, transitions
from dispatch.store.index import index
from dispatch.store.pacing import Pace
from dispatch.store.pipeline import Connection
from dispatch.store.queue import Survey
from dispatch.transports.delivery import Delivery
from dispatch.worker.budget import Budget
from dispatch.worker.claim import MAX_TASKS, Claim
from dispatch.worker.courier import Courier
from dispatch.worker.lease import Lease
from dispatch.worker.vigil import Vigil

POLL_SECONDS = 0.25
SHIFT_IDLE_SECONDS = 2
_SHALLOW = 8  # how far to look into a lane that was blocked last time


class Router:
    def __init__(self, lease: Lease) -> None:
        self._lease, self._budget, self._vigil = lease, Budget(), Vigil()
        self.courier = Courier(lease, self._budget, self._slot_freed)
        self.nudged = asyncio.Event()
        self.stopping = False
        self._blocked, self._expects_few = True, False
        self._pace = Pace(gap_seconds=0.004)
        self._next_due_at: datetime | None = None
        self._depths: dict[Lane, int] = {}
        self._last_served: dict[Lane, int] = {}
        self._turns = itertools.count(1)
        self._in_doubt: list[Delivery] = []

    def _slot_freed(self) -> None:
        if self._blocked:
            self.nudged.set()

    @property
    def has_doubts(self) -> bool:
        return bool(self._in_doubt)

    async def work_shift(self) -> None:
        """Claims until no task has waited for a while."""
        busy_at = time.monotonic()
        while not self.stopping and self._lease.is_valid and time.monotonic() - busy_at < SHIFT_IDLE_SECONDS:
            await self._pace.next_turn()
            self.nudged.clear()
            saw_tasks, pause = await self._round()
            if saw_tasks or pause < POLL_SECONDS:
                busy_at = time.monotonic()
            if pause > 0:
                await loop.wait_for(self.nudged, pause)

    async def _round(self) -> tuple[bool, float]:
        """Says whether any task was waiting, and how long the next round can wait if nothing happens."""
        if self._next_due_at is not None and self._next_due_at <= (now := clock.now()):
            await queue.promote(now)
        self._blocked = True  # a slot that is freed during the round may be missed by it
        claim, written, worker_id = None, [], self._lease.worker_id
        try:
            async with database.transaction(locks.CLAIM, step="claims") as conn:
                # Our own count is read first: an attempt that passes to the shared count meanwhile is seen twice.
                own = [(*pair, count) for pair, count in self._budget.pairs.items()]
                survey = await queue.survey(conn, worker_id, MAX_TASKS, self._depths, self._expects_few)
                self._release_doubts()
                if survey.heads and (survey.index_is_behind or not index.is_current):
                    await index.refresh()
                claim = await self._open_claim(conn, survey, Load([*own, *survey.others]))
                await self._route(conn, claim, survey)
                if claim.changes:
                    written = transitions.apply(claim.changes, conn, worker_id)
                    buckets.write(conn, "capability", claim.tokens, claim.now)
        except BaseException:
            if claim is not None:  # the commit may have happened all the same
                self._in_doubt += self._deliveries(claim, worker_id)
            raise
        won = {seq for (seq,) in written}
        committed = [change for change in claim.changes if change.state.seq in won]
        deliveries = self._deliveries(claim, worker_id)
        self.courier.send_all([delivery for delivery in deliveries if delivery.attempt.seq in won])
        for delivery in deliveries:
            if delivery.attempt.seq not in won:
                self._budget.give_back(delivery.agent.pk, delivery.attempt.capability, delivery.task.request.size)
        aftermath.announce(committed)
        self._pace.count(len(committed))
        await self._vigil.keep(survey.heads, claim.load, claim.now)
        return bool(survey.heads), self._plan_next(claim, survey)

    async def _open_claim(self, conn: Connection, survey: Survey, load: Load) -> Claim:
        names, now = {lane.capability for lane in survey.heads}, clock.now()
        limits = {name: limit for name in names if (limit := index.policy(name).rate_limit)}
        return Claim(load, await buckets.read(conn, "capability", limits, now), self._budget, now)

    async def _route(self, conn: Connection, claim: Claim, survey: Survey) -> None:
        if picks := claim.pick(survey.heads, self._last_served):
            found = survey.tasks or await tasks.without_attempts([seq for seq, _ in picks], conn)
            for seq, lane in picks:
                if seq in found:
                    claim.route(found[seq], lane)

    def _deliveries(self, claim: Claim, worker_id: int) -> list[Delivery]:
        objection = self.courier.objection
        return [
            Delivery(change.applied(), new, claim.agents[new.seq], index.policy(new.capability), objection, worker_id)
            for change in claim.changes
            if (new := change.attempt) is not None and not new.offered
        ]

    def _release_doubts(self) -> None:
        """Holding the claim lock shows that the doubtful transaction is over, one way or the other."""
        while self._in_doubt:
            delivery = self._in_doubt.pop()
            # No revision matches this, so the task is read again and the attempt looked up by its id.
            delivery.task.state.revision = -1
            self.courier.send(delivery, Outcome("refused", error="Its commit was not confirmed.", cause="us"))

    def _plan_next(self, claim: Claim, survey: Survey) -> float:
        if len(self._last_served) > 20_000:
            self._last_served.clear()
        for lane in claim.served:
            self._last_served[lane] = next(self._turns)
        left = [lane for lane, head in survey.heads.items() if claim.served[lane] < len(head)]
        cut_short = any(claim.served[lane] >= self._depths.get(lane, MAX_TASKS) for lane in claim.served)
        self._depths = {lane: max(_SHALLOW, 2 * claim.served[lane]) for lane in left}
        self._blocked, self._next_due_at = bool(left), survey.next_due_at
        self._expects_few = not left and len(claim.changes) <= queue.FEW // 2
        if cut_short or (left and claim.changes and claim.was_full):
            return 0
        pauses = [POLL_SECONDS]
        if survey.next_due_at is not None:
            pauses.append((survey.next_due_at - clock.now()).total_seconds())
        for name in {lane.capability for lane in left} & claim.tokens.keys():
            if claim.tokens[name] < 1 and (limit := index.policy(name).rate_limit):
                pauses.append(max(rates.seconds_until_next(claim.tokens[name], limit), 0.005))
        return min(pauses)
