from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from dispatch.models.access import Principal
from dispatch.models.fields import DocumentField, NameField, SecretField, names


class Agent(models.Model):
    class Kind(models.TextChoices):
        """How tasks reach the agent; each kind has a module in `dispatch.transports`."""

        HTTP = "http"
        PULL = "pull"
        TOOL = "tool"
        MCP = "mcp"
        A2A = "a2a"
        CHANNEL = "channel"

    agent_id = NameField(primary_key=True)
    # An agent that an admin added may have no owner: it then serves every tenant.
    owner = models.ForeignKey(Principal, models.CASCADE, null=True, related_name="agents")
    kind = models.TextField(choices=Kind, default=Kind.HTTP)
    endpoint = models.TextField(null=True)
    skills = names()  # "name" or "name@version"
    tags = names()
    tier = models.IntegerField(default=0)
    traffic_percent = models.FloatField(null=True)
    idempotent = models.BooleanField(default=False)
    max_concurrency = models.IntegerField(default=64)  # with heartbeats, the live instances' sum counts instead
    heartbeat_interval = models.FloatField(null=True)  # null: sends none
    signing_secret = SecretField(null=True)
    credentials = SecretField(null=True)  # headers for an agent that an admin added
    options = DocumentField(default=dict)  # what the kind needs besides: a success rule, a probe
    probe_failures = models.IntegerField(default=0)
    claiming_until = models.DateTimeField(null=True)
    drained = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    left_at = models.DateTimeField(null=True)  # the row stays, so the id keeps its owner and its secret


class Instance(models.Model):
    """One replica of an agent that sends heartbeats."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="instances", db_index=False)
    instance_id = NameField(default="")
    max_concurrency = models.IntegerField()
    load_level = models.FloatField(default=0)
    last_beat_at = models.DateTimeField()
    excused_at = models.DateTimeField(null=True)  # silence before this moment was our own downtime
    recent_beats = ArrayField(models.DateTimeField(), default=list)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["agent", "instance_id"], name="instance_once"),)


class TrackRecord(models.Model):
    """`rules.breaker.Standing`, stored. A clean record has no row, so a success usually writes nothing."""

    agent_id = NameField()
    capability = NameField()
    standing = DocumentField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["agent_id", "capability"], name="track_record_once"),)


class Familiarity(models.Model):
    """Past successes between a source and an agent, counted until more would not change the score."""

    agent_id = NameField()
    source = NameField()
    successes = models.IntegerField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["agent_id", "source"], name="familiarity_once"),)
