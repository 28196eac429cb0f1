"""Live scores. `weights.py` changes what they are made of."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from dispatch.console.pages.weights import editor
from dispatch.console.views import Request, page
from dispatch.rules.offers import Wanted
from dispatch.rules.scoring import Parts, Scored
from dispatch.store import queue, runtime
from dispatch.store.index import index

_LISTED = 50
_WHY = {
    "not_allowed": _("Its owner may no longer serve this capability."),
    "other_tenant": _("Its owner belongs to another tenant than the task."),
    "other_version": _("It does not offer the version that is asked for."),
    "dead": _("Its heartbeats have stopped, or its probe fails."),
    "drained": _("An operator has drained it."),
    "suspect": _("It has missed heartbeats, and a healthy agent is there."),
    "breaker_open": _("It failed several times in a row, and gets a trial after a pause."),
    "resting": _("It refused a task or could not be reached, and is left alone for a moment."),
    "not_claiming": _("It pulls its tasks, and is not asking for any."),
    "no_free_slot": _("It has as many tasks as it can take."),
    "standby": _("An agent of a lower tier is eligible."),
}


@page("routing/", shared=True)
def routing(request: Request) -> HttpResponse:
    # The default must stay put from one refresh to the next, so it is not the busiest.
    offered = sorted(index.providers, key=lambda name: (-len(index.providers[name]), name))
    name = request.GET.get("capability") or next(iter(offered or sorted(index.policies)), "")
    asked = {field: request.GET.get(field) or None for field in ("version", "tenant", "source")}
    wanted = Wanted(
        name, asked["version"] or index.policy(name).default_version, asked["tenant"], source=asked["source"] or ""
    )
    context = {"name": name, "policy": index.policy(name), **runtime.call(_scores(wanted))}
    if not request.live:
        context |= {"names": sorted(index.policies), **editor(name, request.GET.get("scope"))}
    return render(request, "routing/routing.html", context)


async def _scores(wanted: Wanted) -> dict[str, Any]:
    """On the event loop, because a shortlist is not for sharing between threads."""
    load, shortlist = await queue.current_load(), index.shortlist(wanted)
    ranked = sorted(shortlist.eligible(load), key=lambda s: (-s.score, s.signals.agent_id))
    excluded = sorted(shortlist.exclusions(load).items())
    return {
        "scores": list(zip(ranked, _bars(ranked[:_LISTED]), strict=False)),
        "eligible": len(ranked),
        "excluded": [(agent_id, code, _WHY.get(code, "")) for agent_id, code in excluded[:_LISTED]],
        "excluded_count": len(excluded),
        "parts": Parts._fields,
    }


def _bars(ranked: Sequence[Scored]) -> list[list[tuple[str, float, str, str]]]:
    """Each part with its place in percent. A penalty is drawn back over the end of what it takes from."""
    longest = max((sum(max(part, 0) for part in scored.parts) for scored in ranked), default=0) or 1
    bars = []
    for scored in ranked:
        bar, end = [], 0.0
        for name, part in scored.parts._asdict().items():
            start, end = end, max(end + part, 0)
            bar.append((name, part, f"{min(start, end) / longest:.2%}", f"{abs(end - start) / longest:.2%}"))
        bars.append(bar)
    return bars
