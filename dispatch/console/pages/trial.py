"""Sends a test task. It is a real one, under a real principal, so it takes an admin."""

from typing import Any

import msgspec
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from audit.recording import record
from dispatch.console.views import Request, action, done, page
from dispatch.rules import ids
from dispatch.rules.requests import Submission
from dispatch.rules.values import convert
from dispatch.services import access, intake
from dispatch.store import runtime
from dispatch.store.index import index

_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


@page("capabilities/<name>/test/", "admin")
def trial_form(request: Request, name: str) -> HttpResponse:
    policy = index.policy(name)
    callers = [principal for principal in index.principals.values() if principal.may_call(name)]
    context = {
        "name": name,
        "policy": policy,
        "callers": sorted(callers, key=lambda principal: (principal.admin, principal.name)),
        "payload": _outline(policy.schema_for(policy.default_version) or {}),
    }
    return render(request, "capabilities/trial.html", context)


def _outline(schema: dict[str, Any]) -> dict[str, Any]:
    """The required fields, to fill in."""
    fields = {name: rule for name, rule in schema.get("properties", {}).items() if isinstance(rule, dict)}
    return {
        name: next(iter(rule.get("examples") or rule.get("enum") or [_BLANKS.get(str(rule.get("type")))]))
        for name, rule in fields.items()
        if name in schema.get("required", fields)
    }


@action("capabilities/<name>/test/send/", "admin")
def send_trial(request: Request, name: str) -> HttpResponse:
    principal = access.find_principal(request.POST.get("principal", ""))
    fields = {
        "target_capability": name,
        "payload": msgspec.Raw(request.POST.get("payload", "").strip()),
        "business_key": request.POST.get("business_key") or None,
        "metadata": msgspec.Raw(msgspec.json.encode({"test_by": request.actor})),
        "task_id": (task_id := ids.task_id()),
    }
    runtime.call(intake.submit(principal, convert(fields, Submission)))
    record("task.tested", request.actor, task_id=task_id, capability=name, detail={"as": principal.name})
    return done(request, _("The test task is sent."), reverse("task", args=[task_id]))
