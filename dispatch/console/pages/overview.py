from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from dispatch.console.figures import attention, backlog, fleet, traffic
from dispatch.console.figures.coverage import capability_row
from dispatch.console.figures.history import PERIODS, History, history
from dispatch.console.views import Request, page
from dispatch.models import Task
from dispatch.store.index import index
from dispatch.transports.guard import AddressNotAllowed, check_address

_LISTED = 15


@page("", shared=True)
def overview(request: Request) -> HttpResponse:
    presences, due = fleet.presences(), backlog.due()
    live = fleet.live_providers(presences)
    context: dict[str, Any] = {"concerns": attention.concerns(presences, live, due)}
    if not Task.objects.exists():
        progress = {"has_key": bool(index.keys), "has_agent": bool(index.agents), "loopback": _calls_loopback()}
        return render(request, "overview/first_steps.html", context | progress)

    period = request.GET["period"] if request.GET.get("period") in PERIODS else "15m"
    past, submitted = history(PERIODS[period]), traffic.recent("submitted")
    names = sorted(index.policies, key=lambda name: (name not in due, -submitted[name].rate(), name))
    listed = sorted(names[:_LISTED])  # by name, so that rows keep their places
    recent = traffic.recent(*traffic.METRICS, subjects=listed)
    calls = traffic.busiest("calls", traffic.RECENT, _LISTED)
    context |= {
        "periods": PERIODS,
        "period": period,
        "whole": past.whole,
        "charts": _charts(past),
        "agents": len(presences),
        "healthy": sum(presence.health == "healthy" for presence in presences.values()),
        "rows": [capability_row(name, recent[name], due, live[name]) for name in listed],
        "capabilities": len(names),
        "calls": [(source, name, count, count / max(calls.values())) for (name, source), count in calls.items()],
    }
    return render(request, "overview/overview.html", context)


def _calls_loopback() -> bool:
    try:
        check_address("127.0.0.1")
    except AddressNotAllowed:
        return False
    return True


def _charts(past: History) -> list[dict[str, Any]]:
    def line(label: str, tone: str, value: Any) -> dict[str, Any]:
        values = (value(point) for point in past.points.values())
        return {"label": label, "tone": tone, "values": [number and round(number, 2) for number in values]}

    def rate(metric: str, *details: str) -> Any:
        return lambda point: sum(point.counts[metric][detail] for detail in details) / point.seconds

    def chart(title: str, unit: str, *lines: dict[str, Any]) -> dict[str, Any]:
        return {"title": title, "unit": unit, "times": list(past.points), "lines": lines}

    return [
        chart(
            _("Throughput"),
            _("tasks per second"),
            line(_("Submitted"), "info", traffic.Traffic.rate),
            line(_("Succeeded"), "accent", rate("finished", "succeeded")),
        ),
        chart(
            _("Failed attempts"),
            _("per second, by outcome"),
            line(_("Errored"), "warn", rate("attempts", "errored")),
            line(_("Unknown"), "bad", rate("attempts", "unknown")),
            line(_("Rejected"), "info", rate("attempts", "rejected")),
            line(_("Refused"), "quiet", rate("attempts", "refused")),
        ),
        chart(
            _("Latency"),
            _("from due to succeeded"),
            line("p50", "accent", traffic.Traffic.p50_ms),
            line("p99", "warn", traffic.Traffic.p99_ms),
        )
        | {"milliseconds": True},
    ]
