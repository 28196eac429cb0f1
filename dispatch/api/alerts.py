"""Alerts."""

from datetime import datetime
from typing import Literal

import msgspec

from dispatch.api.messages import Request
from dispatch.api.routes import Page, SerialPaging, route, serial_page
from dispatch.models import Alert
from dispatch.rules.values import Label
from dispatch.store.paging import newest_first


class AlertQuery(SerialPaging, kw_only=True):
    state: Literal["open", "cleared"] | None = None
    capability: Label | None = None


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
    filters = {"cleared_at__isnull": query.state and query.state == "open", "capability": query.capability}
    matching = Alert.objects.filter(**{name: value for name, value in filters.items() if value is not None})
    found, cursor = newest_first(matching, query.cursor, query.limit)
    views = [
        AlertView(alert.pk, alert.capability or None, alert.rule, alert.findings, alert.opened_at, alert.cleared_at)
        for alert in found
    ]
    return serial_page(views, cursor)
