"""The order and the explanation of the fields in the two editors."""

from typing import Any

from django.utils.translation import gettext_lazy as _

Groups = list[tuple[Any, dict[str, Any]]]

_TIMING = {
    "timeout_ms": _("For one delivery, from start to end."),
    "no_agent_timeout_ms": _("How long a task waits when nobody can take it."),
}
_BACKOFF = {
    "backoff_base_ms": _("The first pause before a retry; it doubles."),
    "backoff_cap_ms": _("The longest pause before a retry."),
}

POLICY: Groups = [
    (
        _("Contract"),
        {
            "description": _("Callers and models see this."),
            "redact": _("Further payload fields to mask in the audit log."),
            "side_effect": _("If true, an unknown outcome is never repeated on another agent."),
            "requires_approval": _("Each task waits for an operator first."),
            "tags": _("Separated by commas."),
            "default_version": _("For tasks that ask for none."),
            "input_schema": _("JSON Schema that each payload must satisfy."),
            "version_schemas": _("A schema for each version that has its own."),
        },
    ),
    (
        _("Time limits"),
        {
            **_TIMING,
            "soft_timeout_ms": _("Only warns and alerts."),
            "receipt_timeout_ms": _("How long to wait for a receipt after a 202."),
            "sla_ms": _("The doctor command warns if retries cannot fit in this."),
        },
    ),
    (
        _("Retries"),
        {
            "max_attempts": _("The first attempt counts."),
            "retry_for_ms": _("If set, safe retries go on this long instead."),
            **_BACKOFF,
            "fallback": _("Other capabilities to try, in order."),
            "on_exhausted": _("Go to the operator queue, or fail."),
        },
    ),
    (
        _("Traffic"),
        {
            "rate_limit.qps": _("Deliveries per second, over all workers."),
            "rate_limit.burst": _("How many may go at once after a lull."),
            "max_concurrency": _("Tasks in flight, over all agents."),
            "dedupe_window_seconds": _("How long a business key holds off a duplicate."),
            "dedupe_fields": _("The payload fields that count; empty means all."),
            "require_business_key": _("Refuse tasks that have none."),
        },
    ),
]

SETTINGS: Groups = [
    (
        _("Defaults for capabilities"),
        {
            **_TIMING,
            "read_max_attempts": _("For read-only capabilities."),
            "write_max_attempts": _("For capabilities with side effects."),
            **_BACKOFF,
        },
    ),
    (
        _("Health"),
        {
            "heartbeat_interval_seconds": _("For agents that state none."),
            "suspect_after_missed": _("Missed heartbeats until an agent is suspect."),
            "dead_after_missed": _("Missed heartbeats until an agent is dead."),
            "scan_interval_seconds": _("Between probes of agents that send no heartbeat."),
            "breaker_failures": _("Failures in a row that open a breaker."),
            "breaker_pause_seconds": _("The first pause before a trial."),
        },
    ),
    (
        _("Chains and context"),
        {
            "max_depth": _("The longest chain of tasks."),
            "max_descendants": _("The most tasks under one root."),
            "context_enabled": _("Whether tasks may carry a context."),
            "context_max_kb": _("Larger values travel as blobs."),
            "context_ttl_seconds": _("A context is erased this long after success."),
        },
    ),
    (
        _("Operator queue"),
        {
            "auto_resume_max_age_seconds": _("Older tasks leave the operator queue only by hand."),
        },
    ),
]
