from collections.abc import Iterator

from dispatch.models import Capability, Routing
from dispatch.rules.policy import Policy
from reach_site.doctor.finding import Finding

MOST_JITTER = 1.3


def worst_case_ms(policy: Policy) -> int:
    """How long a task takes when each attempt uses its whole timeout and each pause its most jitter."""
    if policy.retry_for_ms is not None:
        return policy.retry_for_ms + policy.timeout_ms
    pauses = (
        min(policy.backoff_cap_ms, policy.backoff_base_ms * 2 ** min(retry, 40))
        for retry in range(policy.max_attempts - 1)
    )
    return policy.max_attempts * policy.timeout_ms + round(sum(pauses) * MOST_JITTER)


def service_levels() -> Iterator[Finding]:
    live_settings = Routing.current().settings
    for capability in Capability.objects.order_by("name"):
        policy = capability.policy(live_settings)
        if policy.sla_ms and (worst := worst_case_ms(policy)) > policy.sla_ms:
            retries = "max_attempts" if policy.retry_for_ms is None else "retry_for_ms"
            yield Finding(
                "warning",
                f"{capability.name} can take {worst} ms with its timeouts and retries, but its sla_ms is "
                f"{policy.sla_ms}. Lower timeout_ms or {retries}, or raise sla_ms.",
            )
