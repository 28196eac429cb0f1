from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from dispatch.console.filtering import Filtered, Filters, text_filter
from dispatch.console.pages.queue.causes import all_causes, with_mends
from dispatch.console.pages.queue.choices import labelled
from dispatch.console.pages.tasks.rows import page_of
from dispatch.console.views import Request, page
from dispatch.models import BulkJob
from dispatch.rules.task import QUEUE_REASONS
from dispatch.services.task_lists import TaskFilter

_ROWS, _CAUSES = 30, 12


class QueueFilters(Filters):
    reason = text_filter(_("Reason"))
    capability = text_filter(_("Capability"))


@page("queue/")
def operator_queue(request: Request) -> HttpResponse:
    filters = Filtered(request, QueueFilters)
    wanted = TaskFilter(status="manual", **filters.given)
    of_capability = [cause for cause in all_causes() if wanted.capability in (None, cause.capability)]
    causes = [cause for cause in of_capability if wanted.reason in (None, cause.reason)]
    tabs = []
    for reason in QUEUE_REASONS:
        counted = [cause for cause in of_capability if cause.reason == reason]
        tabs.append((reason, sum(cause.size for cause in counted), any(cause.capped for cause in counted)))
    context = {
        "filters": filters,
        "tabs": tabs,
        "causes": with_mends(causes[:_CAUSES]),
        "more_causes": len(causes[_CAUSES:]),
        "jobs": labelled(BulkJob.objects.filter(status="running").defer("arguments").order_by("pk")[:5]),
    }
    return render(request, "queue/inbox.html", context | page_of(wanted, filters.cursor, _ROWS, oldest_first=True))
