"""Acting on one task."""

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from dispatch.console.pages.queue.choices import CHOICES, chosen, read_fields
from dispatch.console.pages.tasks.detail import load
from dispatch.console.pages.tasks.explaining import explain
from dispatch.console.views import Request, action, done, page
from dispatch.rules.operator import Resolution
from dispatch.rules.problems import Problem
from dispatch.rules.task import State
from dispatch.rules.values import convert
from dispatch.services import resolving, tasks
from dispatch.store import runtime
from dispatch.store.index import index


@page("tasks/<task_id>/dialog/", "operator")
def task_dialog(request: Request, task_id: str) -> HttpResponse:
    task, reason = load(task_id)
    offered = _offered(task.state)
    context = {
        "task": task,
        "sentence": explain(task, reason),
        "choices": [CHOICES[key] for key in offered],
        "choice": chosen(request.GET, offered),
        "capabilities": [name for name in sorted(index.policies) if index.may_call(task.request.principal, name)],
        "agents": sorted(index.providers.get(task.state.capability, {})),
    }
    return render(request, "queue/task_dialog.html", context)


@action("tasks/<task_id>/resolve/", "operator")
def resolve_task(request: Request, task_id: str) -> HttpResponse:
    fields, task = read_fields(request.POST), runtime.call(tasks.find(task_id))
    if fields["action"] == "cancel":
        runtime.call(tasks.cancel_as(request.actor, task))
    else:
        fields["revision"] = convert(request.POST.get("revision"), int, strict=False, field="revision")
        fields["confirm_not_executed"] = "confirm_not_executed" in request.POST
        task = runtime.call(resolving.resolve(request.actor, task, convert(fields, Resolution)))
    replayed = reverse("task", args=[task.request.task_id]) if fields["action"] == "replay" else None
    return done(request, str(chosen(request.POST).done), replayed)


def _offered(state: State) -> tuple[str, ...]:
    if state.status == "succeeded":
        raise Problem("already_final", _("The task has already succeeded."))
    if state.status in ("failed", "cancelled"):
        return ("replay",)
    if state.status != "manual":
        return ("cancel",)
    if state.reason == "needs_approval":
        return "approve", "deny", "complete"
    return "retry", "edit", "reroute", "complete", "fail"
