import functools

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from dispatch.console.figures.backlog import Depth
from dispatch.console.filtering import Filtered, Filters, text_filter
from dispatch.console.pages.queue.causes import SHOWN, all_causes
from dispatch.console.pages.queue.choices import labelled
from dispatch.console.pages.queue.mends import with_mends
from dispatch.console.pages.tasks.rows import page_of
from dispatch.console.sharing import shared
from dispatch.console.views import Request, page
from dispatch.models import BulkJob
from dispatch.rules.task import QUEUE_REASONS
from dispatch.services.task_lists import TaskFilter

_ROWS = 30


class QueueFilters(Filters):
    reason = text_filter(_("Reason"))
    capability = text_filter(_("Capability"))


@page("queue/")
def operator_queue(request: Request) -> HttpResponse:
    filters = Filtered(request, QueueFilters)
    wanted = TaskFilter(status="manual", **filters.given)
    read = functools.partial(all_causes, wanted.capability, wanted.reason)
    # The rows' buttons depend on who looks, so only this part is shared. After an action the page must be exact.
    found = shared(("causes", filters.query), read) if request.live else read()
    causes = [cause for cause in found if wanted.reason in (None, cause.reason)]
    tabs = {reason: Depth() for reason in QUEUE_REASONS}
    for cause in found:
        tabs[cause.reason].add(cause.size, cause.capped, cause.since)
    context = {
        "filters": filters,
        "tabs": tabs.items(),
        "causes": with_mends(causes[:SHOWN]),
        "more_causes": len(causes[SHOWN:]),
        "jobs": labelled(BulkJob.objects.filter(status="running").defer("arguments").order_by("pk")[:5]),
    }
    return render(request, "queue/inbox.html", context | page_of(wanted, filters.cursor, _ROWS, oldest_first=True))
