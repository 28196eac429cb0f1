from django.http import HttpResponse
from django.shortcuts import render
from django.utils.functional import lazy
from django.utils.translation import gettext_lazy as _

from dispatch.console.filtering import Filtered, Filters, text_filter, time_filter
from dispatch.console.pages.tasks.rows import page_of
from dispatch.console.views import Request, page
from dispatch.console.words import word
from dispatch.rules.task import QUEUE_REASONS, STATUSES
from dispatch.rules.values import convert
from dispatch.services.task_lists import TaskFilter

_ROWS = 40
# What holds a due task back changes by the moment and is not stored, so it is no filter.
_REASONS = (
    *QUEUE_REASONS,
    *("scheduled", "backoff", "held", "rejected", "deadline_exceeded", "not_allowed", "denied", "cancelled"),
    *("failed_by_operator", "completed_by_operator", "result_not_kept"),
)
_word = lazy(word, str)


class TaskFilters(Filters):
    status = text_filter(_("Status"), [("", _("Any")), *((code, _word(code)) for code in STATUSES)])
    reason = text_filter(_("Reason"), [("", _("Any")), *((code, _word(code)) for code in _REASONS)])
    capability = text_filter(_("Capability"))
    agent = text_filter(_("Agent"))
    source = text_filter(_("Source"))
    trace_id = text_filter(_("Trace"))
    business_key = text_filter(_("Business key"))
    since = time_filter(_("From (UTC)"))
    until = time_filter(_("Until (UTC)"))


def task_filter(filters: Filtered) -> TaskFilter:
    fields = {"agent_id" if name == "agent" else name: value for name, value in filters.given.items()}
    wanted: TaskFilter = convert(fields, TaskFilter)
    return wanted


@page("tasks/", shared=True)
def task_list(request: Request) -> HttpResponse:
    filters = Filtered(request, TaskFilters)
    found = page_of(task_filter(filters), filters.cursor, _ROWS)
    for row in found["rows"]:
        row["took"] = row["finished_at"] and row["finished_at"] - row["created_at"]
    return render(request, "tasks/list.html", found | {"filters": filters})
