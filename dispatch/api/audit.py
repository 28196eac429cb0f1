"""The audit log."""

from typing import Any

import msgspec
from django.http import StreamingHttpResponse

from audit import export, queries
from dispatch.api.messages import Request
from dispatch.api.routes import Limit, Page, Serial, route, serial_page
from dispatch.rules.values import Label, Moment, Strict, in_utc


class AuditFilter(Strict, kw_only=True):
    task_id: Label | None = None
    trace_id: Label | None = None
    principal: Label | None = None
    tenant: Label | None = None
    capability: Label | None = None
    action: Label | None = None
    since: Moment | None = None
    until: Moment | None = None

    def filters(self) -> queries.Filters:
        given = {field.name: getattr(self, field.name) for field in msgspec.structs.fields(AuditFilter)}
        given.update(since=in_utc(self.since, "since"), until=in_utc(self.until, "until"))
        return queries.Filters(**given)


class AuditQuery(AuditFilter, kw_only=True):
    cursor: Serial | None = None
    limit: Limit = 100


class ExportQuery(AuditFilter, kw_only=True):
    format: export.Format = "jsonl"


@route("GET", "audit", who="admin")
def list_audit_entries(request: Request, query: AuditQuery) -> Page[dict[str, Any]]:
    """Search the audit log, newest first."""
    entries, cursor = queries.search(query.filters(), cursor=query.cursor, limit=query.limit)
    return serial_page([export.as_json(entry) for entry in entries], cursor)


@route("GET", "audit/export", who="admin")
def export_audit_entries(request: Request, query: ExportQuery) -> StreamingHttpResponse:
    """Download every matching entry, as CSV or JSON Lines."""
    return export.download(query.filters(), query.format, request.principal.name)
