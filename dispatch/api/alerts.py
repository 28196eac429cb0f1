"""Alerts."""

from datetime import datetime
from typing import Literal

import msgspec

from dispatch.api.messages import Request
from dispatch.api.routes import Limit, Page, Serial, route
from dispatch.models import Alert
from dispatch.rules.values import Label, Strict


class AlertQuery(Strict, kw_only=True):
    state: Literal["open", "cleared"] | None = None
    capability: Label | None = None
    cursor: Serial | None = None
    limit: Limit = 100


class AlertView(msgspec.Struct):
    id: int
    capability: str | None
    rule: str
    findings: dict[str, str]
    opened_at: datetime
    cleared_at: datetime | None


@route("GET", "alerts", who="admin")
def list_alerts(request: Request, query: AlertQuery) -> Page[AlertView]:
    """List alerts, newest first. One without a `capability` is about the service itself."""
    filters = {
        "cleared_at__isnull": query.state and query.state == "open",
        "capability": query.capability,
        "pk__lt": query.cursor,
    }
    matching = Alert.objects.filter(**{name: value for name, value in filters.items() if value is not None})
    views = [
        AlertView(alert.pk, alert.capability or None, alert.rule, alert.findings, alert.opened_at, alert.cleared_at)
        for alert in matching.order_by("-pk")[: query.limit + 1]
    ]
    return Page(views[: query.limit], str(views[query.limit - 1].id) if len(views) > query.limit else None)
