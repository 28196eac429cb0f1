from collections import defaultdict
from datetime import datetime
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from dispatch.console.figures import fleet, traffic
from dispatch.console.figures.strip import strip
from dispatch.console.paging import page_of
from dispatch.console.views import Request, action, done, page
from dispatch.console.words import word
from dispatch.models import Agent, Instance
from dispatch.rules.problems import Problem
from dispatch.services import registry
from dispatch.store import clock
from dispatch.store.index import Presence, index


@page("agents/", shared=True)
def agents(request: Request) -> HttpResponse:
    registered, presences = index.agents, fleet.presences()
    presences = {agent_id: presence for agent_id, presence in presences.items() if agent_id in registered}
    groups = {
        "": set(presences),
        **{
            health: {agent_id for agent_id, presence in presences.items() if presence.health == health}
            for health in ("healthy", "suspect", "dead")
        },
        "drained": {agent_id for agent_id in presences if registered[agent_id].drained},
        "breaker_open": fleet.broken() & presences.keys(),
        "fruitless": fleet.fruitless(presences),
    }
    chosen = groups.get(request.GET.get("show", ""), groups[""])
    if skill := request.GET.get("skill"):
        chosen = chosen & index.providers.get(skill, {}).keys()
    shown, cursor = page_of(request, chosen)
    rows = _rows([registered[agent_id] for agent_id in shown], presences)
    for row in rows:
        row["flags"] = [flag for flag in ("drained", "breaker_open", "fruitless") if row["agent"].pk in groups[flag]]
    tabs = [(code, word(code) or _("All"), len(members)) for code, members in groups.items()]
    return render(request, "agents/list.html", {"rows": rows, "next": cursor, "tabs": tabs, "any": bool(presences)})


def _rows(shown: list[Agent], presences: dict[str, Presence]) -> list[dict[str, Any]]:
    ids, now = [agent.pk for agent in shown], clock.now()
    in_flight, tried = fleet.in_flight(), traffic.recent("agent_attempts", subjects=ids)
    beats: dict[str, list[datetime]] = defaultdict(list)
    instances = Instance.objects.filter(agent__in=ids).values_list("agent_id", "recent_beats", "last_beat_at")
    for agent_id, earlier, last in instances:
        beats[agent_id] += *earlier, last
    rows = []
    for agent in shown:
        presence, outcomes = presences[agent.pk], tried[agent.pk].counts["agent_attempts"]
        attempts, interval = sum(outcomes.values()), agent.heartbeat_interval
        rows.append(
            {
                "agent": agent,
                "presence": presence,
                "strip": interval and strip(beats[agent.pk], interval, index.settings.suspect_after_missed, now),
                "last_beat_at": max(beats[agent.pk], default=None),
                "in_flight": in_flight[agent.pk],
                "measured_load": traffic.share(in_flight[agent.pk], presence.capacity),
                "attempts": attempts,
                "success": traffic.share(outcomes["succeeded"], attempts),
            }
        )
    return rows


@page("agents/details/")
def agent_details(request: Request) -> HttpResponse:
    if (agent := index.agents.get(request.GET.get("id", ""))) is None:
        raise Problem("not_found", _("This agent is no longer registered."))
    instances = Instance.objects.filter(agent=agent).defer("recent_beats").order_by("instance_id")[:50]
    return render(request, "agents/details.html", {"agent": agent, "instances": instances})


@action("agents/drain/", "operator")
def drain_agent(request: Request) -> HttpResponse:
    agent_id, drained = request.POST.get("id", ""), request.POST.get("drained") == "true"
    registry.drain(request.actor, agent_id, drained)
    return done(request, (_("%s gets no new tasks.") if drained else _("%s gets tasks again.")) % agent_id)


@action("agents/remove/", "admin")
def remove_agent(request: Request) -> HttpResponse:
    agent_id = request.POST.get("id", "")
    registry.remove(request.actor, agent_id)
    return done(request, _("%s is removed.") % agent_id)
