"""Adding and editing agents that cannot register themselves."""

from typing import Any
from urllib.parse import urlencode

import msgspec
from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dispatch.console.forms import LinesField, cleaned
from dispatch.console.views import Request, action, done, page
from dispatch.models import Agent, Probe
from dispatch.rules.external import KINDS, ExternalAgent
from dispatch.rules.problems import Problem
from dispatch.rules.values import convert
from dispatch.services import external
from dispatch.services.registry import PROFILE_FIELDS


class AgentForm(forms.Form):
    kind = forms.ChoiceField(
        label=_("Kind"), choices=[("tool", _("HTTP tool")), ("mcp", _("MCP server")), ("a2a", _("A2A agent"))]
    )
    agent_id = forms.CharField(label=_("Name"), max_length=200)
    endpoint = forms.CharField(label=_("URL"), help_text=_("For an A2A agent, the URL of its card."))
    skills = LinesField(
        label=_("Skills"), required=False, help_text=_("For MCP and A2A, empty takes all that the server offers.")
    )
    max_concurrency = forms.IntegerField(label=_("Tasks at once"), min_value=1, initial=64)
    owner = forms.CharField(label=_("Owner"), required=False, help_text=_("A principal, to serve only its tenant."))
    credentials = forms.CharField(
        label=_("Credentials"),
        required=False,
        widget=forms.Textarea({"rows": 2, "placeholder": "Authorization: Bearer …", "spellcheck": "false"}),
        help_text=_("One HTTP header on each line. They are encrypted and never shown again; empty keeps them."),
    )
    success_field = forms.CharField(
        label=_("Success field"), required=False, help_text=_("For a tool that answers 200 to a failure: errcode.")
    )
    success_value = forms.CharField(
        label=_("Success value"), required=False, help_text=_('As JSON: 0, true, "ok", or a list of them.')
    )
    probe_url = forms.CharField(label=_("Probe URL"), required=False, help_text=_("It must answer a GET with 2xx."))
    probe = forms.BooleanField(
        label=_("Probe"), required=False, initial=True, help_text=_("Two failures in a row take the agent out.")
    )
    idempotent = forms.BooleanField(
        label=_("Idempotent"), required=False, help_text=_("A repeated task never repeats its effect.")
    )


@page("agents/new/", "admin")
def new_agent(request: Request) -> HttpResponse:
    """With `?id=`, edits that agent."""
    agent = _stored(request.GET["id"]) if "id" in request.GET else None
    form = AgentForm(initial=_as_typed(agent) if agent else None)
    form.fields["agent_id"].widget.attrs["readonly"] = agent is not None
    probe = agent and Probe.objects.filter(agent=agent).first()
    return render(request, "agents/new.html", {"form": form, "agent": agent, "probe": probe})


@action("agents/new/save/", "admin")
def save_new_agent(request: Request) -> HttpResponse:
    typed = cleaned(AgentForm(request.POST))
    if "editing" in request.POST:
        stored = _stored(typed["agent_id"])
        fields = {name: getattr(stored, name) for name in PROFILE_FIELDS}
    elif Agent.objects.filter(pk=typed["agent_id"], left_at=None).exists():
        raise Problem("invalid_request", gettext("An agent with this name exists."))
    else:
        fields = {}
    fields |= {
        name: typed[name] for name in ("kind", "agent_id", "endpoint", "skills", "max_concurrency", "idempotent")
    }
    fields |= {"owner": typed["owner"] or None, "options": _options(typed)}
    if typed["credentials"]:
        lines = (line.partition(":") for line in typed["credentials"].splitlines() if line.strip())
        fields["credentials"] = {name.strip(): value.strip() for name, _colon, value in lines}
    agent, _created = external.add_agent(request.actor, convert(fields, ExternalAgent))
    return done(request, gettext("%s is saved.") % agent.pk, f"/agents/?{urlencode({'q': agent.pk})}")


def _stored(agent_id: str) -> Agent:
    if (agent := Agent.objects.filter(pk=agent_id, kind__in=KINDS, left_at=None).first()) is None:
        raise Problem("not_found", gettext("No added agent has this name."))
    return agent


def _options(typed: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {"probe": typed["probe"] and (typed["probe_url"] or True)}
    if typed["success_field"] or typed["success_value"]:
        try:
            options["success"] = {
                "field": typed["success_field"],
                "equals": msgspec.json.decode(typed["success_value"]),
            }
        except msgspec.DecodeError:
            raise Problem(
                "invalid_request", gettext('The success value must be JSON; put text in quotes: "ok".')
            ) from None
    return options


def _as_typed(agent: Agent) -> dict[str, Any]:
    probe, rule = agent.options.get("probe", False), agent.options.get("success")
    return {
        **{name: getattr(agent, name) for name in ("kind", "agent_id", "skills", *PROFILE_FIELDS)},
        "owner": agent.owner_id,
        "probe": bool(probe),
        "probe_url": probe if isinstance(probe, str) else "",
        "success_field": rule and rule["field"],
        "success_value": rule and msgspec.json.encode(rule["equals"]).decode(),
    }
