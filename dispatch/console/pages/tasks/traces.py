from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dispatch.console.filtering import Filtered, Filters
from dispatch.console.pages.tasks.bars import Axis
from dispatch.console.pages.tasks.rows import Row, page_of
from dispatch.console.views import Request, action, done, page
from dispatch.models import Attempt
from dispatch.rules.problems import Problem
from dispatch.rules.values import Label, convert
from dispatch.services import tasks
from dispatch.services.task_lists import TaskFilter
from dispatch.store import clock, runtime

_ROWS = 100
_ATTEMPTS_DRAWN = 10
_DEEPEST_INDENT = 12


@page("traces/<path:trace_id>/", shared=True)
def trace(request: Request, trace_id: str) -> HttpResponse:
    cursor = Filtered(request, Filters).cursor
    found = page_of(TaskFilter(trace_id=trace_id), cursor, _ROWS, oldest_first=True)
    if not (rows := list(_as_tree(found["rows"]))):
        raise Problem("not_found", _("No stored task belongs to this trace."))
    now = clock.now()
    axis = Axis(min(row["created_at"] for row in rows), max(row["finished_at"] or now for row in rows))
    _draw(rows, axis, now)
    unfinished = sum(not row["finished_at"] for row in rows)
    whole = cursor is None and found["next"] is None
    context = {"trace_id": trace_id, "rows": rows, "axis": axis, "unfinished": unfinished, "whole": whole}
    return render(request, "tasks/trace.html", found | context)


# Not under traces/, where any path is some trace's id.
@action("stop-trace/", "operator")
def stop_trace(request: Request) -> HttpResponse:
    trace_id = convert(request.POST.get("trace_id"), Label, field="trace_id")
    count = runtime.call(tasks.cancel_trace(request.actor, trace_id))
    return done(request, ngettext("%(count)d task cancelled.", "%(count)d tasks cancelled.", count) % {"count": count})


def _as_tree(rows: list[Row]) -> Iterator[Row]:
    """Each task under its parent. One whose parent is on an earlier page stands alone, at its own depth."""
    here = {row["id"] for row in rows}
    children: dict[str | None, list[Row]] = defaultdict(list)
    for row in rows:
        children[row["parent_task_id"] if row["parent_task_id"] in here else None].append(row)

    def below(parent: str | None) -> Iterator[Row]:
        for row in children.pop(parent, []):
            yield row
            yield from below(row["id"])

    return below(None)


def _draw(rows: list[Row], axis: Axis, now: datetime) -> None:
    by_seq = {row["pk"]: row for row in rows}
    for row in rows:
        end = row["finished_at"] or now
        row["took"], row["indent"] = end - row["created_at"], 14 * min(row["depth"], _DEEPEST_INDENT)
        row["bars"] = [axis.bar(row["created_at"], end, "waiting")]
        if row["status"] == "manual":
            row["bars"].append(axis.bar(row["since"], end, "manual"))
    latest = Attempt.objects.filter(task__in=list(by_seq), number__gt=F("task__state__attempt_count") - _ATTEMPTS_DRAWN)
    for seq, start, end, outcome in latest.values_list("task", "started_at", "finished_at", "outcome"):
        row = by_seq[seq]
        row["bars"].append(axis.bar(start, min(end or now, row["finished_at"] or now), "running", outcome))
