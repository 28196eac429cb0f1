from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

ACCEPTED = "task.accepted"
_ROUTINE_ACTIONS = [ACCEPTED, "attempt.started", "attempt.finished"]
_FIRST_OF_TASK = Q(action=ACCEPTED) | Q(task_seq__isnull=True)


class Entry(models.Model):
    """One thing that happened. A trigger refuses updates and deletions.

    Every task writes three of these, so indexes are few and partial: a task's later entries are found through
    `task_seq`, and searches by time, principal, tenant and capability go through the seals.
    """

    at = models.DateTimeField(db_default=Now())
    action = models.TextField(db_collation="C")
    principal = models.TextField(db_collation="C")
    tenant = models.TextField(null=True, db_collation="C")
    capability = models.TextField(null=True, db_collation="C")
    task_seq = models.BigIntegerField(null=True)
    task_id = models.TextField(null=True, db_collation="C")
    trace_id = models.TextField(null=True, db_collation="C")
    agent_id = models.TextField(null=True)
    status = models.TextField(null=True)  # the task's, after the change
    outcome = models.TextField(null=True)
    duration_ms = models.FloatField(null=True)
    fallback_path = ArrayField(models.TextField(), null=True)
    summary = models.TextField(null=True)  # redacted parameters, stored once per task
    detail = models.TextField(null=True)  # JSON

    class Meta:
        indexes = (
            models.Index(name="audit_entry_task_seq", fields=["task_seq"], condition=Q(task_seq__isnull=False)),
            models.Index(name="audit_entry_task_id", fields=["task_id"], condition=_FIRST_OF_TASK),
            models.Index(name="audit_entry_trace_id", fields=["trace_id"], condition=_FIRST_OF_TASK),
            models.Index(name="audit_entry_action", fields=["action", "id"], condition=~Q(action__in=_ROUTINE_ACTIONS)),
        )

    def __str__(self) -> str:
        return f"{self.action} by {self.principal}"


class Seal(models.Model):
    """A signed digest of the entries with `after_id < id <= last_id`, and a table of contents for searches."""

    number = models.BigIntegerField(primary_key=True)
    after_id = models.BigIntegerField()
    last_id = models.BigIntegerField(unique=True)
    entries = models.IntegerField()
    oldest_at = models.DateTimeField(db_index=True)
    newest_at = models.DateTimeField(db_index=True)
    terms = ArrayField(models.TextField())  # "principal:billing", "capability:ticket.create", "action:task.accepted"
    digest = models.TextField()
    previous = models.TextField()  # the signature of the seal before
    signature = models.TextField()

    class Meta:
        indexes = (GinIndex(name="audit_seal_terms", fields=["terms"]),)

    def __str__(self) -> str:
        return f"seal {self.number}"


class Head(models.Model):
    """The one signed row that says where the chain ends, so that its newest seals cannot vanish unnoticed."""

    id = models.SmallIntegerField(primary_key=True)
    number = models.BigIntegerField(default=0)
    last_id = models.BigIntegerField(default=0)
    previous = models.TextField(default="")  # the signature of the newest seal
    expired_before = models.DateTimeField(null=True)  # retention may have removed entries older than this
    signature = models.TextField()

    def __str__(self) -> str:
        return f"{self.number}:{self.previous}"
