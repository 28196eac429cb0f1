"""Sends committed attempts and settles them."""

import asyncio
import errno
import logging
from collections.abc import Callable

from dispatch.rules import attempts
from dispatch.rules.outcomes import Outcome
from dispatch.rules.problems import Problem
from dispatch.rules.task import Change, Task
from dispatch.services import blobs
from dispatch.store import clock, loop, standings, transitions
from dispatch.store.database import UNAVAILABLE
from dispatch.store.index import index
from dispatch.transports.delivery import Delivery, Withheld
from dispatch.worker.budget import Budget
from dispatch.worker.lease import Lease

log = logging.getLogger(__name__)
_SLICE = 48
_OUR_ERRNOS = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL}


class Courier:
    def __init__(self, lease: Lease, budget: Budget, on_slot_freed: Callable[[], None]) -> None:
        self._lease, self._budget, self._on_slot_freed = lease, budget, on_slot_freed
        self.errands: set[asyncio.Task[None]] = set()

    def objection(self, delivery: Delivery) -> str | None:
        """Checked at the last moment: a worker that has stalled must not send what a person may have since retried."""
        now, deadline = clock.now(), delivery.task.state.deadline
        if not self._lease.is_valid or self._lease.worker_id != delivery.worker_id:
            return "The worker had lost its lease."
        if now >= delivery.attempt.start_before or (deadline is not None and now >= deadline):
            return "It was too late to send."
        return None

    def send_all(self, deliveries: list[Delivery]) -> None:
        """A slice at each turn of the loop, so that Postgres works on the next claim while these go out."""
        for delivery in deliveries[:_SLICE]:
            self.send(delivery)
        if rest := deliveries[_SLICE:]:
            asyncio.get_running_loop().call_soon(self.send_all, rest)

    def send(self, delivery: Delivery, outcome: Outcome | None = None) -> None:
        """Takes over the delivery's share of the budget. With an `outcome`, only settles it."""
        self.errands.add(asyncio.create_task(self._run(delivery, outcome)))

    async def _run(self, delivery: Delivery, outcome: Outcome | None) -> None:
        attempt, errand = delivery.attempt, asyncio.current_task()
        assert errand is not None
        try:
            outcome = outcome or await _deliver(delivery, errand)
            if outcome.kind == "unknown" and outcome.status is None and not self._lease.is_valid:
                outcome.cause = "us"  # a worker that wakes from a stall finds every delivery timed out
            await self._settle(delivery, outcome)
        finally:
            self.errands.discard(errand)
            self._budget.give_back(attempt.agent_id, attempt.capability, delivery.task.request.size)
            self._on_slot_freed()

    async def _settle(self, delivery: Delivery, outcome: Outcome) -> None:
        """Repeats until Postgres acknowledges, so that a restart of the database costs no result."""
        attempt, task, now = delivery.attempt, delivery.task, clock.now()

        def decide(current: Task) -> Change | None:
            own = current.attempt(attempt.attempt_id)
            # A receipt that overtook the reply knows better than a proxy's error.
            if own is None or (own.outcome == "accepted" and outcome.kind != "succeeded"):
                return None
            return attempts.settle(current, own, outcome, index, clock.now() if outcome.kind == "accepted" else now)

        noted = not standings.matters(attempt.agent_id, attempt.capability, outcome)
        while True:
            try:
                if not noted:  # first, so that no worker sends the task straight back to an agent that refused it
                    await standings.note(attempt.agent_id, attempt.capability, outcome)
                    noted = True
                await blobs.share_result(attempt.owner, attempt.seq, outcome.result)
                await transitions.transact(task, decide, len(outcome.result or ""))
                return
            except Problem:  # the task was cancelled long ago, and has been removed
                return
            except UNAVAILABLE:
                await asyncio.sleep(0.25)
            except Exception:
                log.exception("An outcome could not be stored; trying without its body", extra=_about(task))
                outcome, noted = Outcome(outcome.kind, error="The agent's reply could not be stored."), True
                await asyncio.sleep(1)


async def _deliver(delivery: Delivery, errand: asyncio.Task[None]) -> Outcome:
    try:
        transport = await loop.imported(f"dispatch.transports.{delivery.agent.kind}")
        # Nothing else cancels an errand, so this does what `asyncio.timeout` would, for much less.
        alarm = errand.get_loop().call_later(delivery.policy.timeout_ms / 1000, errand.cancel)
        try:
            outcome: Outcome = await transport.deliver(delivery)
            return outcome
        except asyncio.CancelledError:
            errand.uncancel()
            raise TimeoutError from None
        finally:
            alarm.cancel()
    except Withheld as why:
        return Outcome("refused", error=str(why), cause="us")
    except Exception as error:
        what = str(error) or f"no answer within {delivery.policy.timeout_ms} ms"
        described = f"{type(error).__name__}: {what}"
        if delivery.sent:
            return Outcome("unknown", error=described)
        if getattr(error, "errno", None) in _OUR_ERRNOS:
            log.warning("This worker could not open a connection: %s", error, extra=_about(delivery.task))
            await asyncio.sleep(1)  # or the task would come straight back
            return Outcome("refused", error=described, cause="us")
        return Outcome("refused", error=described, cause="unreachable")


def _about(task: Task) -> dict[str, str]:
    return {"task_id": task.request.task_id, "trace_id": task.request.trace_id}
