"""Capabilities' policies and the live settings."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from django.db import transaction

from audit.recording import record
from dispatch.models import Capability, Routing, WeightChange
from dispatch.rules.contracts import Contract
from dispatch.rules.policy import AGENT_FIELDS, Policy, Settings, patched
from dispatch.rules.problems import Problem
from dispatch.rules.requests import Definition
from dispatch.rules.values import CapabilityName, convert, split_skill


def describe_capability(capability: Capability, policy: Policy) -> dict[str, Any]:
    fields = msgspec.to_builtins(policy)
    return {
        "name": capability.name,
        **fields,
        "set_by_admin": list(capability.overrides),
        "revision": capability.revision,
    }


def describe_routing(routing: Routing) -> dict[str, Any]:
    return {**msgspec.to_builtins(routing.settings), "revision": routing.revision}


@transaction.atomic
def update_capability(actor: str, name: str, changes: dict[str, Any], revision: int | None = None) -> Capability:
    """Creates it if need be, and sets the `Policy` fields given. A null gives a field back to agents and defaults."""
    capability, created = Capability.objects.select_for_update().get_or_create(
        name=convert(name, CapabilityName, field="name")
    )
    before = capability.overrides
    _check_revision(capability.revision, revision)
    capability.overrides = patched(before, changes, Policy)
    if changes.get("side_effect") is False and capability.declared.get("side_effect"):
        del capability.declared["side_effect"]
    policy = capability.policy(Routing.current().settings)
    _check_schemas(policy)
    if name in policy.fallback:
        raise Problem("invalid_request", "`fallback` may not name the capability itself.")
    if created or capability.overrides != before:
        _save(actor, capability, before, "capability.created" if created else "capability.updated", name)
    return capability


@transaction.atomic
def update_routing(actor: str, changes: dict[str, Any], revision: int | None = None) -> Routing:
    """Sets the `Settings` fields given. A null gives a field back to its default."""
    routing = Routing.objects.select_for_update().get(pk=1)
    before, weights_before = routing.overrides, routing.settings.weights
    _check_revision(routing.revision, revision)
    routing.overrides = patched(before, changes, Settings)
    weights = routing.settings.weights
    if routing.overrides != before:
        _save(actor, routing, before, "routing.updated")
    if weights != weights_before:
        WeightChange.objects.create(before=weights_before, after=weights, author=actor)
    return routing


def declare(actor: str, skills: Iterable[str], definitions: Sequence[Definition]) -> None:
    """Creates the capabilities behind an agent's skills and takes its definitions. Call it in a transaction."""
    names = sorted({split_skill(skill)[0] for skill in skills})
    by_name: dict[str, list[Definition]] = {}
    for definition in definitions:
        name = split_skill(definition.name)[0]
        if name not in names:
            raise Problem("invalid_request", f"`capabilities` defines `{name}`, which is not among the `skills`.")
        by_name.setdefault(name, []).append(definition)
    known = set(Capability.objects.filter(name__in=names).values_list("name", flat=True))
    for name in names:  # in one order, so that two registrations cannot deadlock
        if name in known and name not in by_name:
            continue
        capability, created = Capability.objects.select_for_update().get_or_create(name=name)
        before = capability.declared
        for definition in by_name.get(name, ()):
            capability.declared = _defined(capability.declared, definition)
        if capability.declared != before:
            _check_schemas(Capability(declared=capability.declared).policy(Settings()))
            capability.save(update_fields=["declared"])
        if created or capability.declared != before:
            action = "capability.created" if created else "capability.defined"
            record(action, actor, before=before, after=capability.declared, capability=name)


def _defined(declared: dict[str, Any], definition: Definition) -> dict[str, Any]:
    given = {name: value for name in AGENT_FIELDS if (value := getattr(definition, name)) is not None}
    if (version := split_skill(definition.name)[1]) and "input_schema" in given:
        given["version_schemas"] = declared.get("version_schemas", {}) | {version: given.pop("input_schema")}
    # Once any agent has declared side effects, only an admin can take that back.
    if definition.side_effect is not None and not declared.get("side_effect"):
        given["side_effect"] = definition.side_effect
    return declared | given


def _check_schemas(policy: Policy) -> None:
    if policy.input_schema is not None:
        Contract(policy.input_schema)
    for version, schema in policy.version_schemas.items():
        Contract(schema, f"version_schemas.{version}")


def _check_revision(current: int, seen: int | None) -> None:
    if seen not in (None, current):
        raise Problem("edit_conflict", "Someone else changed this since you read it; read it again, then repeat.")


def _save(actor: str, row: Capability | Routing, before: dict[str, Any], action: str, name: str | None = None) -> None:
    row.revision += 1
    row.save()
    changed = [field for field in before | row.overrides if before.get(field) != row.overrides.get(field)]
    old, new = ({field: side.get(field) for field in changed} for side in (before, row.overrides))
    record(action, actor, before=old, after=new, capability=name)
    if name and "weights" in changed:
        WeightChange.objects.create(capability=name, before=old["weights"], after=new["weights"], author=actor)
