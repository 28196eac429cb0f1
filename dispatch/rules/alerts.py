"""The alert rules, and when channels hear of an alert."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Protocol

# The gravest first: a cause stands before its consequences, and names the alert.
RULES = {
    "no_worker": "No live worker",
    "no_live_agent": "No live agent",
    "breaker_open": "Breaker open",
    "chain_limit": "Chain limit reached",
    "success_rate": "Success rate falling",
    "queue_age": "Long wait in the operator queue",
    "queue_arrivals": "New in the operator queue",
    "soft_timeouts": "Soft timeouts",
    "fallback_rate": "Many fallbacks",
    "duplicate_rate": "Many duplicates",
    "index_hit_rate": "Low index hit rate",
}
WINDOW = timedelta(minutes=5)
QUEUE_AGE = timedelta(minutes=15)
GATHER = timedelta(seconds=5)  # before the first message, so that what belongs together is told together
QUIET = timedelta(seconds=10)  # before an alert clears
REPEAT = timedelta(minutes=5)  # between two warnings about one capability
FEWEST_TASKS, FEWEST_LOOKUPS = 20, 500  # for a rate to mean something
_MOST_LINES = 20

Counts = Counter[str]  # by metric, and by "metric:detail"
Finding = tuple[str, str]  # a rule and its figure


class Alert(Protocol):
    capability: str
    rule: str
    findings: dict[str, str]
    opened_at: datetime
    quiet_since: datetime | None
    cleared_at: datetime | None
    told: list[str]
    told_at: datetime | None


def gravest(rules: Iterable[str]) -> str:
    return min(rules, key=list(RULES).index)


def from_traffic(recent: Counts, ever: Counts) -> Iterator[Finding]:
    """One capability's counters in the window, and since the beginning."""
    for rule, metric in (("chain_limit", "chain_refused"), ("soft_timeouts", "soft_timeouts")):
        if recent[metric]:
            yield rule, str(recent[metric])
    rate, usual = _success_rate(recent), _success_rate(ever - recent)
    if rate is not None and rate < 0.9 and rate < (1 if usual is None else usual) - 0.05:
        yield "success_rate", f"{rate:.0%}"
    requests = recent["submitted"] + recent["duplicates"]
    if recent["submitted"] >= FEWEST_TASKS and (share := recent["fallbacks"] / recent["submitted"]) > 0.05:
        yield "fallback_rate", f"{min(share, 1):.0%}"
    if requests >= FEWEST_TASKS and (share := recent["duplicates"] / requests) > 0.1:
        yield "duplicate_rate", f"{share:.0%}"


def from_index(recent: Counts) -> Iterator[Finding]:
    if recent["index"] >= FEWEST_LOOKUPS and (rate := recent["index:hit"] / recent["index"]) < 0.98:
        yield "index_hit_rate", f"{rate:.1%}"


def from_queue(recent: Counts, longest_wait: timedelta) -> Iterator[Finding]:
    """For a capability that has tasks in the operator queue."""
    if recent["parked"]:
        yield "queue_arrivals", str(recent["parked"])
    if longest_wait > QUEUE_AGE:
        yield "queue_age", f"{longest_wait // timedelta(minutes=1)} min"


def observe(alert: Alert, findings: Mapping[str, str], now: datetime) -> None:
    """Moves an alert on by one look at its capability."""
    if findings:
        alert.findings = {rule: findings[rule] for rule in RULES if rule in findings}
        alert.rule = gravest([alert.rule, *findings])
        alert.quiet_since = alert.cleared_at = None
    elif alert.cleared_at is None:
        alert.quiet_since = alert.quiet_since or now
        alert.cleared_at = now if now - alert.quiet_since >= QUIET else None


def tell(alert: Alert, now: datetime) -> bool:
    """Whether there is news for the channels. If so, it counts as told."""
    if alert.cleared_at is not None:
        news, alert.told = bool(alert.told), []
        return news
    fresh = [rule for rule in alert.findings if rule not in alert.told]
    if not fresh or alert.quiet_since or now - alert.opened_at < GATHER:
        return False
    if alert.told_at is not None and now - alert.told_at < REPEAT:
        return False
    alert.told, alert.told_at = [*alert.told, *fresh], now
    return True


def digest(alerts: Sequence[Alert], link: str) -> tuple[str, str]:
    """The title and body of one message about all of them."""
    alerts = sorted(alerts, key=lambda alert: (alert.cleared_at is not None, list(RULES).index(alert.rule)))
    lines, first = [_line(alert) for alert in alerts], alerts[0]
    title = f"{'Cleared' if first.cleared_at else 'Alert'}: {RULES[first.rule]} ({first.capability or 'Agent-Reach'})"
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES} more"]
    return title + (f" and {len(alerts) - 1} more" if alerts[1:] else ""), "\n".join([*lines, link])


def _line(alert: Alert) -> str:
    subject = alert.capability or "Agent-Reach"
    if alert.cleared_at is not None:
        return f"CLEARED {subject}: {RULES[alert.rule]}"
    said = (f"{RULES[rule]} ({figure})" if figure else RULES[rule] for rule, figure in alert.findings.items())
    return f"ALERT {subject}: {'; '.join(said)}"


def _success_rate(counts: Counts) -> float | None:
    """A task without an agent has its own rule, and one that awaits approval has not failed."""
    failed = counts["finished:failed"] + counts["parked:attempts_exhausted"] + counts["parked:outcome_unknown"]
    ended = counts["finished:succeeded"] + failed
    return counts["finished:succeeded"] / ended if ended >= FEWEST_TASKS else None
