from typing import Any
from urllib.parse import quote, urlencode

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from dispatch.console.filtering import Filtered, Filters
from dispatch.console.views import Request, page
from dispatch.models import Alert, Channel
from dispatch.services.alerts import open_alerts
from dispatch.store.paging import newest_first

_PAGE_SIZE = 50
_MOST_OPEN = 500
# What each rule is called, when it fires, and where to act on it.
_RULES = {
    "no_worker": (_("No live worker"), _("No worker holds a lease."), "/system/"),
    "no_live_agent": (_("No live agent"), _("Every agent is dead, or tasks find none."), "/routing/?{query}"),
    "breaker_open": (_("Breaker open"), _("An agent failed too often in a row."), "/routing/?{query}"),
    "chain_limit": (_("Chain limit reached"), _("A chain grew too deep or too wide."), "/tasks/?{query}"),
    "success_rate": (_("Success rate falling"), _("Under 90 in 100, and worse than usual."), "/capabilities/{name}/"),
    "queue_age": (_("Long wait in the operator queue"), _("A task has waited over 15 minutes."), "/queue/?{query}"),
    "queue_arrivals": (_("New in the operator queue"), _("Tasks arrived that need a person."), "/queue/?{query}"),
    "soft_timeouts": (_("Soft timeouts"), _("An attempt outlasted its soft timeout."), "/capabilities/{name}/"),
    "fallback_rate": (_("Many fallbacks"), _("Over 5 in 100 tasks fell back."), "/capabilities/{name}/"),
    "duplicate_rate": (_("Many duplicates"), _("Over 10 in 100 requests were duplicates."), "/tasks/?{query}"),
    "index_hit_rate": (_("Low index hit rate"), _("Under 98 in 100 look-ups hit the index."), "/system/"),
}


def alert_row(alert: Alert) -> dict[str, Any]:
    """What `alerts/table.html` shows."""
    place = {"query": urlencode({"capability": alert.capability}), "name": quote(alert.capability, safe="")}
    findings = [
        {"title": _RULES[rule][0], "figure": figure, "link": _RULES[rule][2].format(**place)}
        for rule, figure in alert.findings.items()
    ]
    return {"alert": alert, "title": _RULES[alert.rule][0], "findings": findings}


@page("alerts/", shared=True)
def alerts(request: Request) -> HttpResponse:
    past, cursor = newest_first(Alert.objects.exclude(cleared_at=None), Filtered(request, Filters).cursor, _PAGE_SIZE)
    context = {
        "open": [alert_row(alert) for alert in open_alerts()[:_MOST_OPEN]],
        "past": [alert_row(alert) for alert in past],
        "next": cursor,
        "rules": _RULES.values(),
        "has_channel": Channel.objects.filter(alerts=True).exists,
    }
    return render(request, "alerts/alerts.html", context)
