"""Agents join, beat and leave."""

import base64
import secrets
from typing import Any

from django.db import transaction
from django.db.models.functions import Now

from audit.recording import record
from dispatch.models import Agent, Familiarity, Instance, Principal, Routing, TrackRecord
from dispatch.rules.problems import Problem
from dispatch.rules.requests import Heartbeat, Profile, Registration
from dispatch.rules.values import split_skill
from dispatch.services.capabilities import declare
from dispatch.store import heartbeats
from dispatch.store.index import index
from dispatch.transports.guard import check_endpoint

PROFILE_FIELDS = ("endpoint", "max_concurrency", "tags", "tier", "traffic_percent", "idempotent")
_AUDITED = ("kind", "skills", "heartbeat_interval", "options", *PROFILE_FIELDS)


@transaction.atomic
def register(owner: Principal, registration: Registration) -> tuple[Agent, bool]:
    """Also says whether the agent is new."""
    for skill in registration.skills:
        if not owner.may_serve(name := split_skill(skill)[0]):
            raise Problem("not_allowed", f"`{owner.name}` may not serve `{name}`; add it to that `serve` list.")
    agent, created = save_agent(
        owner.name,
        registration,
        owner=owner,
        kind=Agent.Kind.HTTP if registration.endpoint else Agent.Kind.PULL,
        skills=list(dict.fromkeys(registration.skills)),
        heartbeat_interval=registration.heartbeat_interval or Routing.current().settings.heartbeat_interval_seconds,
    )
    fresh = {"max_concurrency": registration.max_concurrency, "load_level": registration.load_level}
    Instance.objects.update_or_create(
        fresh | {"last_beat_at": Now(), "excused_at": None}, agent=agent, instance_id=registration.instance_id or ""
    )
    # It has evidently restarted, so failures to connect no longer speak against it.
    stale = [row.pk for row in TrackRecord.objects.filter(agent_id=agent.pk) if row.standing.get("unreachable")]
    TrackRecord.objects.filter(pk__in=stale).delete()
    return agent, created


@transaction.atomic
def save_agent(actor: str, profile: Profile, owner: Principal | None, **fields: Any) -> tuple[Agent, bool]:
    """Creates or updates any kind of agent, with the capabilities that it offers. `fields` are the model's."""
    if profile.agent_id == Routing.current().settings.fallback_agent_id:
        raise Problem("invalid_request", f"`{profile.agent_id}` is the operator queue's id; choose another `agent_id`.")
    if profile.endpoint is not None:
        check_endpoint(profile.endpoint)
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    agent, created = Agent.objects.select_for_update().get_or_create(
        {"owner": owner, "signing_secret": secret}, agent_id=profile.agent_id
    )
    if agent.owner_id != (owner and owner.name):
        raise Problem("not_allowed", f"`{agent.pk}` belongs to another principal; choose another `agent_id`.")
    created = created or agent.left_at is not None
    before, old_credentials = _audited(agent), agent.credentials
    for field, value in ({name: getattr(profile, name) for name in PROFILE_FIELDS} | fields).items():
        setattr(agent, field, value)
    agent.left_at = None
    agent.save()
    declare(actor, agent.skills, profile.capabilities)
    if created or _audited(agent) != before or agent.credentials != old_credentials:
        record(
            "agent.registered" if created else "agent.updated",
            actor,
            before=None if created else before,
            after=_audited(agent),
            agent_id=agent.pk,
            tenant=owner and owner.tenant,
        )
    return agent, created


async def owned_agent(principal: Principal, agent_id: str) -> Agent:
    if agent_id not in index.agents:
        await index.refresh()
    return _owned(principal, agent_id, index.agents.get(agent_id))


async def beat(principal: Principal, agent_id: str, heartbeat: Heartbeat) -> None:
    await owned_agent(principal, agent_id)
    if not await heartbeats.record(heartbeats.Beat(agent_id, heartbeat.instance_id or "", heartbeat.load_level)):
        raise Problem("not_found", f"This instance of `{agent_id}` is not registered; register it again.")


@transaction.atomic
def leave(principal: Principal, agent_id: str, instance_id: str | None) -> None:
    """One replica leaves, or with no `instance_id` the whole agent."""
    agent = _owned(principal, agent_id, Agent.objects.select_for_update().filter(pk=agent_id, left_at=None).first())
    (agent.instances.all() if instance_id is None else agent.instances.filter(instance_id=instance_id)).delete()
    gone = not agent.instances.exists()
    Agent.objects.filter(pk=agent_id).update(left_at=Now() if gone else None)
    record("agent.left", principal.name, agent_id=agent_id, detail={"instance_id": instance_id, "last": gone})


@transaction.atomic
def drain(actor: str, agent_id: str, drained: bool = True) -> None:
    """A drained agent finishes what it has and gets nothing new. Registering again does not undo it."""
    if not Agent.objects.filter(pk=agent_id, left_at=None).update(drained=drained):
        raise _unknown(agent_id)
    record("agent.drained" if drained else "agent.undrained", actor, agent_id=agent_id)


@transaction.atomic
def remove(actor: str, agent_id: str) -> None:
    """Forgets the agent and frees its id. One that still runs will register again."""
    if (agent := Agent.objects.filter(pk=agent_id).first()) is None:
        raise _unknown(agent_id)
    record("agent.removed", actor, before=_audited(agent), agent_id=agent_id)
    agent.delete()
    TrackRecord.objects.filter(agent_id=agent_id).delete()
    Familiarity.objects.filter(agent_id=agent_id).delete()


def _owned(principal: Principal, agent_id: str, agent: Agent | None) -> Agent:
    if agent is None:
        raise _unknown(agent_id)
    if agent.owner_id != principal.name and not principal.admin:
        raise Problem("not_allowed", f"`{agent_id}` belongs to another principal.")
    return agent


def _unknown(agent_id: str) -> Problem:
    return Problem("not_found", f"No agent `{agent_id}` is registered; register it with POST /api/v1/agents.")


def _audited(agent: Agent) -> dict[str, Any]:
    return {name: getattr(agent, name) for name in _AUDITED}
