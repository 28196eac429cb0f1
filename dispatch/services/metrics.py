"""Prometheus metrics, read from the database at each scrape, so every web process gives the same answer."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime

from django.db.models import Count, Min, Q
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from dispatch.models import Principal, Ready, Slot, Tally, TaskState, UpkeepRun, Worker
from dispatch.rules.lanes import read_lane
from dispatch.rules.task import FINAL, QUEUE_REASONS
from dispatch.store import clock, tally
from dispatch.store.index import index

Totals = dict[tuple[str, str], dict[str, float]]  # metric and subject, then detail

_HEALTHS = ("healthy", "suspect", "dead")
_OUTCOMES = ("succeeded", "refused", "errored", "rejected", "unknown")
# Tally metric: name, help, and the label with its values. Each series starts at 0, or `rate` would miss its first step.
_COUNTERS: dict[str, tuple[str, str, str | None, tuple[str, ...]]] = {
    "submitted": ("tasks_submitted", "Tasks accepted.", None, ("",)),
    "duplicates": ("tasks_duplicate", "Requests answered with an earlier task.", None, ("",)),
    "finished": ("tasks_finished", "Tasks that reached a final status.", "status", tuple(sorted(FINAL))),
    "parked": ("tasks_parked", "Arrivals in the operator queue.", "reason", QUEUE_REASONS),
    "attempts": ("attempts", "Attempts that ended.", "outcome", _OUTCOMES),
    "retries": ("retries", "Retries, after a backoff or by an operator.", None, ("",)),
    "fallbacks": ("fallbacks", "Tasks that left this capability for a fallback.", None, ("",)),
    "soft_timeouts": ("soft_timeouts", "Attempts that outlasted the soft timeout.", None, ("",)),
}


class Scrape(Collector):
    """What `caller` may see: the capabilities that it may call, and for an admin the system as well."""

    def __init__(self, caller: Principal) -> None:
        self._admin = caller.admin
        self._capabilities = sorted(filter(caller.may_call, index.policies))
        self._now = clock.now()

    def collect(self) -> Iterator[Metric]:
        totals: Totals = defaultdict(dict)
        rows = Tally.objects.filter(span=tally.ALL_TIME, metric__in=[*_COUNTERS, "latency", "latency_ms", "index"])
        for metric, subject, detail, value in rows.values_list("metric", "subject", "detail", "value"):
            totals[metric, subject][detail] = value
        yield from self._counters(totals)
        yield self._latency(totals)
        yield from self._backlog()
        yield from self._agents()
        if self._admin:
            yield from self._system(totals)

    def _counters(self, totals: Totals) -> Iterator[Metric]:
        for metric, (name, text, label, values) in _COUNTERS.items():
            family = CounterMetricFamily(
                f"reach_{name}", text, labels=["capability", label] if label else ["capability"]
            )
            for capability in self._capabilities:
                for value in values:
                    family.add_metric([capability, value], totals[metric, capability].get(value, 0))
            yield family

    def _latency(self, totals: Totals) -> Metric:
        family = HistogramMetricFamily("reach_task_latency_seconds", "From due to succeeded.", labels=["capability"])
        for capability in self._capabilities:
            buckets, count = [], 0.0
            for bound_ms in (*tally.LATENCY_BOUNDS_MS, float("inf")):
                count += totals["latency", capability].get(str(bound_ms), 0)
                buckets.append((floatToGoString(bound_ms / 1000), count))
            family.add_metric([capability], buckets, totals["latency_ms", capability].get("", 0) / 1000)
        return family

    def _gauge(self, name: str, text: str, value: Callable[[str], float]) -> Metric:
        family = GaugeMetricFamily(f"reach_{name}", text, labels=["capability"])
        for capability in self._capabilities:
            family.add_metric([capability], value(capability))
        return family

    def _age(self, moment: datetime | None) -> float:
        return max((self._now - moment).total_seconds(), 0) if moment else 0

    def _backlog(self) -> Iterator[Metric]:
        due, later, waited = Counter[str](), Counter[str](), defaultdict[str, float](float)
        is_due = Q(due_at__isnull=True) | Q(due_at__lte=self._now)
        lanes = Ready.objects.values_list("route").annotate(
            total=Count("*"), due=Count("seq", filter=is_due), oldest=Min("since", filter=is_due)
        )
        for route, total, due_now, oldest in lanes:
            capability = read_lane(route).capability
            due[capability] += due_now
            later[capability] += total - due_now
            waited[capability] = max(waited[capability], self._age(oldest))
        running = Counter(dict(Slot.objects.values_list("capability").annotate(Count("seq"))))
        manual, manual_waited = Counter[str](), defaultdict[str, float](float)
        queue = TaskState.objects.filter(status="manual").values_list("capability").annotate(Count("pk"), Min("since"))
        for capability, total, oldest in queue:
            manual[capability], manual_waited[capability] = total, self._age(oldest)
        yield self._gauge("queue_depth", "Tasks that are due and wait for an agent.", due.__getitem__)
        yield self._gauge("queue_oldest_wait_seconds", "The longest wait among them.", waited.__getitem__)
        yield self._gauge("tasks_scheduled", "Tasks that wait for `run_at` or a backoff.", later.__getitem__)
        yield self._gauge("attempts_in_flight", "Attempts that have not ended.", running.__getitem__)
        yield self._gauge("operator_queue_depth", "Tasks that wait for a person.", manual.__getitem__)
        yield self._gauge(
            "operator_queue_oldest_wait_seconds", "The longest of those waits.", manual_waited.__getitem__
        )

    def _agents(self) -> Iterator[Metric]:
        health = {agent_id: index.presence(agent, self._now).health for agent_id, agent in index.agents.items()}
        family = GaugeMetricFamily("reach_capability_agents", "Agents that offer it.", labels=["capability", "health"])
        for capability in self._capabilities:
            counts = Counter[str | None](map(health.get, index.providers.get(capability, ())))
            for state in _HEALTHS:
                family.add_metric([capability, state], counts[state])
        yield family
        if self._admin:
            fleet = GaugeMetricFamily("reach_agents", "Registered agents.", labels=["health"])
            for state in _HEALTHS:
                fleet.add_metric([state], sum(own == state for own in health.values()))
            yield fleet

    def _system(self, totals: Totals) -> Iterator[Metric]:
        hits, misses = (totals["index", tally.EVERYTHING].get(result, 0) for result in ("hit", "miss"))
        lookups = CounterMetricFamily("reach_index_lookups", "Look-ups in the in-process index.", labels=["result"])
        lookups.add_metric(["hit"], hits)
        lookups.add_metric(["miss"], misses)
        yield lookups
        ratio = hits / (hits + misses) if hits + misses else float("nan")
        yield GaugeMetricFamily("reach_index_hit_ratio", "The share of all look-ups so far that were hits.", ratio)
        live_workers = Worker.objects.filter(lease_until__gt=self._now).count()
        yield GaugeMetricFamily("reach_workers", "Workers whose lease is valid.", live_workers)
        upkeep = GaugeMetricFamily(
            "reach_upkeep_last_success_timestamp_seconds", "0 before the first.", labels=["name"]
        )
        for name, succeeded_at in UpkeepRun.objects.values_list("name", "succeeded_at"):
            upkeep.add_metric([name], succeeded_at.timestamp() if succeeded_at else 0)
        yield upkeep
