from typing import Any

import msgspec
from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.translation import gettext as _

from dispatch.console.figures.preview import preview
from dispatch.console.forms import revision_in
from dispatch.console.views import Request, action, done, page
from dispatch.models import Capability, Routing, WeightChange
from dispatch.rules.policy import Weights
from dispatch.rules.problems import Problem
from dispatch.rules.values import convert
from dispatch.services.capabilities import update_capability, update_routing

_HISTORY = 12


def editor(name: str, asked_scope: str | None) -> dict[str, Any]:
    """Read from the database, so that the revision belongs to the weights shown."""
    routing, capability = Routing.current(), Capability.objects.filter(name=name).first()
    has_own = capability is not None and "weights" in capability.overrides
    scope = capability if asked_scope == "capability" or (has_own and asked_scope != "global") else None
    weights = scope.policy(routing.settings).weights if scope else routing.settings.weights
    changes = WeightChange.objects.filter(capability=scope and scope.name).order_by("-pk")[:_HISTORY]
    return {
        "scope": scope.name if scope else "",
        "has_own": has_own,
        "revision": (scope or routing).revision,
        "weights": [
            (part, f"{value:g}", f"{max(value, 1):g}") for part, value in msgspec.structs.asdict(weights).items()
        ],
        "history": [(change, _differences(change)) for change in changes],
    }


def _differences(change: WeightChange) -> list[tuple[str, float | None, float | None]]:
    before, after = change.before or {}, change.after or {}
    both = ((part, before.get(part), after.get(part)) for part in Weights.__struct_fields__)
    return [(part, old, new) for part, old, new in both if old != new]


def _weights_in(form: QueryDict) -> Weights:
    # A number field may send ".5", which is not JSON.
    try:
        return convert({part: float(form.get(part, "")) for part in Weights.__struct_fields__}, Weights)
    except ValueError:
        raise Problem("invalid_request", _("Each weight must be a number.")) from None


def _save(request: Request, scope: str | None, weights: dict[str, float] | None) -> None:
    revision = revision_in(request.POST)
    if scope:
        update_capability(request.actor, scope, {"weights": weights}, revision=revision)
    else:
        update_routing(request.actor, {"weights": weights}, revision=revision)


@page("routing/preview/", "admin")
def preview_weights(request: Request) -> HttpResponse:
    return render(request, "routing/preview.html", preview(_weights_in(request.GET), request.GET.get("scope")))


@action("routing/weights/", "admin")
def save_weights(request: Request) -> HttpResponse:
    weights = None if "inherit" in request.POST else msgspec.structs.asdict(_weights_in(request.POST))
    _save(request, request.POST.get("scope"), weights)
    return done(request, _("The weights are saved and in force."))


@action("routing/history/<int:change_id>/roll-back/", "admin")
def roll_back_weights(request: Request, change_id: int) -> HttpResponse:
    if (change := WeightChange.objects.filter(pk=change_id).first()) is None:
        raise Problem("not_found", _("There is no such change."))
    # A capability may have overridden only some weights; a null gives the others back to the global ones.
    before = change.before and dict.fromkeys(Weights.__struct_fields__) | change.before
    _save(request, change.capability, before)
    return done(request, _("The weights are back to what they were before that change."))
