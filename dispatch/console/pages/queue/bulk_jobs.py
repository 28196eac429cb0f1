"""Acting on many tasks."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from dispatch.console.filtering import Filtered, Filters
from dispatch.console.pages.queue.choices import CHOICES, chosen, labelled, read_fields
from dispatch.console.pages.tasks.listing import TaskFilters, task_filter
from dispatch.console.pages.tasks.rows import SEARCH_SECONDS
from dispatch.console.views import Request, action, done, page
from dispatch.console.words import word
from dispatch.rules.problems import Problem
from dispatch.rules.task import FINAL
from dispatch.rules.values import convert
from dispatch.services import bulk, task_lists
from dispatch.services.task_lists import TaskFilter
from dispatch.store import clock
from dispatch.store.index import index

_MOST_COUNTED = 10_000


@page("queue/bulk/")
def bulk_jobs(request: Request) -> HttpResponse:
    jobs, cursor = bulk.page(Filtered(request, Filters).cursor, 30)
    return render(request, "queue/jobs.html", {"jobs": labelled(jobs), "next": cursor})


@page("queue/bulk/<int:job_id>/")
def bulk_job(request: Request, job_id: int) -> HttpResponse:
    job = bulk.find(job_id)
    skips = [(_why(code), skip) for code, skip in job.skips.items()]
    context = {"job": job, "label": CHOICES[job.action].label, "conditions": _in_words(job.filter), "skips": skips}
    return render(request, "queue/job.html", context)


@page("queue/bulk/new/", "operator")
def bulk_dialog(request: Request) -> HttpResponse:
    wanted, selected = task_filter(Filtered(request, TaskFilters)), request.GET.getlist("task")
    if "selected" in request.GET and not selected:
        raise Problem("invalid_request", _("Select some tasks first."))
    # What is submitted while the dialog is open was not counted, so it is not acted on.
    now = clock.now()
    found = None if selected else task_lists.matching(wanted).find(None, _MOST_COUNTED, SEARCH_SECONDS)
    offered, fields = _offered(wanted), msgspec.to_builtins(wanted)
    context = {
        "filter": fields,
        "conditions": _in_words(fields),
        "until": min(wanted.until or now, now).isoformat(),
        "selected": selected,
        "count": len(found.seqs if found else selected),
        "capped": found and found.next is not None,
        "choices": [CHOICES[key] for key in offered],
        "choice": chosen(request.GET, offered),
        "capabilities": sorted(index.policies),
        "agents": sorted(index.providers.get(wanted.capability or "", {})),
    }
    return render(request, "queue/bulk_dialog.html", context)


@action("queue/bulk/start/", "operator")
def start_bulk_job(request: Request) -> HttpResponse:
    sent = request.POST
    wanted = {name.removeprefix("filter."): sent[name] for name in sent if name.startswith("filter.")}
    fields = read_fields(sent) | {"filter": wanted or None, "task_ids": sent.getlist("task") or None}
    job = bulk.start(request.actor, convert(fields, bulk.Order))
    return done(request, _("The bulk action has started."), reverse("bulk_job", args=[job.pk]))


@action("queue/bulk/<int:job_id>/stop/", "operator")
def stop_bulk_job(request: Request, job_id: int) -> HttpResponse:
    bulk.stop(request.actor, job_id)
    return done(request, _("The bulk action is stopped."))


def _offered(wanted: TaskFilter) -> tuple[str, ...]:
    if wanted.status == "manual":
        first = ("approve", "deny") if wanted.reason == "needs_approval" else ("retry", "reroute")
        either = ("approve", "deny") if wanted.reason is None else ()
        return *first, *either, "complete", "fail", "claim", "release"
    if wanted.status == "succeeded":
        raise Problem("wrong_state", _("Nothing more can be done with tasks that succeeded."))
    if wanted.status is None:
        return "replay", "cancel"
    return ("replay",) if wanted.status in FINAL else ("cancel",)


def _in_words(fields: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    for name, value in fields.items():
        if name == "task_ids":
            yield _("Selected tasks"), len(value)
            continue
        if name in ("since", "until"):
            value = f"{datetime.fromisoformat(value).astimezone(UTC):%Y-%m-%d %H:%M:%S}"
        label = TaskFilters.base_fields["agent" if name == "agent_id" else name].label
        yield label, word(value) if name in ("status", "reason") else value


def _why(code: str) -> str:
    return {
        "confirmation_required": _("May already have run, so each needs your confirmation"),
        "claimed": _("Claimed by someone else"),
        "edit_conflict": _("Changed after the job started"),
        "already_final": _("Ended in the meantime"),
        "wrong_state": _("The action does not apply, or no longer"),
        "payload_invalid": _("The payload does not fit the schema"),
        "not_allowed": _("The caller may not call the capability"),
        "not_found": _("Removed in the meantime"),
    }.get(code, code)
