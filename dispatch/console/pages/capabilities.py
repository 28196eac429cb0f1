import difflib
from datetime import timedelta

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from dispatch.console import policy_help
from dispatch.console.figures import backlog, fleet, traffic
from dispatch.console.figures.coverage import capability_row
from dispatch.console.forms import revision_in
from dispatch.console.paging import page_of
from dispatch.console.policy_form import PolicyForm
from dispatch.console.sharing import shared
from dispatch.console.views import Request, action, done, page
from dispatch.models import Capability, Routing
from dispatch.rules.problems import Problem
from dispatch.services.capabilities import update_capability
from dispatch.store.index import index


@page("capabilities/", shared=True)
def capabilities(request: Request) -> HttpResponse:
    policies, live, due = index.policies, fleet.live_providers(fleet.presences()), backlog.due()
    groups = {
        "": (_("All"), list(policies)),
        "uncovered": (_("No live agent"), [name for name in policies if not live[name]]),
        "single": (_("Only one agent"), [name for name in policies if live[name] == 1]),
        "waiting": (_("Tasks waiting"), [name for name in policies if name in due]),
        "paused": (_("Paused"), [name for name, policy in policies.items() if policy.paused]),
    }
    shown, cursor = page_of(request, groups.get(request.GET.get("show", ""), groups[""])[1])
    recent = traffic.recent(*traffic.METRICS, subjects=shown)
    context = {
        "tabs": [(code, title, len(names)) for code, (title, names) in groups.items()],
        "rows": [capability_row(name, recent[name], due, live[name]) for name in shown],
        "next": cursor,
        "any": bool(policies),
        "misses": shared("near misses", _near_misses),
    }
    return render(request, "capabilities/list.html", context)


def _near_misses() -> list[tuple[str, int, list[str]]]:
    tried = traffic.busiest("unknown_capability", timedelta(days=1), 8)
    missing = ((name, count) for (name, _detail), count in tried.items() if name not in index.policies)
    return [(name, count, difflib.get_close_matches(name, index.policies, 2, 0.7)) for name, count in missing]


def find_capability(name: str) -> Capability:
    if (row := Capability.objects.filter(name=name).first()) is None:
        raise Problem("not_found", _("There is no capability called “%s”.") % name[:200])
    return row


def _form(row: Capability, request: Request) -> PolicyForm:
    policy = row.policy(Routing.current().settings)
    return PolicyForm(policy_help.POLICY, policy, row.overrides, request.POST if request.method == "POST" else None)


@page("capabilities/<name>/", shared=True)
def capability(request: Request, name: str) -> HttpResponse:
    row, recent = find_capability(name), traffic.recent(*traffic.METRICS, "latency", subjects=[name])[name]
    context = capability_row(name, recent, backlog.due(), fleet.live_providers(fleet.presences())[name])
    if not request.live:
        context |= {"form": _form(row, request), "revision": row.revision}
    return render(request, "capabilities/capability.html", context)


@action("capabilities/<name>/policy/", "admin")
def save_policy(request: Request, name: str) -> HttpResponse:
    changes = _form(find_capability(name), request).changes()
    update_capability(request.actor, name, changes, revision_in(request.POST))
    return done(request, _("%s is saved.") % name)


@action("capabilities/<name>/pause/", "operator")
def pause_capability(request: Request, name: str) -> HttpResponse:
    paused = request.POST.get("paused") == "true"
    update_capability(request.actor, find_capability(name).name, {"paused": paused or None})
    return done(request, (_("%s is paused: its tasks wait.") if paused else _("%s gets tasks again.")) % name)


@action("new-capability/", "admin")
def add_capability(request: Request) -> HttpResponse:
    name = update_capability(request.actor, request.POST.get("name", "").strip(), {}).name
    return done(request, _("%s is saved.") % name, reverse("capability", args=[name]))
