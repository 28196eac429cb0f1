"""Read these through the ORM; only `dispatch.store` writes them. JSON columns hold the text as it was sent."""

from django.db import models
from django.db.models import Q

from dispatch.models.fields import NameField, names


def _by(column: str, then: str, name: str) -> models.Index:
    """The condition keeps lookups by `seq` alone off this index: on a tiny table the planner sees no difference."""
    return models.Index(fields=[column, then], name=name, condition=Q(**{f"{column}__isnull": False}))


class Task(models.Model):
    """The request. It is apart from its state so that a transition copies no payload and touches few indexes."""

    seq = models.BigAutoField(primary_key=True)
    task_id = NameField()
    alias_of = NameField(null=True)  # set on a duplicate, which has no state of its own
    principal = NameField()
    tenant = NameField(null=True)
    source = NameField()
    target_capability = NameField()
    target_version = models.TextField(null=True)
    payload = models.TextField()
    context = models.TextField(null=True)
    metadata = models.TextField(null=True)
    skills = names()
    priority = models.SmallIntegerField()
    run_at = models.DateTimeField(null=True)
    business_key = NameField(null=True)
    dedupe_digest = models.UUIDField(null=True)
    fingerprint = models.UUIDField()  # of the whole request, to tell a repeat from a conflict
    trace_id = NameField()
    parent_task_id = NameField(null=True)
    root_task_id = NameField(null=True)
    replay_of = NameField(null=True)
    depth = models.IntegerField()
    path = names()
    created_at = models.DateTimeField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["task_id"], name="task_id_once"),)
        indexes = (
            _by("trace_id", "seq", "task_by_trace"),
            _by("target_capability", "seq", "task_by_capability"),
            _by("principal", "seq", "task_by_principal"),
            # A source is its principal's name unless an agent's id was given.
            models.Index(fields=["source", "seq"], name="task_by_source", condition=~Q(source=models.F("principal"))),
            _by("business_key", "seq", "task_by_key"),
            models.Index(fields=["dedupe_digest"], name="task_by_digest", condition=Q(dedupe_digest__isnull=False)),
            models.Index(fields=["alias_of"], name="task_aliases", condition=Q(alias_of__isnull=False)),
            models.Index(fields=["replay_of"], name="task_replays", condition=Q(replay_of__isnull=False)),
        )


class TaskState(models.Model):
    """`rules.task.State`, stored, with the result."""

    task = models.OneToOneField(
        Task, models.DO_NOTHING, primary_key=True, related_name="state", db_column="seq", db_constraint=False
    )
    revision = models.IntegerField(db_default=0)
    status = NameField()
    reason = NameField(null=True)
    capability = NameField()  # differs from the target after a fallback or a reroute
    version = models.TextField(null=True)
    since = models.DateTimeField()
    due_at = models.DateTimeField(null=True)
    deadline = models.DateTimeField(null=True)
    agent_id = NameField(null=True)
    attempt_count = models.IntegerField(db_default=0)
    retry_count = models.IntegerField(db_default=0)
    spent = models.IntegerField(db_default=0)
    round_started_at = models.DateTimeField(null=True)
    tried = names()
    fallback_path = names()
    left_for = models.TextField(null=True)
    effect_possible = models.BooleanField(db_default=False)
    pinned_agent = models.TextField(null=True)
    pinned_endpoint = models.TextField(null=True)
    auto_resumed = models.BooleanField(db_default=False)
    claimed_by = models.TextField(null=True)
    has_context = models.BooleanField(db_default=False)
    result = models.TextField(null=True)
    error = models.TextField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = (
            _by("status", "task", "state_by_status"),
            models.Index(
                fields=["agent_id", "task"],
                name="state_by_agent",
                condition=Q(agent_id__isnull=False) & ~Q(status="running"),
            ),
            _by("reason", "task", "state_by_reason"),
            models.Index(
                fields=["capability", "reason", "task"], name="state_operator_queue", condition=Q(status="manual")
            ),
            models.Index(
                fields=["deadline"],
                name="state_deadlines",
                condition=Q(deadline__isnull=False)
                & (Q(status__in=["pending", "retry"]) | Q(status="manual", effect_possible=False)),
            ),
            models.Index(
                fields=["finished_at"], name="state_contexts", condition=Q(has_context=True, status="succeeded")
            ),
        )


class Attempt(models.Model):
    """`rules.task.Attempt`, stored, with the candidates."""

    pk = models.CompositePrimaryKey("task", "number")
    task = models.ForeignKey(
        Task, models.DO_NOTHING, related_name="attempts", db_column="seq", db_constraint=False, db_index=False
    )
    number = models.IntegerField()
    attempt_id = models.UUIDField()
    agent_id = NameField()
    owner = NameField(null=True)
    capability = NameField()
    endpoint = models.TextField(null=True)
    side_effect = models.BooleanField()
    idempotent = models.BooleanField()
    started_at = models.DateTimeField()
    start_before = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    outcome = models.TextField(null=True)
    agent_status = models.IntegerField(null=True)
    error = models.TextField(null=True)
    reference = models.TextField(null=True)
    evidence = models.TextField(null=True)
    candidates = models.TextField()  # JSON; read it with `rules.scoring.read_candidates`
