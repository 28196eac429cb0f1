"""Adds tools, MCP servers and A2A agents."""

import asyncio
import importlib
from types import ModuleType
from typing import Any

import msgspec
from django.db import transaction
from msgspec import UNSET
from msgspec.structs import replace

from audit.redaction import mask
from dispatch.models import Agent, Probe
from dispatch.rules import notifications
from dispatch.rules.external import ExternalAgent, Inspection
from dispatch.rules.problems import Problem
from dispatch.rules.values import split_skill
from dispatch.services import registry
from dispatch.services.access import find_principal
from dispatch.services.capabilities import update_capability
from dispatch.transports import client
from dispatch.transports.credentials import check_credentials, same_origin, scrubbed
from dispatch.transports.guard import check_endpoint

INSPECT_SECONDS = 15


def add_agent(actor: str, wanted: ExternalAgent) -> tuple[Agent, bool]:
    """Creates or replaces the agent, and says whether it is new."""
    return save(actor, wanted, inspect(wanted))


def inspect(wanted: ExternalAgent) -> Inspection | None:
    """Asks a server what it offers, if its kind can say. Call it outside any transaction."""
    check_endpoint(wanted.endpoint)
    transport = importlib.import_module(f"dispatch.transports.{wanted.kind}")
    if not hasattr(transport, "inspect"):
        return None
    # On a loop of its own, so that loading a protocol's library stalls no request.
    return asyncio.run(_ask(transport, wanted, _credentials(wanted) or {}))


@transaction.atomic
def save(actor: str, wanted: ExternalAgent, found: Inspection | None) -> tuple[Agent, bool]:
    options: dict[str, Any] = msgspec.to_builtins(wanted.options)
    if wanted.agent_id == notifications.AGENT_ID:
        raise Problem("invalid_request", f"`{wanted.agent_id}` is the built-in agent's id; choose another `agent_id`.")
    if wanted.options.success and wanted.kind != "tool":
        raise Problem("invalid_request", "`options.success` is only for the kind `tool`.")
    if isinstance(wanted.options.probe, str):
        check_endpoint(wanted.options.probe)
    said = {split_skill(one.name)[0]: one.side_effect for one in wanted.capabilities if one.side_effect is not None}
    if found is not None:
        wanted = _with_offer(wanted, found)
        options |= {"details": found.details} if found.details else {}
    if not (skills := wanted.skills or [definition.name for definition in wanted.capabilities]):
        raise Problem("invalid_request", "`skills` must name at least one capability.")
    owner = find_principal(wanted.owner) if wanted.owner else None
    if owner and (barred := [skill for skill in skills if not owner.may_serve(split_skill(skill)[0])]):
        raise Problem("invalid_request", f"`{owner.name}` may not serve `{barred[0]}`; add it to that `serve` list.")
    agent, created = registry.save_agent(
        actor,
        wanted,
        owner,
        kind=wanted.kind,
        skills=list(dict.fromkeys(skills)),
        credentials=_credentials(wanted),
        options=options,
        heartbeat_interval=None,
        **({} if wanted.options.probe else {"probe_failures": 0}),
    )
    for name, side_effect in said.items():  # an admin's word, so it outranks what servers and agents declare
        update_capability(actor, name, {"side_effect": side_effect})
    Probe.objects.filter(agent=agent).delete()  # so that it is probed at once
    return agent, created


def describe_failure(error: BaseException, credentials: dict[str, str] | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return mask(scrubbed(str(error).partition("\n")[0] or type(error).__name__, credentials), 500)


def _credentials(wanted: ExternalAgent) -> dict[str, str] | None:
    if wanted.credentials is not UNSET:
        check_credentials(wanted.credentials or {})
        return wanted.credentials or None
    stored = Agent.objects.filter(pk=wanted.agent_id, kind=wanted.kind, left_at=None).first()
    if stored is None or not stored.credentials:
        return None
    # Otherwise anyone who may edit the agent could read its credentials, by pointing it at a server of their own.
    if not same_origin(stored.endpoint or "", wanted.endpoint):
        raise Problem("invalid_request", "The `endpoint` moves to another server, so give `credentials` again.")
    return dict(stored.credentials)


async def _ask(transport: ModuleType, wanted: ExternalAgent, credentials: dict[str, str]) -> Inspection:
    try:
        async with asyncio.timeout(INSPECT_SECONDS):
            found: Inspection = await transport.inspect(wanted.endpoint, credentials)
    except Problem:
        raise
    except Exception as error:
        why = describe_failure(error, credentials)
        raise Problem(
            "invalid_request", f"`endpoint` did not answer as an {wanted.kind.upper()} server: {why}"
        ) from None
    finally:
        await client.close()
    return found


def _with_offer(wanted: ExternalAgent, found: Inspection) -> ExternalAgent:
    """An admin's `skills` choose among what is offered, and an admin's definitions come last, so that they win."""
    offered = [definition.name for definition in found.definitions]
    if missing := [skill for skill in wanted.skills if skill not in offered]:
        raise Problem("invalid_request", f"`skills`: the server offers no `{missing[0]}`, only {', '.join(offered)}.")
    skills = wanted.skills or offered
    chosen = [definition for definition in found.definitions if definition.name in skills]
    return replace(wanted, skills=skills, capabilities=[*chosen, *wanted.capabilities])
