"""Removes tasks `REACH_TASK_RETENTION_DAYS` after they finished, with all that belongs to them."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q

from dispatch.models import Capability, Routing, Slot, TaskState
from dispatch.rules.task import FINAL
from dispatch.store import clock, task_times

EVERY_SECONDS = 60
BATCH = 1000

_REMOVE = """
    with tasks as (
        delete from dispatch_task where seq = any(%(seqs)s) returning task_id, root_task_id, trace_id
    ), states as (
        delete from dispatch_taskstate where seq = any(%(seqs)s)
    ), attempts as (
        delete from dispatch_attempt where seq = any(%(seqs)s)
    ), grants as (
        delete from dispatch_blobgrant where seq = any(%(seqs)s)
    ), aliases as (
        delete from dispatch_task where alias_of = any(array(select task_id from tasks))
    )
    -- A family's count goes with its last member, so that an old root does not renew a running chain's budget.
    delete from dispatch_family family
    using (select distinct coalesce(root_task_id, task_id) as root, trace_id from tasks) gone
    where family.root_task_id = gone.root and not exists (
        select from dispatch_task member
        where member.trace_id = gone.trace_id and gone.root in (member.root_task_id, member.task_id)
          and member.alias_of is null and member.seq <> all(%(seqs)s)
    )
"""


def _holding_a_business_key(cutoff: datetime) -> Q:
    """A dedupe window that is longer than the retention still holds."""
    holding, now, defaults = Q(), clock.now(), Routing.current().settings
    for capability in Capability.objects.all():
        opened_at = now - timedelta(seconds=capability.policy(defaults).dedupe_window_seconds)
        if opened_at < cutoff:
            holding |= Q(
                task__target_capability=capability.name,
                task__dedupe_digest__isnull=False,
                task__created_at__gt=opened_at,
            )
    return holding


def run() -> bool:
    cutoff = clock.now() - timedelta(days=settings.REACH_TASK_RETENTION_DAYS)
    expired = (
        TaskState.objects.filter(pk__lt=task_times.first_since(cutoff), status__in=FINAL, finished_at__lt=cutoff)
        .exclude(_holding_a_business_key(cutoff))
        .exclude(Exists(Slot.objects.filter(seq=OuterRef("pk"))))  # a cancelled task's agent may still be at work
    )
    with transaction.atomic(), connection.cursor() as cursor:
        locked = expired.select_for_update(skip_locked=True, of=["self"]).order_by("pk")
        if seqs := list(locked.values_list("pk", flat=True)[:BATCH]):
            cursor.execute(_REMOVE, {"seqs": seqs})
    return len(seqs) == BATCH
