"""The live settings, and how a capability's policy is layered over them."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from dispatch.rules.problems import Problem
from dispatch.rules.values import (
    CapabilityName,
    Count,
    Label,
    Labels,
    Millis,
    Name,
    PositiveMillis,
    Seconds,
    Strict,
    Text,
    convert,
)

Weight = Annotated[float, Meta(ge=0, le=100)]
AGENT_FIELDS = ("description", "input_schema", "tags", "timeout_ms", "soft_timeout_ms", "receipt_timeout_ms")


class Weights(Strict, kw_only=True):
    skill_match: Weight = 0.5
    affinity: Weight = 0.2
    availability: Weight = 0.3
    reliability: Weight = 0.3


class RateLimit(Strict, kw_only=True):
    qps: Annotated[float, Meta(ge=0.00001, le=1_000_000)]
    burst: Count | None = None  # one second's worth


class Settings(Strict, kw_only=True):
    """`GET /routing`."""

    strategy: Literal["weighted_score"] = "weighted_score"
    weights: Weights = msgspec.field(default_factory=Weights)
    timeout_ms: PositiveMillis = 30_000
    read_max_attempts: Count = 3
    write_max_attempts: Count = 2
    backoff_base_ms: Millis = 500
    backoff_cap_ms: Millis = 30_000
    no_agent_timeout_ms: Millis = 30_000
    fallback_agent_id: Name = "manual_operator"
    auto_resume_max_age_seconds: Seconds = 3600
    heartbeat_interval_seconds: Annotated[float, Meta(ge=1, le=86_400)] = 10
    suspect_after_missed: Annotated[int, Meta(ge=1, le=1000)] = 2
    dead_after_missed: Annotated[int, Meta(ge=1, le=1000)] = 3
    scan_interval_seconds: Annotated[float, Meta(ge=1, le=86_400)] = 30  # between probes
    breaker_failures: Count = 5
    breaker_pause_seconds: Annotated[float, Meta(gt=0, le=300)] = 5
    context_enabled: bool = True
    context_max_kb: Annotated[int, Meta(ge=1, le=1024)] = 64
    context_ttl_seconds: Seconds = 300
    max_depth: Annotated[int, Meta(ge=0, le=1000)] = 16
    max_descendants: Count = 10_000
    channel_priority: Labels = []
    fallback_allowlist: Labels = []


class Policy(Strict, kw_only=True):
    """`GET /capabilities/{name}`. `effective_policy` takes some of these defaults from the settings instead."""

    description: Text = ""
    input_schema: dict[str, Any] | None = None
    version_schemas: dict[Label, dict[str, Any]] = {}
    default_version: Label | None = None
    tags: Labels = []
    side_effect: bool = True
    timeout_ms: PositiveMillis = 30_000
    soft_timeout_ms: PositiveMillis | None = None
    receipt_timeout_ms: PositiveMillis = 600_000
    sla_ms: PositiveMillis | None = None
    max_attempts: Count = 2
    retry_for_ms: Millis | None = None
    backoff_base_ms: Millis = 500
    backoff_cap_ms: Millis = 30_000
    no_agent_timeout_ms: Millis = 30_000
    rate_limit: RateLimit | None = None
    max_concurrency: Count | None = None
    weights: Weights = msgspec.field(default_factory=Weights)
    fallback: Annotated[list[CapabilityName], Meta(max_length=20)] = []
    on_exhausted: Literal["manual", "fail"] = "manual"
    requires_approval: bool = False
    dedupe_window_seconds: Seconds = 600
    dedupe_fields: Labels | None = None
    require_business_key: bool = False
    redact: Labels = []
    paused: bool = False

    def schema_for(self, version: str | None) -> dict[str, Any] | None:
        return self.version_schemas.get(version or "", self.input_schema)


def effective_settings(overrides: dict[str, Any]) -> Settings:
    settings: Settings = convert(overrides, Settings)
    if settings.suspect_after_missed > settings.dead_after_missed:
        raise Problem("invalid_request", "`suspect_after_missed` may not exceed `dead_after_missed`.")
    return settings


def effective_policy(declared: dict[str, Any], overrides: dict[str, Any], settings: Settings) -> Policy:
    """Defaults, then what agents declared, then what an admin set."""
    inherited = ("timeout_ms", "backoff_base_ms", "backoff_cap_ms", "no_agent_timeout_ms")
    fields = {name: getattr(settings, name) for name in inherited} | declared | overrides
    writes = fields.get("side_effect", True)
    fields.setdefault("max_attempts", settings.write_max_attempts if writes else settings.read_max_attempts)
    if isinstance(own_weights := fields.get("weights", {}), dict):
        fields["weights"] = msgspec.structs.asdict(settings.weights) | own_weights
    policy: Policy = convert(fields, Policy)
    return policy


def patched(overrides: dict[str, Any], changes: dict[str, Any], kind: type[Policy | Settings]) -> dict[str, Any]:
    """Changes the fields given, single weights included. A null gives a field back to its default."""
    if unknown := [name for name in changes if name not in kind.__struct_fields__]:
        raise Problem("invalid_request", f"Unknown field `{unknown[0]}`; use {', '.join(kind.__struct_fields__)}.")
    merged = overrides | changes
    if isinstance(changes.get("weights"), dict):
        merged["weights"] = _without_nulls(overrides.get("weights", {}) | changes["weights"]) or None
    return _without_nulls(merged)


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
