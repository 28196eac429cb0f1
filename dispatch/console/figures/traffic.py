"""Rates, shares and latencies, from the tallies."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from django.db.models import Min, QuerySet, Sum

from dispatch.models import Tally
from dispatch.store import clock, tally

RECENT = timedelta(minutes=5)
METRICS = ("submitted", "duplicates", "finished", "parked", "attempts", "retries", "fallbacks", "latency_ms")


def share(part: float, whole: float) -> float | None:
    return min(part / whole, 1) if whole else None


class Traffic:
    """What was counted in some seconds."""

    def __init__(self, seconds: float) -> None:
        self.seconds = max(seconds, 1)
        self.counts: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))

    def total(self, metric: str) -> float:
        return sum(self.counts[metric].values())

    def rate(self) -> float:
        return self.total("submitted") / self.seconds

    def success(self) -> float | None:
        """A task that had to go to the operator queue counts against it; a cancelled one does not."""
        good = self.counts["finished"]["succeeded"]
        return share(good, good + self.counts["finished"]["failed"] + self.total("parked") - self._approvals())

    def retries(self) -> float | None:
        return share(self.total("retries"), self.total("attempts"))

    def fallbacks(self) -> float | None:
        return share(self.total("fallbacks"), self.total("submitted"))

    def duplicates(self) -> float | None:
        return share(self.total("duplicates"), self.total("submitted") + self.total("duplicates"))

    def mean_ms(self) -> float | None:
        good = self.counts["finished"]["succeeded"]
        return self.total("latency_ms") / good if good else None

    def p50_ms(self) -> float | None:
        return self._quantile(0.5)

    def p99_ms(self) -> float | None:
        return self._quantile(0.99)

    def _approvals(self) -> float:
        return self.counts["parked"]["needs_approval"]

    def _quantile(self, quantile: float) -> float | None:
        """Interpolated within its bucket, as Prometheus does."""
        if not (rank := quantile * self.total("latency")):
            return None
        lower = 0
        for upper in tally.LATENCY_BOUNDS_MS:
            if (count := self.counts["latency"].get(str(upper), 0)) >= rank:
                return lower + (upper - lower) * rank / count
            rank, lower = rank - count, upper
        return lower


def window_start(length: timedelta, step: int, span: int) -> datetime:
    """A multiple of `step` seconds, but not before the first task: a young installation's rates would look low."""
    now = clock.now()
    start = now - length - timedelta(seconds=(now - length).timestamp() % step)
    first = Tally.objects.filter(span=span, metric="submitted").aggregate(at=Min("at"))["at"]
    return max(start, first or start)


def recent_tallies(*metrics: str) -> tuple[QuerySet[Tally], float]:
    """With the seconds that they cover."""
    start = window_start(RECENT, 60, 10)
    rows = Tally.objects.filter(span=60, metric__in=metrics, at__gte=start.replace(second=0, microsecond=0))
    return rows, (clock.now() - start).total_seconds()


def recent(*metrics: str, subjects: list[str] | None = None) -> dict[str, Traffic]:
    """By capability or agent."""
    rows, seconds = recent_tallies(*metrics)
    if subjects is not None:
        rows = rows.filter(subject__in=subjects)
    traffic: dict[str, Traffic] = defaultdict(lambda: Traffic(seconds))
    for metric, subject, detail, value in rows.values_list("metric", "subject", "detail").annotate(Sum("value")):
        traffic[subject].counts[metric][detail] = value
    return traffic


def busiest(metric: str, length: timedelta, most: int) -> Counter[tuple[str, str]]:
    """The largest counts, by subject and detail."""
    rows = Tally.objects.filter(span=60, metric=metric, at__gte=clock.now() - length)
    top = rows.values_list("subject", "detail").annotate(total=Sum("value")).order_by("-total", "subject")[:most]
    return Counter({(subject, detail): int(total) for subject, detail, total in top})


def index_hit_rate() -> float | None:
    rows = Tally.objects.filter(span=10, metric="index", at__gte=clock.now() - RECENT)
    counts = dict(rows.values_list("detail").annotate(Sum("value")))
    return share(counts.get("hit", 0), sum(counts.values()))
