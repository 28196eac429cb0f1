"""Applies configuration files: all of them, or nothing."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from django.db import transaction

from audit.recording import record
from dispatch.models import Agent, Routing
from dispatch.rules.configuration.plan import Plan
from dispatch.rules.external import KINDS, ExternalAgent, Inspection
from dispatch.rules.values import convert
from dispatch.services import access, capabilities, external
from dispatch.services.exporting import snapshot

_SHOWN_CHARACTERS = 100


class Report(msgspec.Struct):
    changes: list[str]
    notes: list[str]  # about keys that belong to the environment
    dry_run: bool


def apply(
    actor: str, files: Sequence[tuple[str, bytes]], dry_run: bool = False, environ: Mapping[str, str] | None = None
) -> Report:
    """`files` are names and contents. What they do not mention stays as it is."""
    plan = Plan(files, access.PrincipalFields, environ)
    agents = {}
    for agent_id, wish in plan.agents.items():
        with wish.located():
            wanted = convert({"agent_id": agent_id, **wish.fields}, ExternalAgent)
            agents[agent_id] = wanted, external.inspect(wanted)
    with transaction.atomic():
        Routing.objects.select_for_update().get(pk=1)  # one `apply` at a time
        before, credentials_before = snapshot(), _credentials()
        _carry_out(actor, plan, agents)
        changes = list(_differences(before, snapshot()))
        changes += [
            f"agents.{agent_id}.credentials: changed"
            for agent_id, credentials in _credentials().items()
            if credentials != credentials_before.get(agent_id)
        ]
        if changes:
            record(
                "configuration.applied", actor, detail={"files": [name for name, _ in files], "changes": len(changes)}
            )
        transaction.set_rollback(dry_run)
    return Report(changes, plan.notes, dry_run)


def _carry_out(actor: str, plan: Plan, agents: dict[str, tuple[ExternalAgent, Inspection | None]]) -> None:
    for wish in plan.routing.values():
        with wish.located():
            capabilities.update_routing(actor, wish.fields)
    for name, wish in plan.principals.items():
        with wish.located():
            access.save_principal(actor, name, **wish.fields)
    for agent_id, wish in plan.agents.items():
        with wish.located():
            external.save(actor, *agents[agent_id])
    for name, wish in sorted(plan.capabilities.items()):  # the order in which registrations lock them
        with wish.located():
            capabilities.update_capability(actor, name, wish.fields)


def _credentials() -> dict[str, Any]:
    return dict(Agent.objects.filter(kind__in=KINDS).values_list("agent_id", "credentials"))


def _differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    yield from _changed_fields("routing", before["routing"], after["routing"])
    for section in ("principals", "capabilities", "agents"):
        for name, fields in after[section].items():
            if name not in before[section]:
                yield f"{section}.{name}: created"
            yield from _changed_fields(f"{section}.{name}", before[section].get(name, {}), fields)


def _changed_fields(path: str, before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    for field in before | after:
        if before.get(field) != after.get(field):
            yield f"{path}.{field}: {_shown(before.get(field))} -> {_shown(after.get(field))}"


def _shown(value: Any) -> str:
    text = "default" if value is None else msgspec.json.encode(value).decode()
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."
