from collections.abc import Iterator

from dispatch.models import Capability, Routing
from dispatch.rules.attempts import backoff_ms
from dispatch.rules.policy import Policy
from reach_site.doctor.finding import Finding


def worst_case_ms(policy: Policy) -> int:
    """How long a task takes when each attempt uses its whole timeout and each pause its most jitter."""
    if policy.retry_for_ms is not None:
        return policy.retry_for_ms + policy.timeout_ms
    pauses = (backoff_ms(spent, policy, luck=1) for spent in range(1, policy.max_attempts))
    return policy.max_attempts * policy.timeout_ms + round(sum(pauses))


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
