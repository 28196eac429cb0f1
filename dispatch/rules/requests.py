"""What producers and agents send."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from dispatch.rules import outcomes
from dispatch.rules.outcomes import Outcome
from dispatch.rules.values import (
    LEFT_OUT,
    MAX_BATCH,
    CapabilityName,
    Count,
    JsonObject,
    JsonObjectOrNull,
    Label,
    Labels,
    Moment,
    Name,
    PositiveMillis,
    Share,
    Skill,
    Strict,
    Text,
)

Url = Annotated[Text, Meta(description="An http or https URL.")]
Skills = Annotated[list[Skill], Meta(min_length=1, max_length=1000)]
Wait = Annotated[float, Meta(ge=0, le=300)]
ABSENT = msgspec.Raw()


class Submission(Strict, kw_only=True):
    """`payload`, `context` and `metadata` are JSON objects, kept as they were sent."""

    target_capability: CapabilityName
    payload: JsonObject
    task_id: Name | None = None
    business_key: Label | None = None
    trace_id: Label | None = None
    parent_task_id: Name | None = None
    context: JsonObjectOrNull = LEFT_OUT
    metadata: JsonObjectOrNull = LEFT_OUT
    version: Label | None = None
    skills: Annotated[list[CapabilityName], Meta(max_length=100)] = []
    source: Name | None = None
    priority: Annotated[int, Meta(ge=0, le=9)] = 5
    run_at: Moment | None = None
    deadline: Moment | None = None


class Definition(Strict, kw_only=True):
    """What an agent may say about a capability that it serves. With `name@version`, the schema is that version's."""

    name: Skill
    description: Text | None = None
    input_schema: dict[str, Any] | None = None
    tags: Labels | None = None
    side_effect: bool | None = None
    timeout_ms: PositiveMillis | None = None
    soft_timeout_ms: PositiveMillis | None = None
    receipt_timeout_ms: PositiveMillis | None = None


class Profile(Strict, kw_only=True):
    """What every agent has, whether it registers itself or an admin adds it."""

    agent_id: Name
    endpoint: Url | None = None
    max_concurrency: Count = 64
    tags: Labels = []
    tier: Annotated[int, Meta(ge=0, le=1000)] = 0
    traffic_percent: Annotated[float, Meta(ge=0, le=100)] | None = None
    idempotent: bool = False
    capabilities: Annotated[list[Definition], Meta(max_length=1000)] = []


class Registration(Profile, kw_only=True):
    skills: Skills
    instance_id: Label | None = None
    load_level: Share = 0
    heartbeat_interval: Annotated[float, Meta(ge=1, le=86_400)] | None = None


class Heartbeat(Strict, kw_only=True):
    instance_id: Label | None = None
    load_level: Share | None = None


class Claim(Strict, kw_only=True):
    wait: Wait = 0
    max: Annotated[int, Meta(ge=1, le=MAX_BATCH)] = 1
    claim_id: Label | None = None
    timeout_ms: PositiveMillis | None = None  # expect the first receipt within this time


class Receipt(Strict, kw_only=True):
    attempt_id: Label
    status: Literal["succeeded", "failed", "unknown", "running"]
    result: msgspec.Raw = LEFT_OUT
    error: msgspec.Raw = LEFT_OUT
    retryable: bool = False
    timeout_ms: PositiveMillis | None = None  # `running`: expect the next receipt within this time

    def outcome(self) -> Outcome:
        if self.status == "running":
            return Outcome("accepted", wait_ms=self.timeout_ms)
        if self.status == "succeeded":
            return outcomes.success(bytes(self.result).decode())
        error = bytes(self.error).decode()
        if error.startswith(('"', "null")):  # any other JSON is kept as its text
            error = msgspec.json.decode(error)
        failure: outcomes.Kind = "errored" if self.retryable else "rejected"
        return Outcome("unknown" if self.status == "unknown" else failure, error=error or f"Reported as {self.status}.")
