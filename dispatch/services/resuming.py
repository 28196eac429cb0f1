"""Takes tasks out of the operator queue when their capability is back."""

from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from dispatch.models import Capability, TaskState
from dispatch.rules import lifecycle
from dispatch.rules.offers import Load, Wanted
from dispatch.rules.routing import Shortlist
from dispatch.store import clock, queue, transitions
from dispatch.store.index import index
from dispatch.store.loop import in_thread
from dispatch.store.parked import causes
from dispatch.transports import client

_BATCH = 200
_ROUTE = ("capability", "version", "task__tenant", "pinned_agent")


async def resume_parked() -> bool:
    """One batch for each kind of parked task. Returns whether more may be left."""
    names = {name for name, _, _ in await causes() if not index.policy(name).paused}
    in_outage = [name for name, capability in index.capabilities.items() if capability.outage_since]
    if not names and not in_outage:
        return False
    await index.refresh()
    now, load = clock.now(), await queue.current_load()
    oldest = now - timedelta(seconds=index.settings.auto_resume_max_age_seconds)
    resumable = TaskState.objects.filter(
        Q(reason="no_agent") | Q(reason="attempts_exhausted", auto_resumed=False),
        Q(task__created_at__gt=oldest) | Q(task__run_at__gt=oldest),
        since__gt=oldest,  # implied, and spares old tasks the join
        status="manual",
        claimed_by=None,
        effect_possible=False,
    )
    routes = await in_thread(lambda: list(resumable.filter(capability__in=names).values_list(*_ROUTE).distinct()))
    shortlists = [index.shortlist(Wanted(*route), now) for route in routes]
    await in_thread(_track_outages, shortlists, in_outage, load, now)
    more = False
    for shortlist in shortlists:
        parked = resumable.filter(**dict(zip(_ROUTE, shortlist.wanted, strict=False))).order_by("pk")
        if shortlist.has_somebody(load):
            more |= await _resume(await in_thread(_recovered, parked, shortlist.wanted.capability)) == _BATCH
        elif await _needs_trial(shortlist, load):
            await _resume(parked[:1], as_trial=True)
    return more


def _track_outages(shortlists: list[Shortlist], in_outage: list[str], load: Load, now: datetime) -> None:
    served = {shortlist.wanted.capability for shortlist in shortlists if shortlist.has_somebody(load)}
    down = {shortlist.wanted.capability for shortlist in shortlists} - served
    if began := down.difference(in_outage):
        Capability.objects.filter(name__in=began).update(outage_since=now)
    if ended := set(in_outage) - down:
        Capability.objects.filter(name__in=ended).update(outage_since=None, recovered_at=now)


def _recovered(parked: QuerySet[TaskState], name: str) -> QuerySet[TaskState]:
    recovered_at = Capability.objects.filter(name=name).values("recovered_at")
    return parked.filter(Q(reason="no_agent") | Q(since__lte=recovered_at))[:_BATCH]


async def _needs_trial(shortlist: Shortlist, load: Load) -> bool:
    """With every task parked, nothing would ever show that a failing agent has recovered."""
    capability = shortlist.wanted.capability
    if load.capabilities[capability] or any(lane.capability == capability for lane in await queue.waiting_lanes()):
        return False
    for entry in shortlist.eligible(load)[:3]:
        agent = index.agents.get(entry.agent_id)
        unreachable = index.standing(entry.agent_id, capability).unreachable
        if agent and (not unreachable or agent.endpoint is None or await client.is_reachable(agent.endpoint)):
            return True
    return False


async def _resume(parked: QuerySet[TaskState], as_trial: bool = False) -> int:
    if seqs := await in_thread(lambda: list(parked.values_list("pk", flat=True))):
        await transitions.transact_all(seqs, lambda task: lifecycle.resume(task, clock.now(), as_trial=as_trial))
    return len(seqs)
