"""What a caller may call, and who would serve it."""

import difflib
from typing import Any

from dispatch.models import Principal
from dispatch.rules.policy import Policy
from dispatch.rules.problems import Problem
from dispatch.rules.routing import Wanted
from dispatch.store import queue, tally
from dispatch.store.index import index


def callable_names(principal: Principal) -> list[str]:
    return sorted(name for name in index.policies if principal.may_call(name))


async def policy_for_caller(principal: Principal, capability: str) -> Policy:
    """The allow-list comes first, so that a key learns nothing about names that it may not call."""
    if (policy := index.policies.get(capability)) is not None and principal.may_call(capability):
        tally.add("index", detail="hit")
        return policy
    tally.add("index", detail="miss")
    await index.refresh()
    principal = index.principals.get(principal.name, principal)
    allowed = principal.may_call(capability)
    if allowed and capability in index.policies:
        return index.policies[capability]
    near = difflib.get_close_matches(capability, callable_names(principal))
    hint = f" Did you mean {' or '.join(f'`{name}`' for name in near)}?" if near else ""
    if not allowed:
        detail = f"`{principal.name}` may not call `{capability}`; an admin can add it to that `call` list.{hint}"
        raise Problem("not_allowed", detail, suggestions=near)
    tally.add("unknown_capability", capability)
    detail = f"No capability is named `{capability}`.{hint or ' It is created when an agent registers that skill.'}"
    raise Problem("capability_not_found", detail, suggestions=near)


async def check_source(principal: Principal, source: str) -> None:
    if source != principal.name and source not in index.agents:
        await index.refresh()
    if source != principal.name and getattr(index.agents.get(source), "owner_id", None) != principal.name:
        raise Problem("not_allowed", f"`source` must be `{principal.name}` or the id of an agent that it registered.")


async def eligible_agents(
    principal: Principal, capability: str, version: str | None = None, source: str | None = None
) -> list[dict[str, Any]]:
    await index.refresh()
    policy = await policy_for_caller(principal, capability)
    await check_source(principal, source or principal.name)
    wanted = Wanted(capability, version or policy.default_version, principal.tenant, None, source or principal.name)
    load = await queue.current_load()
    return [entry.scored.document() for entry in index.shortlist(wanted).eligible(load)]
