from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from audit import export, queries
from dispatch.console.filtering import Filtered, Filters, text_filter, time_filter
from dispatch.console.views import Request, page
from dispatch.rules.values import convert

_ROWS = 40


class AuditFilters(Filters):
    action = text_filter(_("Action"))
    principal = text_filter(_("Principal"))
    tenant = text_filter(_("Tenant"))
    capability = text_filter(_("Capability"))
    task_id = text_filter(_("Task"))
    trace_id = text_filter(_("Trace"))
    since = time_filter(_("From (UTC)"))
    until = time_filter(_("Until (UTC)"))


@page("audit/")
def audit_log(request: Request) -> HttpResponse:
    filters = Filtered(request, AuditFilters)
    entries, cursor = queries.search(queries.Filters(**filters.given), cursor=filters.cursor, limit=_ROWS)
    return render(request, "audit/log.html", {"filters": filters, "entries": entries, "next": cursor})


@page("audit/export/", "operator")
def export_audit_log(request: Request) -> StreamingHttpResponse:
    kind = convert(request.GET.get("format", "csv"), export.Format, field="format")
    return export.download(queries.Filters(**Filtered(request, AuditFilters).given), kind, request.actor)
