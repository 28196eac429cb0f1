from typing import Literal

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from audit.models import Entry
from dispatch import models
from dispatch.console.filtering import Filtered, Filters
from dispatch.console.pages.queue.choices import CHOICES
from dispatch.console.pages.tasks import timelines
from dispatch.console.pages.tasks.explaining import explain
from dispatch.console.views import Request, page
from dispatch.rules.problems import Problem
from dispatch.rules.scoring import Scored, read_candidates
from dispatch.rules.task import FINAL, WAITING, Attempt, Task
from dispatch.rules.values import convert
from dispatch.services import task_views, tasks
from dispatch.store import queue, runtime

_ATTEMPTS, _MARKS = 20, 60
_DECISIONS = {f"operator.{key}": choice.label for key, choice in CHOICES.items()} | {
    "task.cancelled": CHOICES["cancel"].label
}
Part = Literal["payload", "context", "metadata", "result"]


def load(task_id: str) -> tuple[Task, str | None]:
    """The task, and why it waits or ended."""

    async def read() -> tuple[Task, str | None]:
        found = await tasks.find(task_id)
        return found, task_views.reason(found, await queue.current_load() if found.state.status in WAITING else None)

    return runtime.call(read())


@page("tasks/<task_id>/")
def task(request: Request, task_id: str) -> HttpResponse:
    found, reason = load(task_id)
    state, before = found.state, Filtered(request, Filters).cursor
    attempts = [attempt for attempt in found.attempts if before is None or attempt.number < before][-_ATTEMPTS:]
    log = Entry.objects.filter(task_seq=state.seq).defer("summary").order_by("-id")
    entries = list(log[:_MARKS])[::-1]
    context = {
        "task": found,
        "reason": reason,
        "sentence": explain(found, reason),
        "final": state.status in FINAL,
        "settled": state.status in FINAL and all(attempt.finished_at for attempt in found.attempts),
        "attempts": [_with_candidates(attempt) for attempt in reversed(attempts)],
        "next": attempts[0].number if attempts and attempts[0].number > 1 else None,
        "timeline": timelines.draw(found, entries),
        "partial": len(entries) == _MARKS,
        "decisions": [
            (entry, _DECISIONS[entry.action], timelines.detail_of(entry).get("note"))
            for entry in entries
            if entry.action in _DECISIONS
        ],
        "replay": models.Task.objects.filter(replay_of=found.request.task_id).values_list("task_id", flat=True).first(),
    }
    return render(request, "tasks/task.html", context)


@page("tasks/<task_id>/json/", "operator")
def task_json(request: Request, task_id: str) -> HttpResponse:
    """One part of the task, byte for byte."""
    part = convert(request.GET.get("part", "payload"), Part, field="part")
    found = runtime.call(tasks.find(task_id))
    if (text := getattr(found.state if part == "result" else found.request, part)) is None:
        raise Problem("not_found", _("The task has no such part, or it has been erased."))
    return HttpResponse(text, "application/json", headers={"Content-Disposition": f"attachment; filename={part}.json"})


def _with_candidates(attempt: Attempt) -> tuple[Attempt, list[Scored], bool]:
    """Also says whether a better score lost. The chosen agent is stored first."""
    candidates = read_candidates(attempt.candidates)
    return attempt, candidates, any(other.score > candidates[0].score for other in candidates)
